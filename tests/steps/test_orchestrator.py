import json
import logging
import re
import subprocess
import sys

import pytest

import orchestra
from orchestra import InputError, Orchestrator, RunResult
from tests.support.scripted import CHAINED, SIMPLE, Scripted, reply, small_scenario

GOOD = reply("The limit is 250 per second.", "new")


def test_a_run_on_the_mocks_explains_itself_and_round_trips():
    result = Orchestrator(small_scenario()).run(SIMPLE)
    assert result.synthesis.status == "answered"
    assert RunResult.from_json(result.to_json()) == result
    for part in (f"Question: {SIMPLE}", "[q1] role=clerk", "<- q1 via a", "coverage=1.00", result.synthesis.answer):
        assert part in result.explain()


def test_a_run_without_status_or_calls_loads():
    synthesis = {"answer": "A", "claims": [], "objective_scores": {}, "weighted_score": 0.5, "uncertainty": 0.1}
    response = {"subtask_id": "q1", "role": "r", "provider": "p", "content": "A"}
    plan = {"query": "Q", "intent": "factual", "complexity": 0.1, "subtasks": [{"id": "q1", "question": "Q"}]}
    text = json.dumps({"question": "Q", "plan": plan, "responses": [response], "synthesis": synthesis})
    assert "Status: answered" in RunResult.from_json(text).explain()


def test_each_result_lists_only_its_own_events_and_calls():
    orchestrator = Orchestrator(small_scenario(), [Scripted(RuntimeError("down")), Scripted(GOOD, name="b")])
    results = [orchestrator.run(SIMPLE) for _ in range(10)]
    assert "!! throttling on a" in results[0].explain()
    assert all(len(result.throttle_events) <= 1 and len(result.calls) <= 2 for result in results)
    assert {result.synthesis.status for result in results} == {"answered"}


def test_an_outage_is_a_failed_result():
    result = Orchestrator(small_scenario(), [Scripted(RuntimeError("down"))]).run(CHAINED).synthesis
    assert (result.status, result.answer, result.uncertainty) == ("failed", "", 1.0)


def test_a_refinement_is_journalled_in_its_round():
    provider = Scripted(reply("At length.", "new", tokens=500), GOOD)
    assert [call.round for call in Orchestrator(small_scenario(), [provider]).run(SIMPLE).calls] == [0, 1]


def test_an_empty_question_is_refused():
    with pytest.raises(InputError, match="empty"):
        Orchestrator(small_scenario()).run(" ")


def test_facets_are_found_in_the_answer_and_in_claims():
    answer = reply("It is counted per second.", claims=GOOD.claims)
    report = Orchestrator(small_scenario(), [Scripted(answer)]).evaluate()
    assert (report.tasks, report.facet_recall, report.constraints_met_rate) == (1, pytest.approx(2 / 3), 1)
    assert "missing: burst" in report.summary()
    assert json.loads(report.to_json())["per_task"][0]["missing"] == ["burst"]


def test_each_stage_is_logged(caplog):
    with caplog.at_level(logging.INFO, logger="orchestra"):
        Orchestrator(small_scenario()).run(SIMPLE)
    stages = [re.match(r"\w+", message)[0] for message in caplog.messages]
    assert stages == ["run", "analyse", "decompose", "allocate", "execute", "synthesise"]


@pytest.mark.parametrize("name", orchestra.__all__)
def test_a_public_name_exists(name):
    assert getattr(orchestra, name) is not None


def test_the_package_lists_its_scenarios_and_refuses_other_names():
    assert "support_kb" in orchestra.list_scenarios()
    assert not hasattr(orchestra, "missing")


def test_the_library_loads_neither_celery_redis_nor_litellm():
    code = (
        "import sys, orchestra\n"
        "assert not {'pydantic', 'numpy'} & set(sys.modules)\n"
        "orchestra.Orchestrator(orchestra.load_scenario('support_kb')).run('What is the API rate limit?')\n"
        "orchestra.LiteLLMProvider\n"
        "print(sorted({'celery', 'redis', 'litellm', 'openai'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
