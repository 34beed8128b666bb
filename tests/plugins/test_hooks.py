import json
from functools import partial

import pytest

from orchestra import Component, InputError, Scaffold, hook, operation, tool
from orchestra.plugins.hooks import Chunk
from orchestra.plugins.redact import redact, without_contacts
from orchestra.schemas.calls import sent_bytes
from tests.support.scripted import CHAINED, SIMPLE, calls, equipped, play, reply, tool_results

DONE = reply("It is 250.", "new")
SUM = calls(("calculator", {"expression": "1+1"}))
DIAMOND = {"q1": [], "q2": ["q1"], "q3": ["q1"], "q4": ["q2", "q3"]}


def refuse(_):
    raise PermissionError("not today")


def with_hooks(*hooks):
    return play(equipped(["calculator"]), SIMPLE, SUM, DONE, plugins=hooks)


def test_hooks_run_around_each_event_in_the_order_of_loading():
    seen = []
    events = [f"{when}_{what}" for what in ("change", "model_call", "tool_call") for when in ("before", "after")]
    with_hooks(*(hook(name)(partial(lambda *told: seen.append(told[:2]), name, n)) for n in (1, 2) for name in events))
    assert seen[:4] == [(name, n) for name in events[:2] for n in (1, 2)]
    assert [each for each in seen if each[0] in events[2:]] == [
        (e, n) for e in events[2:] + events[2:4] for n in (1, 2)
    ]


def test_an_unknown_event_is_refused():
    with pytest.raises(InputError, match="before_model_call"):
        hook("before_call")


def test_hooks_can_edit_the_prompt_the_arguments_the_result_and_the_reply():
    run, model = with_hooks(
        hook("before_model_call")(lambda call: call.context.insert(Component(f"{call.step} {call.role}", ttl=1))),
        hook("before_tool_call")(lambda use: use.arguments.update(expression="6*7")),
        hook("after_tool_call")(lambda use: setattr(use, "result", f"{use.result}!")),
        hook("after_model_call")(lambda call: setattr(call.reply, "content", call.reply.content.upper())),
    )
    assert [prompt.count("q1 clerk") for prompt in model.prompts] == [1, 1]
    assert (tool_results(model.requests[1]), run.synthesis.answer) == (["42!"], "IT IS 250.")


@pytest.mark.parametrize(("event", "sent"), [("before_model_call", 0), ("after_change", 0), ("after_model_call", 1)])
def test_a_veto_fails_the_step_and_what_was_sent_is_on_record(event, sent):
    run, model = with_hooks(hook(event)(refuse))
    assert (run.synthesis.status, len(model.requests), len(run.transcripts[0].turns)) == ("failed", sent, sent)
    assert "stopped by a plugin: PermissionError: not today" in " ".join(run.synthesis.review)


@pytest.mark.parametrize("event", ["before_tool_call", "after_tool_call"])
def test_a_vetoed_tool_is_an_error_for_the_model(event):
    assert tool_results(with_hooks(hook(event)(refuse))[1].requests[1]) == ["Error: PermissionError: not today"]


def test_only_a_chunk_hook_asks_for_a_stream_and_its_error_stops_nothing():
    chunks = []
    assert with_hooks()[1].requests[0].on_chunk is None
    with_hooks(hook("chunk")(refuse), hook("chunk")(chunks.append))[1].requests[1].on_chunk("a", "It")
    assert chunks == [Chunk("q1", 1, "a", "It")]


def test_redaction_leaves_nothing_personal_in_any_turn_or_stage():
    secret = "ann.lee+x@example.org\n415-555-0100\n+44 20 7946 0958"
    contact = tool(name="contact")(lambda: {"card": f"Ann\n{secret}"})
    records = [{"id": "ann.lee@example.org", "parent": "plant", "text": f"The turbine supplier: {secret}"}]
    scenario = equipped(["contact"], ["findings"], [{"text": secret}], records, planner="model", writer="model")
    asking = calls(("contact", {}), ("note_finding", {"text": f"Ann\n{secret}"}), content=secret)
    script = reply("no plan"), asking, reply(f"Zephyrion, {secret}", "turbine"), reply("Lyon.", "zephyr")
    run, model = play(scenario, f"{CHAINED[:-1]} (for ann.lee@example.org).", *script, plugins=[contact, redact])
    assert [each.stage for each in run.transcripts] == ["plan", "answer", "answer", "write"]
    for sent in (sent_bytes(request).decode() for request in model.requests):
        assert "<email>" in sent
        assert [part for part in ("ann.lee", "example.org", "0100", "7946") if part in sent] == []
    arguments = model.requests[2].messages[2]["tool_calls"][1]["function"]["arguments"]
    assert json.loads(arguments) == {"text": "Ann\n<email>\n<phone>\n<phone>"}


