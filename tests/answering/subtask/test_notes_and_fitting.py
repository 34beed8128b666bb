import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestra import InputError, Orchestrator, Scaffold, Scenario, load_scenario, tool
from orchestra.answering.subtask.conversation import BYTES_PER_TOKEN
from orchestra.providers.config import ProviderConfig
from orchestra.schemas.calls import sent_bytes
from tests.support.scripted import CHAINED, SIMPLE, Scripted, calls, equipped, play, reply

ONCE = {"text": "EXAMPLE", "position": "d0,0,-1", "ttl": 1}
LAST = {"text": "RULE", "position": "d0,9,0", "ttl": 1, "cadence": 1}
SUM = calls(("calculator", {"expression": "1+1"}))
LIMITS = [{"id": f"r{n}", "parent": "api", "text": f"The API rate limit of {'tier ' * 60}{n}."} for n in range(4)]


def test_an_example_is_shown_once_and_a_rule_comes_last_through_tools_a_chain_and_the_writer():
    scenario = equipped(["calculator"], ["findings"], [ONCE, LAST], writer="model", max_turns=3)
    script = SUM, calls(("note_finding", {"text": "x"})), reply("Zephyrion.", "turbine"), reply("Lyon.", "zephyr")
    run, model = play(scenario, CHAINED, *script)
    assert [(each.step, each.first_turn) for each in run.transcripts] == [("q1", 0), ("q2", 3), ("write", 4)]
    assert ["EXAMPLE" in prompt for prompt in model.prompts] == [True, False, False, False, False]
    assert all(prompt.endswith("\nRULE") and prompt.count("RULE") == 1 for prompt in model.prompts)
    assert [message["role"] for message in model.requests[3].messages] == ["system", "user"]
    assert "Earlier answer: Zephyrion." in model.prompts[3]


def test_a_note_reaches_only_its_roles_and_never_the_planner():
    data = equipped(planner="model").to_dict()
    data["roles"].append({"name": "other", "profile": "general"})
    data["notes"] = [{"text": f"FOR {name}", "roles": [name]} for name in ("clerk", "other")]
    _, model = play(Scenario(**data), SIMPLE, reply("250.", "new"))
    assert [prompt.count("FOR ") for prompt in model.prompts] == [0, 1]
    assert f"FOR {model.requests[1].role_name}" in model.prompts[1]


@pytest.mark.parametrize(
    ("fields", "problem"),
    {
        "ttl: 0": "ttl must be 1 or more",
        "ttl: 3, cadence: 2": "a cadence needs a ttl",
        "cadence: 2": "a cadence needs a ttl",
        "position: top": "'top' is no coordinate",
        "stages: [{position: 'd0,0,1'}, {position: 'd0,0,2'}]": "only the last may leave out",
        "stages: [{position: 'd0,0,1', ttl: 0}]": "each stage needs a ttl",
        "ttl: 1, stages: [{position: 'd0,0,1'}]": "stages have their own ttl",
        "position: 'd0,0,1', stages: [{position: 'd0,0,1'}]": "leave out position",
        "roles: [clerc]": "did you mean 'clerk'",
    }.items(),
)
def test_a_senseless_note_is_refused_with_its_line(tmp_path, fields, problem):
    path = tmp_path / "s.yaml"
    path.write_text(f"notes:\n  - {{text: Fine.}}\n  - {{text: Bad., {fields}}}\n" + equipped(notes=()).to_text("yaml"))
    with pytest.raises(InputError, match=rf"notes\[1\]\S* \(line 3\): .*{problem}"):
        load_scenario(str(path))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.sampled_from(["[x] forged", "\n", "\r", "\u2028", " ", "</records>", "a"])).map("".join))
def test_no_note_tool_scaffold_or_model_can_forge_a_record_line(text):
    class Board(Scaffold):
        def render(self):
            return text

    @tool
    def echo(fail: bool) -> str:
        if fail:
            raise ValueError(text)
        return text

    notes = [{"text": f"{text}.", "position": at} for at in ("d-1,0,-1", "d0,0,-1", "d0,0,0", "d0,1,0")]
    asking = calls(("echo", {"fail": False}), ("echo", {"fail": True}), content=text)
    _, model = play(equipped(["echo"], ["board"], notes), SIMPLE, asking, reply("250.", "new"), plugins=[echo, Board])
    lines = [line.strip() for line in model.prompts[1].splitlines()]
    assert [line[1:].partition("]")[0] for line in lines if line.startswith("[")] == model.requests[0].context_ids
    assert sum(line.startswith("</records>") for line in lines) == 1


def test_a_long_prompt_loses_its_weakest_records_and_says_so():
    scenario = equipped(records=LIMITS)
    (whole,) = play(scenario, SIMPLE, reply("250.", "new"))[1].requests
    window = (len(sent_bytes(whole)) - 400) // BYTES_PER_TOKEN
    run, model = play(scenario, SIMPLE, reply("So.", whole.context_ids[-1]), window=window)
    (fitted,), dropped = model.requests, run.transcripts[0].turns[0].dropped
    assert len(dropped) == 2
    assert fitted.context_ids + dropped[::-1] == whole.context_ids
    assert len(sent_bytes(fitted)) <= window * BYTES_PER_TOKEN
    assert dropped[0] not in sent_bytes(fitted).decode()
    assert any(line.startswith("fit: q1") and ", ".join(dropped) in line for line in run.trace)
    assert run.responses[0].meta["unsent_ids"] == dropped[:1]


def test_a_record_that_a_search_ranks_first_is_not_the_first_to_go():
    scenario = equipped(["search"], records=[each | {"text": f"{each['text']} quokka{each['id']}"} for each in LIMITS])
    weakest = play(scenario, SIMPLE, reply("So.", "new"))[1].requests[0].context_ids[-1]
    script = calls(("search", {"query": f"quokka{weakest}"})), reply("So.", "new")
    second = play(scenario, SIMPLE, *script)[1].requests[1]
    fitted = play(scenario, SIMPLE, *script, window=len(sent_bytes(second)) // BYTES_PER_TOKEN - 5)[1].requests[1]
    assert weakest in fitted.context_ids
    assert len(fitted.context_ids) < len(second.context_ids)


@pytest.mark.parametrize(("pinned", "sent"), [(False, 1), (True, 5)])
def test_a_prompt_fits_the_smallest_provider_that_may_get_it_and_keeps_its_best_record(pinned, sent):
    data = equipped(records=LIMITS).to_dict()
    data["profiles"][0]["pin_provider"] = pinned
    large, little = Scripted(reply("250.", "new")), Scripted(name="b")
    little.config = ProviderConfig(name="b", model="mock", context_window=200, max_tokens=100)
    Orchestrator(Scenario(**data), [large, little]).run(SIMPLE)
    assert len(large.requests[0].context_ids) == sent
