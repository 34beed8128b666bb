"""Tools that hang or crash on a real worker, and how that worker ends."""

import json
import re
import signal

import pytest

from tests.support.cluster import depots, finished_rows, kill, questions
from tests.support.provider_shapes import tool_results
from tests.support.provider_sim import Asks, quote_records
from tests.support.unruly import UNRULY, is_alive, noted
from tests.support.waiting import wait_for


def obey(body):
    """Calls the tool that the question names, and repeats its result."""
    if results := tool_results(body):
        return quote_records(f"[arden] {results[0]}")
    name, how = re.search(r"use (\w+):(\w*)", json.dumps(body)).groups()
    return Asks([(name, {"how": how} if how else {})])


@pytest.fixture
def worker(cluster, sim):
    sim.set("a", script=obey)
    cluster.use_providers(sim.config("a"))
    (cluster.folder / "unruly.py").write_text(UNRULY)
    cluster.add_controller()
    # A test run under `nohup` would pass on its deafness to SIGHUP.
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    worker = cluster.add_worker("--plugin", "unruly.py")
    signal.signal(signal.SIGHUP, inherited)
    cluster.await_members(1)
    return worker


def submit(cluster, *uses):
    scenario = depots(pinned=True, refine_rounds=0)
    scenario.roles[0].tools = ["count", "misbehave", "linger", "calculator"]
    asked = [f"{question[:-1]} use {use}?" for question, use in zip(questions(len(uses)), uses, strict=True)]
    return cluster.submit(asked, scenario, cache=False)


def results(batch):
    return [row.run.transcripts[0].turns[0].tool_results[0] for row in finished_rows(batch)]


def test_tools_that_hang_or_crash_fail_alone_and_sighup_drains_their_worker(cluster, sim, worker):
    before = set(cluster.live_processes())
    results(submit(cluster, "calculator:"))
    assert set(cluster.live_processes()) == before
    assert sorted(each.content for each in results(submit(cluster, "count:", "count:"))) == ["1", "2"]

    uses = ["count:", "misbehave:spin", "count:", "misbehave:freeze", "count:", "misbehave:segfault", "count:"]
    assert [each.failed for each in results(submit(cluster, *uses))] == [use != "count:" for use in uses]
    assert len(sim.calls) == 2 * (3 + len(uses))

    sim.set("a", latency_s=2)
    batch = submit(cluster, "count:")
    wait_for(lambda: sim.in_flight == 1, "a call")
    worker.send_signal(signal.SIGHUP)
    assert worker.wait(60) == 0
    assert (batch.status()["held_usd"], batch.status()["calls"], cluster.client.status()["workers"]) == (0, 1, [])
    wait_for(lambda: set(cluster.live_processes()) == before - {worker.pid}, "the end of every tool process")


def test_a_frozen_tool_and_its_child_die_with_a_killed_worker(cluster, worker):
    submit(cluster, "linger:")
    wait_for(lambda: len(noted(cluster.folder, "child_and_freeze")) == 2, "the tool")
    kill(worker)
    wait_for(lambda: not any(map(is_alive, noted(cluster.folder, "child_and_freeze"))), "their end", 10)
