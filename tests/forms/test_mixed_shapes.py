"""Questionnaires put together at random from the habits of real ones."""

import random

import pytest

from orchestra.forms.finding import find_layout
from orchestra.forms.questions import form_questions
from tests.forms.shapes import draw

QUESTIONS = (
    "Do you encrypt data at rest?",
    "Is there an incident response plan?",
    "Describe how you handle comments from customers.",
    "How long are logs kept?",
    "Please provide details of your backups.",
    "Are answers to support requests logged?",
    "The supplier must screen all staff before they start.",
    "If yes, who reviews the notes?",
)
SECTIONS = ("Incident Response", "Compliance", "Additional Information", "People", "Audit Evidence", "Risk Scoring")
ANSWERS = (
    [("Answer", "!")],
    [("Response", "!"), ("Comments", "!")],
    [("Vendor Response", "[Yes,No,N/A]!"), ("Explanation", "!")],
    [("Compliant?", "[Yes,No]!"), ("Notes", "!")],
    [("Yes", "!"), ("No", "!"), ("N/A", "!"), ("Remarks", "!")],
    [("Answer", "[Yes,No]!"), ("Responsibility", "[Ours,Shared]!"), ("Details", "!"), ("Customer duties", "!")],
)
BEFORE = (("Category", "Operations"), ("Control", "Keep a policy on this subject, and review it at least once a year."))
AFTER = (
    ("Guidance", "Say who does it, and how often."),
    ("Reviewer Notes", ""),
    ("Score", "=0"),
    ("ISO 27001", "A.5.1"),
)


def mixed(pick):
    def some(items):
        return [item for item in items if pick.random() < 0.35]

    has_ids, repeats = pick.random() < 0.7, pick.random() < 0.3
    left = [("ID", "{id}")] * has_ids + some(BEFORE)
    right = pick.choice(ANSWERS) + some(AFTER)
    width = len(left) + 1 + len(right)
    heading = pick.choice(["Question", "Requirement", "Assessment Questions", ""])
    mark = pick.choice(["*", "*~", "~"] + [""] * bool(heading and not repeats))

    def header(title):
        names = [*(name for name, _ in left), title, *(name for name, _ in right)]
        return " | ".join(name and mark + name for name in names)

    def banner(text):
        return text + " | <" * (width - 1)

    lines = some([banner("*Security questionnaire"), "Version 2", banner("Complete each row, and give details."), ""])
    lines += [] if repeats else [header(heading)]
    style = pick.choice(["merged", "first column", "question column", "none"])
    for number, section in enumerate(pick.sample(SECTIONS, 3), start=1):
        if repeats:
            lines.append(header(section))
        elif style != "none":
            gap = " | " * len(left) * (style == "question column")
            lines.append(banner(f"*{section}") if style == "merged" else f"{gap}*{section}")
        lines += some([banner("These questions are about your own staff and systems.")])
        for index, question in enumerate(pick.sample(QUESTIONS, pick.randint(2, 6)), start=1):
            cells = [*(cell for _, cell in left), question, *(cell for _, cell in right)]
            lines.append(" | ".join(cells).replace("{id}", f"{number}.{index}"))
    return "\n".join(lines + some(["", "End of questionnaire", banner("© 2024 Example. All rights reserved.")]))


@pytest.mark.parametrize("seed", range(60))
def test_every_answer_cell_is_found_and_no_other(tmp_path, seed):
    drawing = mixed(random.Random(seed))
    ours = draw(tmp_path / "form.xlsx", drawing)
    layout = find_layout(tmp_path / "form.xlsx")
    questions = list(form_questions(layout, overwrite=False))
    assert {f"Form!{cell}" for question in questions for cell in question.input["cells"].split(", ")} == ours, drawing
    assert {question.question for question in questions} <= set(QUESTIONS), drawing
    assert not any(doubt.stops for doubt in layout.doubts), drawing
