import pytest

from orchestra import Component, ContextExplorer, InputError, RunResult, hook
from orchestra.plugins.redact import redact
from tests.support.scripted import CHAINED, SIMPLE, calls, equipped, play, reply

NOTES = [{"text": "Ask ann@example.org.", "ttl": 1, "cadence": 2}]
SCENARIO = equipped(["search", "calculator"], ["findings"], NOTES, planner="model", writer="model", max_turns=3)
SCRIPT = (
    reply("no plan"),
    calls(("search", {"query": "Zephyrion API limit"}), ("note_finding", {"text": "kept"}), ("nothing", {})),
    calls(("calculator", {"expression": "6*7"})),
    reply("Zephyrion.", "turbine"),
    reply("Lyon.", "zephyr"),
)


@pytest.mark.parametrize("window", [None, 800, 1])
def test_a_stored_run_gives_back_exactly_what_was_sent(window):
    plugins = [redact, hook("after_model_call")(lambda call: call.context.insert(Component("too late")))]
    run, model = play(SCENARIO, CHAINED, *SCRIPT, plugins=plugins, window=window)
    explorer = ContextExplorer(SCENARIO, RunResult.model_validate_json(run.to_json()), plugins=plugins)
    rebuilt = [each.call() for each in list(explorer)]
    assert [call["step"] for call in rebuilt] == ["plan", "q1", "q1", "q1", "q2", "write"]
    assert [(call["messages"], call["tools"], call["response_schema"], call["as_sent"]) for call in rebuilt] == [
        (request.messages, request.tools, request.response_schema, True) for request in model.requests
    ]
    assert any(call["dropped"] for call in rebuilt) == (window is not None)


def test_a_prompt_that_cannot_be_rebuilt_as_it_was_says_so():
    run, _ = play(SCENARIO, CHAINED, *SCRIPT, plugins=[redact])
    assert "not quite what was sent" in list(ContextExplorer(SCENARIO, run))[1].view()
    other = SCENARIO.model_copy(update={"knowledge": SCENARIO.knowledge[:3]})
    with pytest.raises(InputError, match="cannot rebuild"):
        ContextExplorer(other, run)


def test_it_steps_both_ways_and_stops_at_the_ends():
    explorer = ContextExplorer(SCENARIO, play(SCENARIO, CHAINED, *SCRIPT)[0])
    assert [explorer.step(calls) for calls in (-1, 4, 2, -1)] == [False, True, False, True]
    assert (explorer.tree.turn, explorer.tree.select("tool_result[calculator]")[0].text) == (2, "42")
    assert "d1 history\n  d1,0,0    .tool_result #nothing +error  Error: " in explorer.view("tree", "+error")
    assert explorer.call("d0 .tool_result")["messages"] == [{"role": "tool", "tool_call_id": "c0", "content": "42"}]
    with pytest.raises(InputError, match="no view 'xml'"):
        explorer.view("xml")


def test_a_question_shows_the_prompt_that_a_run_then_sends():
    scenario = equipped(["search"], notes=NOTES)
    (call,) = (each.call() for each in ContextExplorer(scenario, SIMPLE))
    assert call["messages"] == play(scenario, SIMPLE, reply("250.", "new"))[1].requests[0].messages
    assert (call["reply"], call["as_sent"]) == (None, None)


def test_a_question_without_a_call_has_no_tree():
    explorer = ContextExplorer(equipped(), "Who painted Guernica?")
    assert (len(explorer), explorer.step()) == (0, False)
    with pytest.raises(InputError, match="no call"):
        explorer.view()
