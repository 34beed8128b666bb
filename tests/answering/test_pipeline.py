from datetime import UTC, datetime, timedelta

import pytest

from orchestra.answering.pipeline import Pipeline
from orchestra.answering.progress import Progress
from orchestra.answering.rows import make_row, unanswered
from orchestra.schemas.calls import CallRecord
from orchestra.schemas.questions import Question, lone_question
from orchestra.schemas.results import RunResult
from tests.support.indexes import never_indexed
from tests.support.scripted import CHAINED, SIMPLE, Scripted, reply, small_scenario

NOW = datetime(2026, 1, 1, tzinfo=UTC)
GOOD = reply("The limit is 250.", "new")
WORDY = reply("At great length, 250.", "new", tokens=500)
ERROR = reply("provider error: too long", refused=True)
CAPPED = reply("over the cap", refused=True, meta={"over_budget": True})
SUPPLIER, OFFICE = reply("It is Zephyrion.", "turbine"), reply("It is based in Lyon.", "zephyr")


def play_round(pipeline, progress, caller):
    done = {}
    for chain in progress.chains():
        for step in chain:
            done[step.subtask.id] = pipeline.answer(progress, step, done, caller)
    return done


def finish(pipeline, state, caller):
    while isinstance(state, Progress):
        state = Progress.model_validate_json(state.model_dump_json())
        state = pipeline.synthesise(state, play_round(pipeline, state, caller))
    return state


def run(question, *replies, now=NOW, **policy):
    pipeline, caller = Pipeline(small_scenario(**policy), now), Scripted(*replies)
    return finish(pipeline, pipeline.plan(lone_question(question)), caller), caller


def test_an_ordinary_reply_costs_one_call():
    result, caller = run(SIMPLE, reply("The limit is 250.", "new", tokens=200))
    assert (result.synthesis.status, result.synthesis.review, len(caller.requests)) == ("answered", [], 1)
    assert "[new] The API rate limit is 250 requests per second. (date: 20 days ago)" in caller.prompts[0]


def test_the_prompt_is_the_same_on_another_day():
    assert run(SIMPLE, GOOD)[1].prompts == run(SIMPLE, GOOD, now=NOW + timedelta(days=9))[1].prompts


def test_no_relevant_record_costs_no_call():
    result, caller = run("What is the founder's favourite colour?", GOOD)
    assert (result.synthesis.status, result.synthesis.review, caller.requests) == ("not_found", [], [])


def test_a_dependent_reads_and_searches_for_the_earlier_answer():
    result, caller = run(CHAINED, SUPPLIER, OFFICE)
    assert "Zephyrion" not in caller.prompts[0]
    assert "Earlier answer: It is Zephyrion." in caller.prompts[1]
    assert "zephyr" in caller.requests[1].context_ids
    assert all(CHAINED in prompt for prompt in caller.prompts)
    assert result.synthesis.answer == "It is Zephyrion.\nIt is based in Lyon."


def test_a_failed_prerequisite_is_not_passed_on_as_an_answer():
    result, caller = run("Name the turbine's supplier, then give the API rate limit.", ERROR, GOOD)
    assert "provider error" not in caller.prompts[1]
    assert (result.synthesis.status, result.synthesis.answer) == ("partial", GOOD.content)


def test_a_source_that_was_not_sent_is_dropped_for_review():
    result, _ = run(SIMPLE, reply("It is 9.", "doc_999", "zephyr", confidence=0.99))
    row = make_row(Question(id="1", question=SIMPLE), result)
    assert (row.status, row.sources, result.responses[0].sources) == ("answered", [], [])
    assert "doc_999, zephyr" in row.review[0]
    assert result.synthesis.uncertainty > 0.5


@pytest.mark.parametrize(
    ("first", "status"),
    [(reply("Long text.", form="plain", tokens=500), "answered"), (reply("Not stated.", tokens=500), "not_found")],
)
def test_plain_text_and_not_found_are_never_refined_for_a_constraint(first, status):
    constraints = {"coverage": 1, "density": 1, "recency": 1, "agreement": 1}
    result, caller = run(SIMPLE, first, constraints=constraints, second_look_chars=0)
    assert (result.synthesis.status, len(caller.requests)) == (status, 1)


@pytest.mark.parametrize("first", [WORDY, ERROR, reply("The lim", form="cut")])
def test_refinement_changes_the_prompt_and_takes_the_better_reply(first):
    result, caller = run(SIMPLE, first, GOOD)
    assert (result.synthesis.status, result.synthesis.answer) == ("answered", GOOD.content)
    assert (result.synthesis.refinements, result.synthesis.constraints_met) == (1, True)
    assert len(set(caller.prompts)) == 2


@pytest.mark.parametrize(
    "second",
    [
        ERROR,
        CAPPED,
        reply("Nothing."),
        reply("Text.", form="plain"),
        reply("Cut", "new", form="cut"),
        reply("Invented.", "doc_999"),
        reply("Longer still.", "new", tokens=600),
    ],
)
def test_a_worse_refinement_leaves_the_first_reply_and_is_not_repeated(second):
    result, caller = run(SIMPLE, WORDY, second, refine_rounds=5, total_budget=50)
    assert (result.synthesis.status, result.synthesis.answer, result.synthesis.review) == (
        "answered",
        WORDY.content,
        [],
    )
    assert len(caller.requests) == 2


