"""`orchestra batch`, interrupted and run again."""

import re
import signal

import pytest

from orchestra.cluster.ledger.store import key
from orchestra.local.journal import Entry, Journal
from tests.support.cluster import need, questions, read_jsonl
from tests.support.crashes import billed_usd, repeats
from tests.support.waiting import wait_for

SLOTS = 3


@pytest.mark.parametrize("server", ["redis-server", "fakeredis"])
def test_a_batch_interrupted_twice_pays_for_no_finished_row_and_keeps_its_spend(site, sim, server):
    site.hide_redis_server() if server == "fakeredis" else need(server)
    site.use_providers(sim.config("a"))
    sim.set("a", latency_s=0.2)
    asked = questions(40)
    command = ("batch", *site.write_inputs(asked), "-o", "out.jsonl", "--no-cache", "--concurrency", SLOTS)

    first = site.start(*command)
    wait_for(lambda: len(sim.calls) >= 12, "30%")
    first.send_signal(signal.SIGINT)
    assert first.wait(60) == 130
    before_the_kill = {call.prompt for call in sim.calls}

    second = site.start(*command)
    wait_for(lambda: len(sim.calls) >= 24, "60%")
    sim.set("a", error="hang")
    wait_for(lambda: sum(call.tokens == 0 for call in sim.calls) == SLOTS, "every slot to hang")
    second.kill()
    wait_for(lambda: not site.live_processes(), "the children to end")
    sim.set("a", error=None, latency_s=0)
    paid, answered = billed_usd(sim.calls), len(sim.calls) - SLOTS
    assert repeats(sim.calls) == 0

    if server == "fakeredis":
        # The calls that hung may be billed too, so a cap just above the bill so far covers no other.
        site.run(*command, "--max-cost", f"{paid + 0.004:.6f}", expect=1)
        assert len(sim.calls) == answered + SLOTS
    done = site.run(*command)
    rows = read_jsonl(site.folder / "out.jsonl")

    assert [(row["question"], row["status"]) for row in rows] == [(question, "answered") for question in asked]
    assert sum(call.prompt in before_the_kill for call in sim.calls) == len(before_the_kill)
    # Where nothing persists, a reply whose row was still waiting for a slot is lost as well.
    assert SLOTS <= repeats(sim.calls) <= (SLOTS * 3 if server == "fakeredis" else SLOTS)
    assert float(re.findall(r"\$([\d.]*\d)", done.stderr)[-1]) > billed_usd(sim.calls)
    assert not list(site.folder.glob(".orchestra/journal/*"))
    assert re.search(r"This is a new batch.* spent \$0\.\d*[1-9]", site.run(*command).stderr)


def only_batch(cluster):
    (status,) = cluster.client.status()["batches"]
    return cluster.client.batch(status["id"])


def test_a_batch_is_its_commands_own_under_one_cap_until_it_is_delivered(paid_cluster, sim):
    cluster, out = paid_cluster, paid_cluster.folder / "out.jsonl"
    command = ("batch", *cluster.write_inputs(questions(30)), "-o", out, "--no-cache", "--max-cost")
    twins = [cluster.start(*command, 0.01) for _ in range(2)]
    wait_for(lambda: any("Continuing" in twin.log.read_text() for twin in twins), "one to find the other's batch")
    for twin in twins:
        twin.kill()
    cluster.launch()
    batch = only_batch(cluster)
    assert batch.wait(60)["rows"]["over_budget"]
    assert cluster.redis.ttl(key("batch", batch.id)) == -1
    cluster.run("results", batch.id, "-o", "copy.csv", "--report", "copy.html", expect=1)
    assert "Stopped at the cost cap." in (cluster.folder / "copy.html").read_text("utf-8")
    assert cluster.redis.ttl(key("batch", batch.id)) > 0
    made = len(sim.calls)

    assert "which has finished" in cluster.run(*command, 0.01, expect=1).stderr
    assert (len(read_jsonl(out)), len(sim.calls), only_batch(cluster).id) == (30, made, batch.id)
    assert billed_usd(sim.calls) <= 0.01

    said = cluster.run(*command, 0, expect=1).stderr
    assert f"Batch {batch.id} asked the same, and spent ${billed_usd(sim.calls):.4f}" in said


@pytest.mark.parametrize("ending", ["cancelled", "over_budget"])
def test_a_rerun_answers_what_a_cancel_or_a_lower_cap_left_in_the_same_batch(paid_cluster, sim, ending):
    cluster = paid_cluster
    command = ("batch", *cluster.write_inputs(questions(20)), "-o", "out.jsonl", "--no-cache", "--max-cost")
    first = cluster.start(*command, 0.005)
    wait_for(lambda: cluster.client.status()["batches"], "the batch")
    first.kill()
    if ending == "cancelled":
        only_batch(cluster).cancel()
    cluster.launch()
    assert only_batch(cluster).wait(60)["rows"][ending]

    cluster.run(*command, 1)
    assert (only_batch(cluster).status()["rows"]["answered"], len(sim.calls)) == (20, 20)


def test_the_journal_gives_the_latest_spend_and_skips_a_line_cut_short(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".orchestra").mkdir()
    journal = Journal("abc")
    journal.add(Entry(at=1, spent_usd=5))
    with (tmp_path / ".orchestra/journal/abc.jsonl").open("a") as file:
        file.write('\n{"at": 9, "spent_u')
    journal.add(Entry(at=3, spent_usd=2))
    journal.add(Entry(at=2, spent_usd=7))

    assert Journal("abc").spent_usd == 2
