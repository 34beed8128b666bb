"""Sub-tasks that use tools and plugins, on real workers, against a scripted provider."""

import json
import re

import pytest

from orchestra import Orchestrator, load_scenario
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from tests.support.cluster import depots, finished_rows, kill, questions, read_jsonl
from tests.support.crashes import billed_usd
from tests.support.provider_shapes import tool_results
from tests.support.provider_sim import Asks, quote_records
from tests.support.waiting import wait_for

QUESTION = "What is the freight for 14 pallets to Marrowgate?"
ANSWER = "The freight to Marrowgate is 518 crowns."
PROVIDERS = ("provider-a", "provider-b")

# Logs each tool that runs. While the file `hold` exists, it stops the worker between the second turn and the third.
WITNESS = """
import time
from pathlib import Path

from orchestra.plugins.hooks import hook

@hook("after_tool_call")
def log_tool(use):
    with open("tools.log", "a") as log:
        print(use.name, file=log)

@hook("before_model_call")
def hold(call):
    while call.context.turn == 2 and Path("hold").exists():
        Path("holding").touch()
        time.sleep(0.02)
"""
LISTENER = """
from orchestra.plugins.hooks import hook

@hook("chunk")
def listen(chunk):
    with open("heard.log", "a") as log:
        log.write(chunk.text)
"""
STOCK = '''
from orchestra.plugins.tools import tool

@tool
def damaged(depot: str) -> int:
    """How many crates of a depot are damaged."""
    return 11 * len(depot)
'''


def quoter(body):
    """A model that knows nothing but what it is sent."""
    results = tool_results(body)
    if not results:
        band = re.search(r"Marrowgate is priced in the (\w+ band)", json.dumps(body))[1]
        return Asks([("search", {"query": f"{band} crowns"})])
    record, rate = re.search(r"\[(\w+)\] The Heron band is (\d+)", results[0]).groups()
    if len(results) == 1:
        finding = f"Heron is {rate} crowns a unit ({record})"
        return Asks([("note_finding", {"text": finding}), ("calculator", {"expression": f"14 * {rate}"})])
    text = f"The freight to Marrowgate is {results[-1]} crowns."
    return {"answer": text, "claims": [{"text": text, "confidence": 0.9, "sources": ["marrowgate", record]}]}


def stock_taker(body):
    if not (results := tool_results(body)):
        return Asks([("damaged", {"depot": "Arden"})])
    return quote_records(f"[arden] The Arden depot stores 300 crates, {results[0]} of them damaged.")


@pytest.fixture
def freight(cluster, sim):
    for name in PROVIDERS:
        sim.set(name, script=quoter)
    cluster.use_providers(*map(sim.config, PROVIDERS))
    (cluster.folder / "witness.py").write_text(WITNESS)
    return cluster


@pytest.fixture
def stock_inputs(sim, tmp_path):
    """A scenario whose role names the tool of stock.py."""
    sim.set("a", script=stock_taker)
    (tmp_path / "stock.py").write_text(STOCK)
    scenario = depots(pinned=True)
    scenario.roles[0].tools = ["damaged"]
    return questions(1), scenario


def launch(cluster, *worker_args):
    cluster.add_controller()
    worker = cluster.add_worker(*worker_args)
    cluster.await_members(1)
    return worker


