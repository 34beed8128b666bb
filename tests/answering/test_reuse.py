"""What a library gives a question: its row, evidence, or word that its approved answer is stale."""

from datetime import UTC, datetime, timedelta

import pytest

from orchestra.analysis.replay import replay
from orchestra.answering.pipeline import Pipeline
from orchestra.answering.reuse import Reuse
from orchestra.answering.rows import make_row
from orchestra.forms.questions import PLACEMENT_KEY
from orchestra.library.entries import Entry
from orchestra.library.lookup import Library
from orchestra.schemas.calls import Quote, sent_bytes
from orchestra.schemas.declarations import declared_fields
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row
from tests.support.scripted import CHAINED, SIMPLE, equipped, play, reply

ALLOWED, FORBIDDEN = "Is remote work from abroad allowed?", "Is remote work from abroad forbidden?"
RULE = "Remote work from abroad is allowed for 30 days."
RECORDS = [
    {"id": "rule-2", "text": f"Ask first. {RULE}", "location": "travel.md", "date": "2026-01-10"},
    {"id": "other", "text": "Remote work needs a laptop.", "location": "kit.md"},
]
SCENARIO = equipped(records=RECORDS)


def entry(question=ALLOWED, quoted=RULE, days_old=0, **more):
    quotes = [Quote(source="rule-1", text=quoted, location="old-name.md")] if quoted else []
    at = datetime.now(UTC) - timedelta(days_old)
    return Entry(question=question, quotes=quotes, at=at, **{"answer": "Yes,  for\na month."} | more)


def look_up(text, *entries, scenario=SCENARIO, fields=(), **asked):
    question = Question(id="1", question=text, fields=declared_fields(fields), **asked)
    return Reuse(Library(entries), scenario).look_up(question)


def test_the_same_question_gets_the_approved_words_under_todays_ids():
    row = look_up(f"3. {ALLOWED.upper()}", entry()).row
    assert (row.answer, row.origin, row.status, row.review) == ("Yes,  for\na month.", "library", "answered", [])
    assert (row.sources, row.calls, row.cost_usd) == (["rule-2"], 0, 0)
    [claim] = row.run.synthesis.claims
    assert claim.quotes == [Quote(source="rule-2", text=RULE, date="2026-01-10", location="travel.md")]


@pytest.mark.parametrize(
    ("approved", "values"),
    [
        ({"allowed": "yes", "Days": 30}, {"Allowed": "Yes"}),
        ({"Allowed": None}, {"Allowed": None}),
        ({"Allowed": "Partly"}, None),
        ({"Paid": "Yes"}, None),
        ({}, None),
    ],
)
def test_an_answer_is_reused_only_if_its_values_fit_the_fields(approved, values):
    question, row = look_up(ALLOWED, entry(fields=approved), fields=["Allowed: Yes|No"])
    assert (row and row.fields) == values
    assert len(question.library.similar) == 1


def test_a_forms_drop_down_under_another_heading_is_filled_and_marked():
    row = look_up(ALLOWED, entry(fields={"Reply": "Yes"}), fields=["Y/N: Yes|No"], input={PLACEMENT_KEY: {}}).row
    assert row.fields == {"Y/N": "Yes"}
    assert row.review == ['field: the value of "Y/N" was approved under the heading "Reply"']


def test_a_similar_question_is_asked_with_the_approved_answer_on_one_line_and_replays():
    question, row = look_up(FORBIDDEN, entry())
    assert row is None
    [approved] = question.library.similar
    run, model = play(SCENARIO, question, reply("No, it is allowed for a month.", approved.id))
    [line] = [line for line in model.prompts[0].splitlines() if "a month" in line]
    assert line.startswith(f"[{approved.id}] Approved answer")
    assert ALLOWED in line

    stored = Row.model_validate_json(make_row(question, run).model_dump_json())
    assert (stored.origin, stored.sources, stored.review) == ("model", [approved.id, "rule-2"], [])
    assert [each.is_as_sent for each in replay(Pipeline(SCENARIO, datetime.now(UTC)).setting, stored.run)] == [True]


def test_an_approved_answer_is_evidence_where_no_record_is_relevant():
    question, _ = look_up("Which insurer covers cyber risks?", entry("Which insurer covers your cyber risks?", None))
    run, model = play(SCENARIO, question, reply("For a month.", question.library.similar[0].id))
    assert model.requests[0].context_ids == [question.library.similar[0].id]
    assert run.synthesis.status == "answered"


@pytest.mark.parametrize("policy", [{"retrieval_k": 3}, {"evidence_chars": 200}])
@pytest.mark.parametrize("is_found", [True, False])
def test_later_parts_and_second_looks_take_an_approved_answer_too(policy, is_found):
    scenario = equipped(records=RECORDS, refine_rounds=2, **policy)
    question, _ = look_up(CHAINED, entry("Name the supplier of the turbine."), scenario=scenario)
    [approved] = question.library.similar
    said = reply("Zephyrion.", approved.id) if is_found else reply("No word.", found=False, look_for=["Lyon"])
    _, model = play(scenario, question, said)
    assert [request.context_ids.count(approved.id) for request in model.requests][:2] == [1, 1]


@pytest.mark.parametrize(
    ("approved", "scope"),
    [
        (entry(), ["kit.md"]),
        (entry(scope=["travel.md"]), ["kit.md"]),
        (entry(quoted="Remote work from abroad is allowed for 90 days."), []),
        (entry(quoted=None, days_old=2000), []),
        (entry(SIMPLE), []),
    ],
)
def test_an_answer_that_is_stale_unrelated_or_from_another_scope_leaves_the_prompt_as_it_was(approved, scope):
    plain = Question(id="1", question=FORBIDDEN, scope=scope)
    asked = (plain, look_up(FORBIDDEN, approved, scope=scope).question)
    without, with_library = (play(SCENARIO, each, reply("No.", "other"))[1].requests for each in asked)
    assert list(map(sent_bytes, with_library)) == list(map(sent_bytes, without)) != []


@pytest.mark.parametrize(
    ("approved", "said"),
    [
        (entry(quoted="Remote work from abroad is allowed for 90 days."), ["for 90 days", RULE]),
        (entry(quoted="Nobody may leave."), ["Nobody may leave.", "gone"]),
        (entry(quoted=None, days_old=2000), ["2000 days old"]),
    ],
)
def test_a_stale_answer_is_asked_anew_and_marked(approved, said):
    question, row = look_up(ALLOWED, approved)
    run, model = play(SCENARIO, question, reply(RULE, "rule-2"))
    [reason] = run.synthesis.review
    assert (row, run.synthesis.answer) == (None, RULE)
    assert reason.startswith("stale:")
    assert all(words in reason for words in said)
    assert "a month" not in model.prompts[0]
