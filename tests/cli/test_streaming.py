"""`orchestra run --stream`, as a process."""

import io
import json
import threading

import pytest

from orchestra.cli.streaming import ReplyPrinter
from orchestra.plugins.hooks import Chunk
from tests.support.cluster import depots, questions
from tests.support.provider_shapes import tool_results
from tests.support.provider_sim import Asks
from tests.support.waiting import wait_for

TEXT = "Opening words, then the ending."


@pytest.mark.parametrize("model", ["openai/sim", "anthropic/claude-haiku-5-5"])
def test_text_is_printed_before_the_reply_ends(site, sim, model):
    go_on = threading.Event()
    sim.set("a", reply=lambda prompt: TEXT, midway=go_on)
    site.use_providers(sim.config("a", model=model, api_key_env="SIM_KEY"), {"name": "b", "model": "mock"})
    scenario, _ = site.write_inputs([], depots(pinned=True, refine_rounds=0))
    process = site.start("run", scenario, *questions(1), "--stream", env={"SIM_KEY": "key", "PYTHONUNBUFFERED": ""})

    wait_for(lambda: "via a: Opening" in process.log.read_text(), "the first piece")
    assert "ending" not in process.log.read_text()
    go_on.set()
    assert process.wait(60) == 0
    assert process.log.read_text().startswith(f"q1 via a: {TEXT}\nQuestion: ")


def test_tool_calls_are_shown_and_json_output_stays_clean(site, sim):
    sim.set("a", script=lambda body: TEXT if tool_results(body) else Asks([("calculator", {"expression": "1+1"})]))
    site.use_providers(sim.config("a"), sim.config("b"))
    scenario = depots(pinned=True, refine_rounds=0)
    scenario.roles[0].tools = ["calculator"]
    done = site.run("run", site.write_inputs([], scenario)[0], *questions(1), "--stream", "--json")
    assert done.stderr == f'q1 calls calculator({{"expression": "1+1"}})\nq1 via a: {TEXT}\n'
    assert json.loads(done.stdout)["responses"][0]["content"] == TEXT


def test_a_reply_cannot_steer_the_terminal_and_a_failover_starts_a_line():
    out = io.StringIO()
    print_chunk = ReplyPrinter(out).hooks[0]
    for provider, text in (("a", "x\x1b[2J\r"), ("a", "y"), ("b", "z")):
        print_chunk(Chunk("q1", 0, provider, text))
    assert out.getvalue() == "q1 via a: x\ufffd[2Jy\nq1 via b: z"