def test_a_record_whose_id_is_redacted_is_not_named_in_the_schema():
    scenario = equipped(records=[{"id": "ann@example.org", "parent": "api", "text": "Ann sets the API rate limit."}])
    (request,) = play(scenario, SIMPLE, DONE, plugins=[redact])[1].requests
    assert b"[<email>] Ann sets" in sent_bytes(request)
    assert b"example.org" not in sent_bytes(request)


def test_nothing_is_sent_if_redaction_is_cancelled():
    frozen = hook("before_change")(lambda change: change.operation == "update" and refuse(change))
    assert play(equipped(), f"{SIMPLE} ann@example.org", DONE, plugins=[frozen, redact])[1].requests == []


@pytest.mark.parametrize("text", ["(415) 555 0100", "415.555.0100", "+1 (415) 555-0100", "+8613800138000"])
def test_a_phone_number_is_found_next_to_letters(text):
    assert without_contacts(f"电话{text}。") == "电话<phone>。"


@pytest.mark.parametrize("unit", ["a", "a.", "a@", "@a-", "1", "+1 ", "\\n", "1,200 on 2025-03-04, v1.2.3 "])
def test_redaction_passes_other_text_however_long(unit):
    text = unit * (300_000 // len(unit))  # would take many minutes if the patterns were quadratic
    assert without_contacts(text) == text


def noting(text):
    return calls(("note_finding", {"text": text})), DONE


def diamond(scaffold, *script, plugins=()):
    parts = [{"id": id_, "question": f"{SIMPLE} ({id_})", "depends_on": needs} for id_, needs in DIAMOND.items()]
    scenario = equipped(scaffolds=[scaffold], planner="model", total_budget=20)
    return play(scenario, SIMPLE, reply(json.dumps({"subtasks": parts})), *script, plugins=plugins)


def test_findings_pass_down_a_chain_and_merge_in_a_diamond():
    _, model = diamond("findings", *noting("top"), *noting("left"), *noting("right"), DONE)
    shown = [prompt.partition("Findings so far:\n- ")[2].split("\n- ") for prompt in model.prompts[1:]]
    assert list(map(" ".join, shown)) == ["", "top", "top", "top left", "top", "top right", "top left right"]


class Tally(Scaffold):
    seen: dict = {"numbers": []}  # noqa: RUF012

    @operation
    def add(self, number: int) -> int:
        self.seen["numbers"].append(number)
        return 10 // number

    def merge(self, other):
        raise ValueError("cannot merge")


def test_operations_run_in_order_and_a_failed_one_changes_nothing():
    rounds = (
        calls(("add", {"number": 1}), ("add", {"number": 0}), ("add", {"number": 2})),
        calls(("add", {"number": 5})),
    )
    run, model = play(equipped(scaffolds=["tally"]), SIMPLE, *rounds, DONE, plugins=[Tally])
    assert [turn.scaffolds["tally"]["seen"]["numbers"] for turn in run.transcripts[0].turns[:2]] == [[1, 2], [1, 2, 5]]
    assert model.prompts[2].endswith('{"seen":{"numbers":[1,2,5]}}')
    assert model.prompts[2].count('"seen"') == 1


def test_a_merge_that_raises_fails_only_its_step():
    script = DONE, calls(("add", {"number": 1})), DONE, calls(("add", {"number": 2})), DONE
    run, _ = diamond("tally", *script, plugins=[Tally])
    assert run.synthesis.status == "partial"
    assert "cannot merge" in " ".join(run.synthesis.review)
