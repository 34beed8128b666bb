import json
import logging
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

import orchestra
from orchestra import ContextExplorer, InputError, Orchestrator, RunResult, parse_decay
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


@pytest.mark.parametrize(("question", "cause"), [(" ", "empty"), ("The API rate limit at the caf\udce9?", "UTF-8")])
def test_a_question_that_cannot_be_asked_is_refused_before_any_call(question, cause):
    provider = Scripted(GOOD)
    with pytest.raises(InputError, match=cause):
        Orchestrator(small_scenario(), [provider]).run(question)
    with pytest.raises(InputError, match=cause):
        ContextExplorer(small_scenario(), question)
    assert provider.requests == []


@pytest.mark.parametrize("returned", [None, "250 a second"])
def test_a_provider_that_returns_no_response_has_failed(returned):
    provider = SimpleNamespace(name="a", complete=lambda request: returned)
    result = Orchestrator(small_scenario(), [provider]).run(SIMPLE).synthesis
    assert result.status == "failed"
    assert "not AgentResponse" in result.review[0]


def test_each_run_sees_the_callers_memory_as_it_is_now():
    now = datetime.now(UTC)
    memory = small_scenario().build_memory(now)
    provider = Scripted(GOOD)
    orchestrator = Orchestrator(small_scenario(refine_rounds=0), [provider], memory=memory, clock=lambda: now)

    def ask():
        return orchestrator.run(SIMPLE).synthesis, provider.requests[-1]

    assert ask()[0].claims[0].supported

    memory.update("new", text="The API rate limit is 300 requests per second.", t=now - timedelta(days=3))
    result, _ = ask()
    [claim] = result.claims
    assert (claim.supported, claim.quotes[0].text, claim.quotes[0].date) == (
        False,
        memory.get("new").text,
        "3 days ago",
    )

    memory.link("new", "plant")
    memory.remove("old")
    assert (ask()[1].context_ids, ask()[1].context_headings) == (["new"], ["Plant"])

    memory.decay = parse_decay("half_life:72")
    assert ask()[1].context_weights == [pytest.approx(0.5)]

    memory.update("new", valid_until=now - timedelta(days=1))
    assert orchestrator.run(SIMPLE).synthesis.status == "not_found"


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
