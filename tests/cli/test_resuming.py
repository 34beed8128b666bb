"""`orchestra batch`, interrupted and run again."""

import re
import signal

import pytest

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
