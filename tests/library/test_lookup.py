from datetime import UTC, datetime

import pytest

from orchestra.library.entries import Entry
from orchestra.library.lookup import Library
from orchestra.schemas.questions import Question

KEPT = "Are backups kept for 30 days?"


def entry(question, answer="Yes.", **rest):
    return Entry(question=question, answer=answer, **{"at": datetime(2025, 1, 1, tzinfo=UTC), **rest})


def asked(question, **rest):
    return Question(id="1", question=question, **rest)


@pytest.mark.parametrize(
    "label",
    ["", "7. ", "7)", "4.2 ", "4.2.1. ", "Q12: ", "Question 3 - ", "(b) ", "iv. ", "3. (a) ", "BKP-04 ", "A.8.1 "],
)
def test_case_spacing_and_numbering_make_no_other_question(label):
    library = Library([entry(f"2. {KEPT}")])
    assert library.same(asked(label + KEPT))
    assert library.same(asked(f" {label}ARE  backups\nkept for 30\xa0days ?"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (KEPT, "Are backups kept for 90 days?"),
        (KEPT, "Are backups not kept for 30 days?"),
        (KEPT, "Are backups kept for 3 0 days?"),
        ("30 days or more of logs?", "90 days or more of logs?"),
        ("1.5 GB is the limit?", "2.5 GB is the limit?"),
        ("3.11 is supported?", "3.12 is supported?"),
        ("SOC-1: Do you have a report?", "SOC-2: Do you have a report?"),
        ("2024: What was the revenue?", "2025: What was the revenue?"),
        ("Is the delay < 5 s?", "Is the delay > 5 s?"),
        ("Do you use C?", "Do you use C++?"),
        ("Is -5 allowed?", "Is 5 allowed?"),
        ("3. If yes, explain.", "4. If yes, explain."),
    ],
)
def test_a_changed_figure_sign_or_not_makes_another_question(one, other):
    library = Library([entry(one)])
    assert library.same(asked(one))
    assert not library.same(asked(other))


@pytest.mark.parametrize(
    "text", ["Describe it", "If yes, how are offsite tapes tested?", "What is the retention period?"]
)
def test_a_question_that_leans_on_its_section_is_the_same_only_there(text):
    library = Library([entry(text, context={"Section": "3. Backups"})])
    assert library.same(asked(text, context={"Section": "5. BACKUPS"}))
    assert not library.same(asked(text, context={"Section": "Logs"}))
    assert not library.same(asked(text))


def test_a_whole_question_is_the_same_in_any_section_unless_the_sections_disagree():
    first = entry(KEPT, context={"Section": "Cloud", "Guidance": "Say where."})
    assert Library([first]).same(asked(KEPT, context={"Section": "Data"})) == first
    both = Library([first, entry(KEPT, "No.", context={"Section": "On premises"})])
    assert both.same(asked(KEPT, context={"Section": "Cloud", "Guidance": "Say why not."})) == first
    assert not both.same(asked(KEPT, context={"Section": "Data"}))


@pytest.mark.parametrize(
    ("own", "other"),
    [({"scope": ["a.md"]}, {"scope": ["b.md"]}), ({"context": {"Vendor": "A"}}, {"context": {"Vendor": "B"}})],
)
def test_no_answer_leaves_its_scope_or_subject(own, other):
    library = Library([entry(KEPT, **own)])
    assert library.same(asked(KEPT, **own))
    for question in (asked(KEPT, **other), asked(KEPT)):
        assert (library.same(question), library.similar(question)) == (None, [])


def test_similar_questions_are_found_by_their_words_among_many():
    allowed = entry("Is remote work allowed?")
    library = Library([allowed, *(entry(f"Is work on system{number} logged?") for number in range(40))])
    assert not library.same(asked("Is remote work forbidden?"))
    assert library.similar(asked("Is remote work forbidden?")) == [allowed]
    assert library.similar(asked("Who audits the accounts?")) == []


def test_the_later_of_two_approvals_counts():
    later = entry(KEPT.upper(), "No.", at=datetime(2026, 1, 1))
    assert Library([later, entry(KEPT)]).entries == [later]
