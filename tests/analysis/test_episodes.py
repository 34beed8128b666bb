import json

import pytest

from orchestra import (
    EpisodeState,
    Orchestrator,
    OrchestratorAction,
    OrchestratorObservation,
    ProviderError,
    ToolCall,
    hook,
    to_episodes,
    tool,
)
from orchestra.answering.rows import make_row
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.schemas.questions import Question
from tests.support.cluster import depots, questions
from tests.support.scripted import SIMPLE, Scripted, calls, equipped, reply, small_scenario

ANSWER = reply("It is 250 requests per second.", "new")


def test_a_loop_of_ones_own_is_totalled_and_nothing_is_cut():
    state = EpisodeState("Why?")
    state.add_turn(OrchestratorAction("", "a", ""), OrchestratorObservation("x" * 999, 1, 0.5, 3, 20, 7))
    state.add_turn(OrchestratorAction("", "b", "", True), OrchestratorObservation("4", 2, 0.25, 1, 10, 2))
    episode = state.to_episode("7", "4", True)
    line = episode.to_dict()

    totals = ("total_latency_seconds", "total_cost_usd", "total_tokens", "max_power_watts", "ipj", "final_answer")
    assert [line[name] for name in totals] == [3, 0.75, 9, 20, 0.25, "4"]
    assert line["steps"][0]["observation"] == "x" * 999
    assert [state.to_episode("7", "5", correct).compute_ipj() for correct in (False, None)] == [0, None]
    episode.add_step(OrchestratorAction("", "c", ""), OrchestratorObservation("", cost_usd=None))
    assert episode.total_cost_usd is None


def test_each_turn_holds_what_was_sent_and_its_reply_is_the_next_turns_message():
    scenario = small_scenario()
    scenario.roles[0].tools = ["calculator"]
    asks = reply("Let me see.", tool_calls=[ToolCall(id="c1", name="calculator", arguments='{"expression": "2*125"}')])
    model = Scripted(asks, ANSWER)
    (episode,) = to_episodes(scenario, [Orchestrator(scenario, [model]).run(SIMPLE)])

    first, use, last = episode.steps
    assert (use.action.thought, use.action.tool_name, use.observation.content) == (
        "Let me see.",
        "calculator",
        "250",
    )
    for step, request in zip((first, last), model.requests, strict=True):
        assert (step.metadata["messages"], step.metadata["tools"]) == (request.messages, request.tools)
    assert first.metadata["reply"] in last.metadata["messages"]
    assert json.loads(last.metadata["reply"]["content"])["answer"] == ANSWER.content
    assert [step.action.is_final_answer for step in episode.steps] == [False, False, True]
    assert (episode.correct, episode.total_cost_usd, episode.total_energy_joules) == (None, None, None)


def test_calls_that_gave_nothing_are_labelled_and_carry_no_prompt():
    scenario = small_scenario()
    failing = (
        Scripted(ProviderError("timeout", "slow", maybe_billed=True)),
        Scripted(reply("No.", refused=True), name="b"),
    )
    run = Orchestrator(scenario, [*failing, Scripted(ANSWER, name="c")]).run(SIMPLE)
    episode, idle = to_episodes(scenario, [run, Orchestrator(scenario).run("Who painted Guernica?")])

    labels = [(step.metadata["outcome"], "messages" in step.metadata) for step in episode.steps]
    assert labels == [("lost", False), ("discarded", False), ("used", True)]
    assert (idle.steps, idle.total_cost_usd, idle.metadata["status"]) == ([], 0, "not_found")


def test_a_prompt_that_a_missing_hook_changed_is_left_out():
    @hook("before_model_call")
    def forget(call):
        call.context.delete("#old")

    scenario = small_scenario()
    run = Orchestrator(scenario, plugins=[forget]).run(SIMPLE)
    (without,), (faithful,) = to_episodes(scenario, [run]), to_episodes(scenario, [run], plugins=[forget])
    assert (without.metadata["as_sent"], without.steps[0].metadata["messages"]) == (False, None)
    assert faithful.metadata["as_sent"]


def test_the_redact_plugin_leaves_no_contact_detail_anywhere_in_an_episode():
    secret = "ann@example.org\n415-555-0100"

    @tool
    def contact(who: str) -> dict:
        return {"card": secret}

    plugins, asked = [contact, "orchestra.plugins.redact"], f"{SIMPLE} {secret}"
    scenario = equipped(["contact"], records=[{"id": "bob@example.org", "parent": "api", "text": SIMPLE}])
    script = calls(("contact", {"who": secret}), content=secret), reply(f"It is 250, says {secret}.", "new")
    model = Scripted(*script)
    run = Orchestrator(scenario, [model], plugins=plugins).run(asked)
    columns = {"Expected": secret, "ann@example.org": [{"cc": secret}], "bob@example.org": 7}
    row = make_row(Question(id="ann@example.org", question=asked), run)
    row = row.model_copy(update={"input": columns, "correct": True, "fields": {"by": secret}, "review": [secret]})
    (episode,), (plain,) = (to_episodes(scenario, [row], plugins=each) for each in (plugins, [contact]))

    assert [part for part in ("example.org", "0100") if part in json.dumps(episode.to_dict())] == []
    assert (episode.initial_prompt, plain.initial_prompt) == (f"{SIMPLE} <email>\n<phone>", asked)
    assert (episode.metadata["input"]["<email> (3)"], row.input) == (7, plain.metadata["input"])
    assert (episode.metadata["as_sent"], episode.steps[-1].metadata["messages"]) == (True, model.requests[1].messages)


@pytest.mark.parametrize("declared", [{}, {"power_watts": 300}, {"joules_per_token": 0.5, "power_watts": 300}])
def test_energy_is_estimated_only_from_what_is_declared(sim, declared):
    orchestrator = Orchestrator(depots(), [build_provider(ProviderConfig(**sim.config("a", **declared)))])
    (episode,) = to_episodes(depots(), [orchestrator.run(questions(1)[0])])
    joules = [None, 300 * episode.total_latency_seconds, 0.5 * episode.total_tokens][len(declared)]
    assert (episode.total_energy_joules, episode.max_power_watts) == (joules, declared.get("power_watts"))

    report = orchestrator.evaluate([{"question": questions(1)[0], "expected": answer} for answer in ("300", "7")])
    assert report.grade["usd_per_correct"] == pytest.approx(report.cost_usd)
    assert ("(an estimate)" in report.summary()) == bool(declared)
