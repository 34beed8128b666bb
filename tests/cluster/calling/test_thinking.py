"""Models that think, seen from the providers' side of two workers."""

from contextlib import closing

import pytest

from orchestra import ClusterError
from orchestra.cluster.client.estimate import Estimate
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.plugins.loading import Plugins
from orchestra.providers.config import ProviderConfig
from orchestra.schemas.questions import Question
from tests.support.cluster import Site, depots, finished_rows, kill, questions, read_jsonl
from tests.support.provider_fleet import launch_fleet
from tests.support.waiting import wait_for

SPECIAL = {
    "listed": {"model": "openai/gpt-6-luna"},
    "paced": {"model": "openai/gpt-6-luna", "tpm": 4_800_000},
    "fixed": {"max_tokens": 600},
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    plain = ("crowd", "slow", "ordinary", "mixed", "cap", "endless")
    with launch_fleet(tmp_path_factory.mktemp("fleet"), plain, SPECIAL, slots=32) as launched:
        yield launched


def answered(batch):
    return {row.status for row in finished_rows(batch)} == {"answered"}


def wasted(calls):
    return sum(call.output_tokens == call.room for call in calls)


@pytest.mark.parametrize(("name", "thinks", "latency_s"), [("crowd", 20_000, 0.1), ("slow", 20_000, 1.5)])
def test_many_slots_waste_few_calls_on_an_unknown_model_and_the_cluster_remembers(fleet, name, thinks, latency_s):
    fleet.set([name], thinks=thinks, latency_s=latency_s)
    rows = finished_rows(fleet.submit([name], questions(64)))
    first = fleet.calls(name)
    assert {row.status for row in rows} == {"answered"}
    assert 0 < wasted(first) == len(first) - 64 <= 12
    assert sum(row.cost_usd for row in rows) == pytest.approx(fleet.bill(name))
    assert sum(call.outcome == "discarded" for row in rows for call in row.run.calls) == wasted(first)
    assert not any(row.run.throttle_events for row in rows)
    health = fleet.health(name)
    assert (health["errors"], health["cooldowns"]) == (0, 0)

    assert answered(fleet.submit([name], questions(4, start=64)))
    assert [call.room for call in fleet.calls(name)[len(first) :]] == [health["max_tokens"]] * 4
    provider = ProviderSpec.of(ProviderConfig(**fleet.entries[name]))
    estimate = Estimate(depots(), (provider,), fleet.cluster.store)
    estimate.rehearse([Question(id="1", question=questions(1, start=99)[0])], Plugins())
    assert estimate.output_tokens[provider] == health["max_tokens"]


def test_an_ordinary_model_fills_every_slot_before_its_first_reply_and_keeps_its_small_room(fleet):
    """No reply is sent until all the slots are in flight."""
    fleet.sim.peak_in_flight = 0
    fleet.set(["ordinary"], gather=48)
    assert answered(fleet.submit(["ordinary"], questions(100)))
    assert len(fleet.calls("ordinary")) == 100
    assert fleet.calls("ordinary")[-1].room == fleet.health("ordinary")["max_tokens"] == 600


def test_a_listed_model_has_room_from_its_first_call(fleet):
    fleet.set(["listed"], thinks=3000)
    assert answered(fleet.submit(["listed"], questions(20)))
    assert [call.room for call in fleet.calls("listed")] == [8000] * 20


def test_tokens_are_paced_by_the_room(fleet):
    assert answered(fleet.submit(["paced"], questions(12), cache=False))
    calls = fleet.calls("paced")
    assert calls[-1].start - calls[0].start > 0.6  # eleven gaps of 0.1 s, less any delay of the first call


def test_a_model_may_think_long_on_some_questions_only(fleet):
    fleet.set(["mixed"], thinks=lambda prompt: 20_000 if "7x)" in prompt else 500)
    assert answered(fleet.submit(["mixed"], questions(100)))
    assert wasted(fleet.calls("mixed")) <= 14


def test_a_cap_smaller_than_the_room_is_kept_and_well_used(fleet):
    fleet.set(["cap"], thinks=9000)  # a reply costs $0.037, and its room of 64,000 would hold $0.256
    batch = fleet.submit(["cap"], questions(40), max_cost=0.7)
    rows = finished_rows(batch)
    assert {row.status for row in rows} == {"answered", "over_budget"}
    assert 0.65 < fleet.bill("cap") <= 0.7
    assert (sum(row.cost_usd for row in rows), batch.status()["held_usd"]) == (pytest.approx(fleet.bill("cap")), 0)


@pytest.mark.parametrize(("name", "said"), [("fixed", r"max_tokens \(600\)"), ("endless", "all of 64000 tokens")])
def test_a_batch_whose_first_replies_are_all_empty_stops_and_says_why(fleet, name, said):
    fleet.set([name], thinks=10**6)
    batch = fleet.submit([name], questions(300))
    with pytest.raises(ClusterError, match=f"first replies were all empty.*{said}"):
        batch.wait(60)
    assert len(fleet.calls(name)) <= 8 + 64
    assert max(call.room for call in fleet.calls(name)) == (600 if name == "fixed" else 64_000)
    fleet.set([name], thinks=0)
    batch.resume()
    assert answered(batch)


def test_the_same_command_goes_on_once_max_tokens_is_removed(tmp_path, sim):
    sim.set("a", thinks=3000)
    with closing(Site(tmp_path)) as site:
        command = "batch", *site.write_inputs(questions(40)), "-o", "out.jsonl", "--concurrency", 2
        site.use_providers(sim.config("a", max_tokens=600))
        assert "Remove max_tokens" in site.run(*command, expect=2).stderr
        assert len(sim.calls) <= 10
        site.use_providers(sim.config("a"))
        site.run(*command)
    assert [row["status"] for row in read_jsonl(tmp_path / "out.jsonl")] == ["answered"] * 40


def test_a_reply_spent_on_thinking_is_not_paid_again_after_a_crash(paid_cluster, sim):
    def thinks(_):
        sim.set("a", error="hang")
        return 3000

    sim.set("a", thinks=thinks)
    paid_cluster.launch()
    batch = paid_cluster.submit(questions(1), depots(pinned=True))
    wait_for(lambda: len(sim.calls) == 2, "the call with more room")
    kill(paid_cluster.workers[0])
    sim.set("a", thinks=3000, error=None)
    paid_cluster.add_worker()
    (row,) = finished_rows(batch)
    assert [call.room for call in sim.calls] == [600, 8000, 8000]
    assert [call.outcome for call in row.run.calls] == ["discarded", "lost", "used"]
    assert row.run.calls[1].cost_usd > 4 * 8000 / 1e6


def test_a_max_tokens_that_the_workers_lack_is_warned_of(cluster, sim, caplog):
    cluster.use_providers(sim.config("a"))
    cluster.launch()
    cluster.use_providers(sim.config("a", max_tokens=333))
    cluster.submit(questions(1))
    assert "max_tokens of a differs from a worker's" in caplog.text
