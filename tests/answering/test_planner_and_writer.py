import json
from datetime import UTC, datetime

import pytest

from orchestra import Orchestrator
from orchestra.answering.pipeline import Pipeline
from orchestra.schemas.questions import lone_question
from tests.support.scripted import CHAINED, SIMPLE, Scripted, reply, small_scenario

SUPPLIER, OFFICE = reply("It is Zephyrion.", "turbine"), reply("It is based in Lyon.", "zephyr")
COMPOSED = "It is Zephyrion.\nIt is based in Lyon."
WRITTEN = reply("Zephyrion, of Lyon.", form="plain")
CAPPED = reply("over the cap", refused=True, meta={"over_budget": True})


def proposal(*parts, wrap="{}", form="plain"):
    subtasks = [{"id": id, "question": "Who supplies the turbine?", "depends_on": after} for id, after in parts]
    return reply(wrap.format(json.dumps({"subtasks": subtasks})), form=form)


def run(*replies, question=CHAINED, **policy):
    provider = Scripted(*replies)
    return Orchestrator(small_scenario(**policy), [provider]).run(question), provider


def test_a_model_may_plan_any_acyclic_graph():
    diamond = proposal(("end", ["l", "r:1"]), ("l", [0]), ("r:1", [0]), (0, []), wrap="Here:\n```json\n{}\n```")
    result, provider = run(diamond, SUPPLIER, planner="model")
    graph = {task.id: task.depends_on for task in result.plan.subtasks}
    assert graph == {"q1": ["q2", "q3"], "q2": ["q4"], "q3": ["q4"], "q4": []}
    assert [(call.round, call.step) for call in result.calls[:2]] == [(0, "plan"), (1, "q4")]
    assert all("turbine" in task.evidence_ids and task.role == "clerk" for task in result.plan.subtasks)
    assert all(CHAINED in prompt for prompt in provider.prompts)
    assert (result.synthesis.status, result.synthesis.refinements, len(result.responses)) == ("answered", 0, 4)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (reply("I cannot help with that.", refused=True), "call failed"),
        (RuntimeError("down"), "call failed"),
        (CAPPED, "over the cap"),
        (reply('{"subtasks": [', form="plain"), "not a plan"),
        (reply('{"subtasks":' + "[" * 5000 + "}", form="plain"), "not a plan"),
        (proposal(), "not a plan"),
        (proposal(("a", []), form="cut"), "cut off"),
        (proposal(("a", ["b"]), ("b", ["a"])), "cycle"),
        (proposal(("a", ["z"])), "unknown"),
        (proposal(("a", []), ("a", [])), "2 times"),
        (proposal(*((id, []) for id in "abcde")), "max_subtasks"),
    ],
)
def test_a_failed_plan_falls_back_to_the_rules(bad, cause):
    result, _ = run(bad, SUPPLIER, OFFICE, planner="model")
    assert (result.synthesis.status, result.synthesis.answer, result.synthesis.review) == ("answered", COMPOSED, [])
    assert any(line.startswith("plan: by the rules") and cause in line for line in result.trace)


def test_the_mocks_leave_both_jobs_to_the_rules():
    question = "Name the supplier of the turbine, then give the API rate limit."
    rules = Orchestrator(small_scenario()).run(question)
    model = Orchestrator(small_scenario(planner="model", writer="model")).run(question)
    assert model.synthesis.answer == rules.synthesis.answer
    assert [call.step for call in model.calls] == ["plan", "q1", "q2", "write"]


def test_no_relevant_record_costs_no_plan():
    result, provider = run(SUPPLIER, question="What is the founder's favourite colour?", planner="model")
    assert (result.synthesis.status, provider.requests) == ("not_found", [])


def test_a_planned_question_can_still_be_refined_and_one_answer_needs_no_writer():
    replies = proposal(("a", [])), reply("At length.", "new", tokens=500), reply("It is 250.", "new")
    result, _ = run(*replies, question=SIMPLE, planner="model", writer="model")
    assert (result.synthesis.answer, result.synthesis.refinements, len(result.calls)) == ("It is 250.", 1, 3)


def test_a_model_writes_from_the_claims():
    result, provider = run(SUPPLIER, OFFICE, WRITTEN, writer="model")
    assert (result.synthesis.answer, result.synthesis.refinements) == (WRITTEN.content, 0)
    assert all(part in provider.prompts[-1] for part in (CHAINED, "Fact: It is Zephyrion.", "Fact: It is based in"))
    assert result.synthesis.claims == run(SUPPLIER, OFFICE)[0].synthesis.claims


@pytest.mark.parametrize(
    "bad",
    [
        RuntimeError("down"),
        CAPPED,
        reply("Zeph […]", form="cut"),
        reply("Since 1987.", form="plain"),
        reply("No idea."),
    ],
)
def test_the_composed_answer_outlasts_a_failed_writer(bad):
    result, _ = run(SUPPLIER, OFFICE, bad, writer="model")
    assert (result.synthesis.status, result.synthesis.answer, result.synthesis.review) == ("answered", COMPOSED, [])
    assert result.trace[-2].startswith("write: the composed answer stays")


@pytest.mark.parametrize("budget", [0.5, 1, 2, 2.5, 3.5, 4, 5])
def test_planner_and_writer_stay_in_budget(budget):
    class Model(Scripted):
        def complete(self, request):
            self.replies = [
                {"plan": proposal(("a", []), ("b", [])), "write": WRITTEN}.get(request.subtask.id, SUPPLIER)
            ]
            return super().complete(request)

    model = Model()
    result = Orchestrator(small_scenario(planner="model", writer="model", total_budget=budget), [model]).run(CHAINED)
    assert sum(request.subtask.cost for request in model.requests) <= budget
    assert result.synthesis.status == "answered"


def test_a_question_abandoned_while_planning_has_the_given_status():
    pipeline = Pipeline(small_scenario(planner="model"), datetime.now(UTC))
    result = pipeline.abandon(pipeline.plan(lone_question(CHAINED)), {}, "cancelled", "stopped").synthesis
    assert (result.status, result.answer) == ("cancelled", "")