def test_an_error_never_becomes_not_found():
    assert run(SIMPLE, ERROR, reply("Nothing."))[0].synthesis.status == "failed"


def test_the_cap_ends_a_question():
    result, caller = run(SIMPLE, CAPPED)
    assert (result.synthesis.status, len(caller.requests)) == ("over_budget", 1)


@pytest.mark.parametrize("budget", [1, 2, 2.5, 3, 4, 5, 9])
def test_refinement_stays_in_budget(budget):
    wordy = reply("At great length.", "turbine", tokens=500)
    result, caller = run(
        CHAINED, wordy, total_budget=budget, refine_rounds=3, constraints={"coverage": 1, "density": 1}
    )
    assert 0 < sum(request.subtask.cost for request in caller.requests) <= budget
    assert not result.synthesis.constraints_met


def test_coverage_funds_the_skipped_subtask_not_the_answered_one():
    result, caller = run(CHAINED, SUPPLIER, OFFICE, total_budget=5, min_budget=3, constraints={"coverage": 1})
    assert [request.subtask.id for request in caller.requests] == ["q1", "q2"]
    assert "It is Zephyrion." in caller.prompts[1]
    assert (result.synthesis.refinements, result.synthesis.review) == (1, [])
    assert not any(task.skipped for task in result.plan.subtasks)


def test_nothing_is_paid_when_no_call_could_help():
    for policy in ({"constraints": {"cost": 0.99}}, {"constraints": {"recency": 1}}):
        result, caller = run(SIMPLE, GOOD, **policy)
        assert (result.synthesis.constraints_met, len(caller.requests)) == (False, 1)


def test_recency_asks_for_the_newer_record():
    result, _ = run(SIMPLE, reply("It is 100.", "old"), GOOD, constraints={"recency": 0.5})
    assert (result.synthesis.answer, result.synthesis.constraints_met) == (GOOD.content, True)


def test_agreement_shows_one_reply_the_other():
    both = reply("Zephyrion, of Lyon.", "turbine", "zephyr")
    unsure = SUPPLIER.model_copy(update={"confidence": 0.1})
    result, caller = run(
        CHAINED, unsure, OFFICE.model_copy(update={"confidence": 0.9}), both, constraints={"agreement": 0.5}
    )
    assert OFFICE.content in caller.prompts[2]
    assert result.synthesis.constraints_met


def test_synthesis_can_be_repeated_and_needs_no_index():
    planner = Pipeline(small_scenario(), NOW)
    worker = Pipeline(small_scenario(), NOW, shared_index=never_indexed(small_scenario()))
    progress = planner.plan(lone_question(SIMPLE))
    before = progress.model_dump_json()
    done = play_round(worker, progress, Scripted(WORDY))
    assert worker.synthesise(progress, done) == worker.synthesise(progress, done)
    assert progress.model_dump_json() == before


def test_a_caller_can_pause_a_step():
    with pytest.raises(TimeoutError):
        run(SIMPLE, TimeoutError())


@pytest.mark.parametrize(("asked", "given"), [("cancelled", "cancelled"), ("failed", "partial")])
def test_abandoning_keeps_what_was_answered(asked, given):
    pipeline = Pipeline(small_scenario(), NOW)
    progress = pipeline.plan(lone_question(CHAINED))
    done = {"q1": pipeline.answer(progress, progress.steps[0], {}, Scripted(SUPPLIER))}
    result = pipeline.abandon(progress, done, asked, "stopped").synthesis
    assert (result.status, result.answer, result.review[0]) == (given, SUPPLIER.content, "error: stopped")
    assert pipeline.abandon(progress, {}, asked, "stopped").synthesis.status == asked


def test_abandoning_a_refinement_keeps_the_row_answered():
    pipeline = Pipeline(small_scenario(), NOW)
    progress = pipeline.plan(lone_question(SIMPLE))
    refining = pipeline.synthesise(progress, play_round(pipeline, progress, Scripted(WORDY)))
    assert pipeline.abandon(refining, {}, "over_budget", "cap").synthesis.status == "answered"


def test_a_row_counts_every_paid_call():
    result, _ = run(SIMPLE, GOOD)
    costs = {"used": 0.25, "discarded": 0.5, "lost": 1.0, "cached": None}
    result.calls = [CallRecord(round=0, step="q1", provider="a", outcome=o, cost_usd=c) for o, c in costs.items()]
    question = Question(id="7", question=SIMPLE, expected="250", input={"team": "x"})
    row = make_row(question, result)
    assert (row.cost_usd, row.calls, row.correct, row.sources, row.input) == (1.75, 3, True, ["new"], {"team": "x"})
    result.calls[0].cost_usd = None
    assert make_row(question, result).cost_usd is None


@pytest.mark.parametrize(("expected", "correct"), [(None, None), (" ", None), ("records", False), ("not_found", True)])
def test_grading_a_row_that_was_not_found(expected, correct):
    result, _ = run(SIMPLE, reply("Nothing."))
    assert make_row(Question(id="1", question=SIMPLE, expected=expected), result).correct is correct


def test_a_question_that_was_never_planned_has_a_row():
    result = unanswered(lone_question(SIMPLE), "cancelled", "the batch was cancelled")
    row = make_row(Question(id="1", question=SIMPLE, expected="250"), RunResult.from_json(result.to_json()))
    assert (row.status, row.answer, row.calls, row.cost_usd, row.correct) == ("cancelled", "", 0, 0, None)
