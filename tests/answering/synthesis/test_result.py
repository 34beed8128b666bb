import pytest

from orchestra.answering.synthesis.objectives import weighted_sum
from orchestra.answering.synthesis.result import synthesize
from orchestra.schemas.plans import Plan, SubTask
from tests.support.scripted import reply

GOOD, NOTHING = reply("It is 250.", "a"), reply("No idea.")
ERROR, CUT = reply("provider error: down", refused=True), reply("It is […]", form="cut")
CAPPED = reply("over the cap", refused=True, meta={"over_budget": True})


def result(*replies, skipped=0, facets=False, weights=None):
    tasks = [
        SubTask(id=f"q{n}", question=f"part {n}", query_text="all" if facets else f"{n}", skipped=n >= len(replies))
        for n in range(len(replies) + skipped)
    ]
    responses = [each.model_copy(update={"subtask_id": f"q{n}"}) for n, each in enumerate(replies)]
    objectives = {"coverage": 0.5, "cost": 0.5}
    return synthesize(Plan(query="all", subtasks=tasks), responses, weights or {}, objectives, {"coverage": 0.7}, 2, 8)


@pytest.mark.parametrize(
    ("replies", "status", "answer", "reasons"),
    [
        ([GOOD], "answered", "It is 250.", []),
        ([], "not_found", "The records do not say.", []),
        ([NOTHING], "not_found", "The records do not say.", []),
        ([reply("Just text.", form="plain")], "answered", "Just text.", ["no source"]),
        ([ERROR], "failed", "", ["error"]),
        ([NOTHING, ERROR], "failed", "", ["error"]),
        ([GOOD, ERROR], "partial", "It is 250.", ["error", "open sub-question"]),
        ([GOOD, NOTHING], "answered", "It is 250.", ["open sub-question"]),
        ([CUT], "partial", "It is […]", ["no source", "error"]),
        ([reply("", form="cut")], "failed", "", ["error"]),
        ([GOOD, CAPPED], "over_budget", "It is 250.", ["error", "open sub-question"]),
    ],
)
def test_status_answer_and_review(replies, status, answer, reasons):
    got = result(*replies)
    assert (got.status, got.answer, [reason.split(":")[0] for reason in got.review]) == (status, answer, reasons)


def test_a_branch_with_nothing_to_add_is_no_gap():
    assert result(GOOD, NOTHING, facets=True).review == []


def test_a_conflict_is_for_review_and_raises_uncertainty():
    got = result(reply("It is compliant", "a", confidence=0.4), reply("It is not compliant", "b", confidence=0.95))
    assert got.review[0] == 'conflict: "It is not compliant" [b] against "It is compliant" [a]'
    assert got.uncertainty > 0.5


def test_the_answer_says_each_thing_once():
    shared = "The limit is 250 requests a second."
    assert result(reply(shared, "a"), reply(f"{shared} Bursts pass.", "b")).answer == f"{shared}\nBursts pass."
    assert result(reply("Yes.", "a"), reply("Yes.", "b"), facets=True).answer == "Yes."
    assert result(reply("Yes.", "a"), reply("Yes.", "b")).answer == "Yes.\nYes."


def test_the_five_objectives():
    got = result(reply("One", "a", tokens=100), reply("Other", "a", "b", tokens=140), skipped=2, weights={"b": 0.5})
    assert got.objective_scores == {"coverage": 0.5, "density": 0.5, "agreement": 0.5, "recency": 0.75, "cost": 0.75}
    assert (got.weighted_score, got.violated) == (0.625, ["coverage"])
    assert got.uncertainty == pytest.approx(0.1)
    assert got.review == ["open sub-question: part 2", "open sub-question: part 3"]


def test_failure_is_wholly_uncertain():
    assert result(ERROR).uncertainty == 1.0


def test_a_score_at_its_constraint_meets_it():
    assert weighted_sum({"cost": 1 - 0.9}, {"cost": 0.0}, {"cost": 0.1}) == (0.0, True, [])
