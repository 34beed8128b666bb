from pathlib import Path

import pytest

from orchestra.errors import InputError
from orchestra.forms.layout_file import load_layout
from orchestra.forms.questions import form_questions
from tests.forms.shapes import draw

FORM = """
Firewall | | | Perimeter only
A title | < | <

Monitoring | _ | <
Total | =3
Patching | [Yes,No] |
Owner | ^ |
"""


@pytest.fixture
def load(tmp_path):
    draw(tmp_path / "form.xlsx", FORM)

    def load(*tables, version=1):
        path = tmp_path / "layout.yaml"
        path.write_text(f"format_version: {version}\ntables:\n" + "".join(f"- {{{table}}}\n" for table in tables))
        return list(form_questions(load_layout(path, tmp_path / "form.xlsx"), overwrite=False))

    return load


def test_a_short_layout_by_hand_passes_over_gaps_and_titles(load):
    questions = load("sheet: Form, rows: '1-4, 6', question: a, answers: [B, C], context: {Scope: D}")
    assert [(q.question, q.input["cells"]) for q in questions] == [
        ("Firewall", "B1, C1"),
        ("Monitoring", "B4"),
        ("Patching", "B6, C6"),
    ]
    assert questions[0].context == {"Scope": "Perimeter only"}
    assert questions[2].fields[0].choices == ("Yes", "No")


def test_a_layout_gives_types_and_choices(load):
    answers = "[{column: B, heading: Level, choices: [1, 2]}, {column: C, heading: Since, type: date}]"
    [question] = load(f"sheet: Form, rows: 1, question: A, answers: {answers}")
    assert [(f.name, f.type, f.choices) for f in question.fields] == [
        ("Level", "text", ("1", "2")),
        ("Since", "date", ()),
    ]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        (["sheet: Gone, rows: 1, question: A, answers: [B]"], "has no sheet 'Gone'"),
        (["sheet: Form, rows: 5, question: A, answers: [B]"], "Form!B5 .* a formula"),
        (["sheet: Form, rows: 7, question: A, answers: [B]"], "Form!B7 .* covered part"),
        (["sheet: Form, rows: 1, question: A, answers: [A]"], "Form!A1 .* it is a question"),
        (["sheet: Form, rows: 1, question: A, answers: [B]"] * 2, "Form!B1 .* given twice"),
        (["sheet: Form, rows: 1, question: A, answers: [D]", "sheet: Form, rows: 1, question: D, answers: [B]"], "D1"),
        (["sheet: Form, rows: 9-1, question: A, answers: [B]"], "expected row numbers"),
        (["sheet: Form, rows: 1, question: A1, answers: [B]"], "expected a column's letters"),
        (["sheet: Form, rows: 1, question: A, answer: [B]"], "did you mean 'answers'"),
        (["sheet: Form, rows: 20-1048576, question: A, answers: [B]"], "holds no questions"),
        (["sheet: Form, rows: 1, question: A, answers: [{column: B, type: choice}]"], "has no drop-down"),
        (["sheet: Form, rows: 6, question: A, answers: [{column: B, choices: [Maybe]}]"], "'Maybe' is not an option"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused(load, tables, cause):
    with pytest.raises(InputError, match=cause):
        load(*tables)


def test_a_later_format_is_refused(load):
    with pytest.raises(InputError, match="format_version"):
        load("sheet: Form, rows: 1, question: A, answers: [B]", version=2)


def test_the_layout_in_the_manual_is_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "forms.md").read_text("utf-8")
    (tmp_path / "layout.yaml").write_text(page.split("```yaml\n")[1].split("```")[0])
    draw(tmp_path / "form.xlsx", {"General": "Title\nLegal name", "Security": "x\n\n\n\nS1 | Log it. | Is it logged?"})
    general, security = form_questions(load_layout(tmp_path / "layout.yaml", tmp_path / "form.xlsx"), overwrite=False)
    assert general.input["cells"] == "B2"
    assert [field.choices for field in security.fields] == [("Yes", "No"), ("Basic", "Managed")]