def test_a_search_and_a_sum_survive_a_worker_killed_between_turns(freight, sim):
    folder = freight.folder
    (folder / "hold").touch()
    worker = launch(freight, "--plugin", "witness.py")
    batch = freight.submit([{"question": QUESTION, "expected": "518"}], "freight_desk", cache=False, max_cost=1)
    wait_for((folder / "holding").exists, "the end of the second turn")
    kill(worker)
    assert len(sim.calls) == 2
    (folder / "hold").unlink()
    freight.add_worker("--plugin", "witness.py")

    (row,) = finished_rows(batch)
    assert (row.status, row.answer, row.review, row.correct) == ("answered", ANSWER, [], True)
    assert "band_heron" in row.sources
    assert [(call.turn, call.outcome) for call in row.run.calls] == [(0, "used"), (1, "used"), (2, "used")]
    assert row.cost_usd == pytest.approx(billed_usd(sim.calls))
    assert sorted((folder / "tools.log").read_text().split()) == ["calculator", "note_finding", "search"]

    prompts = [call.prompt for call in sim.calls]
    assert ["[band_heron]" in prompt for prompt in prompts] == [False, True, True]
    assert ["Example:" in prompt for prompt in prompts] == [True, False, False]
    assert ["Findings so far" in prompt for prompt in prompts] == [False, False, True]
    assert all(prompt.endswith("do every sum with the calculator.") for prompt in prompts)

    received = [(call.body["messages"], call.body["tools"]) for call in sim.calls]
    shown = json.loads(freight.run("context", "--batch", batch.id, "--row", row.id, "--json").stdout)
    assert [(call["messages"], call["tools"]) for call in shown] == received
    assert [(call["turn"], call["as_sent"]) for call in shown] == [(0, True), (1, True), (2, True)]

    freight.run("episodes", batch.id, "-o", "e.jsonl")
    (episode,) = read_jsonl(folder / "e.jsonl")
    steps, model = episode["steps"], "provider-a"
    assert [step["tool"] for step in steps] == [model, "search", model, "note_finding", "calculator", model]
    assert ("band_heron" in steps[1]["metadata"]["record_ids"], steps[4]["observation"]) == (True, "518")
    asked = [step["metadata"] for step in steps if step["tool"] == model]
    assert [(call["messages"], call["tools"]) for call in asked] == received
    assert (episode["final_answer"], episode["correct"], episode["total_cost_usd"]) == (ANSWER, True, row.cost_usd)

    providers = [build_provider(ProviderConfig(**sim.config(name))) for name in PROVIDERS]
    alone = Orchestrator(load_scenario("freight_desk"), providers).run(QUESTION).synthesis
    assert (alone.answer, alone.claims) == (row.answer, row.run.synthesis.claims)
    assert [(call.body["messages"], call.body["tools"]) for call in sim.calls[3:]] == received


def test_each_turn_passes_the_cap_and_the_cache(freight, sim):
    freight.use_providers(*(sim.config(name, input_usd_per_mtok=0, max_tokens=100) for name in PROVIDERS))
    launch(freight)
    # Enough for one call's longest reply, and so for a second only if the first was free.
    (row,) = freight.answer([QUESTION], "freight_desk", cache=False, max_cost=101 * 4e-6)
    assert (row.status, len(sim.calls)) == ("over_budget", 1)
    assert row.cost_usd == pytest.approx(sim.calls[0].output_tokens * 4e-6)

    (paid,), (again,) = (freight.answer([QUESTION], "freight_desk") for _ in range(2))
    assert (paid.answer, again.answer, again.cost_usd, len(sim.calls)) == (ANSWER, ANSWER, 0, 1 + 3)
    assert [call.outcome for call in again.run.calls] == ["cached"] * 3


def test_a_chunk_hook_makes_a_worker_stream(freight, sim):
    (freight.folder / "listener.py").write_text(LISTENER)
    launch(freight, "--plugin", "listener.py")
    (row,) = freight.answer([QUESTION], "freight_desk")
    assert row.answer == json.loads((freight.folder / "heard.log").read_text())["answer"] == ANSWER
    assert row.cost_usd == pytest.approx(billed_usd(sim.calls))


def test_a_private_batch_gives_its_workers_the_plugin(site, sim, stock_inputs):
    site.use_providers(sim.config("a"), sim.config("b"))
    site.run("batch", *site.write_inputs(*stock_inputs), "-o", "out.jsonl", "--plugin", "stock.py")
    (row,) = read_jsonl(site.folder / "out.jsonl")
    assert (row["status"], row["review"], "55 of them damaged" in row["answer"]) == ("answered", [], True)


def test_submit_refuses_what_a_live_worker_has_not_loaded(paid_cluster, sim, stock_inputs):
    cluster = paid_cluster
    (cluster.folder / "witness.py").write_text(WITNESS)
    launch(cluster, "--plugin", "stock.py")
    inputs = cluster.write_inputs(*stock_inputs)
    assert "plugin witness" in cluster.run("submit", *inputs, "--plugin", "witness.py", expect=2).stderr
    assert sim.calls == []
    assert "55 of them damaged" in cluster.answer(*stock_inputs)[0].answer

    cluster.add_worker()
    cluster.await_members(2)
    assert "tool damaged" in cluster.run("submit", *inputs, "--plugin", "stock.py", expect=2).stderr
    assert len(sim.calls) == 2


def test_a_worker_without_a_required_plugin_sends_nothing(paid_cluster, sim):
    cluster = paid_cluster
    (cluster.folder / "witness.py").write_text(WITNESS)
    batch_id = cluster.run("submit", *cluster.write_inputs(questions(1)), "--plugin", "witness.py").stdout.strip()
    launch(cluster)
    (row,) = finished_rows(cluster.client.batch(batch_id))
    assert (row.status, row.cost_usd, sim.calls) == ("failed", 0, [])
    assert "plugin witness" in " ".join(row.review)
