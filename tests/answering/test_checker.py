import json
from datetime import UTC, datetime

import pytest

from orchestra import Orchestrator
from orchestra.analysis.replay import replay
from orchestra.answering.pipeline import Pipeline
from orchestra.schemas.questions import lone_question
from tests.support.scripted import CHAINED, SIMPLE, Scripted, reply, small_scenario

ANSWER = reply("It is 250 requests per second.", "new")
SUPPLIER, OFFICE = reply("The supplier is in the vault.", "turbine"), reply("Its office is in Lyon.", "zephyr")


def verdict(supported, reason="They give another limit."):
    return reply(f"```json\n{json.dumps({'reason': reason, 'supported': supported})}\n```", form="plain")


def run(*providers, question=SIMPLE, **policy):
    return Orchestrator(small_scenario(checker="model", **policy), list(providers)).run(question)


def test_another_provider_reads_the_quotes_and_the_prompt_can_be_rebuilt():
    other = Scripted(verdict(True), name="b")
    result = run(Scripted(ANSWER), other)
    assert [(call.step, call.provider) for call in result.calls] == [("q1", "a"), ("check", "b")]
    assert (result.synthesis.answer, result.synthesis.review) == (ANSWER.content, [])
    (prompt,) = other.prompts
    assert all(text in prompt for text in (SIMPLE, ANSWER.content, "The API rate limit is 250 requests per second."))
    assert "100 requests" not in prompt
    setting = Pipeline(small_scenario(checker="model"), datetime.now(UTC)).setting
    assert [each.is_as_sent for each in replay(setting, result)] == [True, True]


@pytest.mark.parametrize(
    ("checked", "cause"),
    [
        (verdict(False), "do not support the answer: They give another limit."),
        (verdict("perhaps"), "not checked, as the reply is no verdict"),
        (RuntimeError("down"), "not checked, as the call failed"),
        (reply("{", form="cut"), "not checked, as the reply was cut off"),
        (reply("over", refused=True, meta={"over_budget": True}), "not checked, as the batch's cap"),
    ],
)
def test_a_no_and_a_failed_check_are_for_review_and_keep_the_answer(checked, cause):
    result = run(Scripted(ANSWER, checked)).synthesis
    assert (result.status, result.answer, len(result.review)) == ("answered", ANSWER.content, 1)
    assert cause in result.review[0]


def test_the_check_stays_within_the_budget():
    result = run(Scripted(ANSWER), total_budget=1.5)
    assert len(result.calls) == 1
    assert result.synthesis.review == ["checker: not checked, as total_budget does not cover another call"]


def test_a_written_answer_is_the_one_checked():
    model = Scripted(SUPPLIER, OFFICE, reply("In the vault, and Lyon.", form="plain"), verdict(True))
    result = run(model, question=CHAINED, writer="model")
    assert "Proposed answer: In the vault, and Lyon." in model.prompts[-1]
    assert result.synthesis.answer == "In the vault, and Lyon."


def test_not_found_is_not_checked():
    assert "check" not in [call.step for call in run(Scripted(reply("No idea."))).calls]


def test_quotes_never_leave_a_pinned_provider():
    scenario = small_scenario(checker="model")
    scenario.profiles[0].pin_provider = True
    result = Orchestrator(scenario, [Scripted(ANSWER, verdict(True)), Scripted(name="b")]).run(SIMPLE)
    assert [call.provider for call in result.calls] == ["a", "a"]


def test_a_question_given_up_during_its_check_says_so():
    pipeline = Pipeline(small_scenario(checker="model"), datetime.now(UTC))
    first = pipeline.plan(lone_question(SIMPLE))
    checking = pipeline.synthesise(first, {"q1": pipeline.answer(first, first.steps[0], {}, Scripted(ANSWER))})
    result = pipeline.abandon(checking, {}, "failed", "b is down").synthesis
    assert (result.status, result.review) == ("answered", ["checker: not checked, as b is down"])


def test_neither_a_last_part_nor_a_refinement_spends_what_the_check_needs():
    result = run(Scripted(SUPPLIER, verdict(True)), question=CHAINED, total_budget=3, constraints={"coverage": 1})
    assert [call.step for call in result.calls] == ["q1", "check"]
