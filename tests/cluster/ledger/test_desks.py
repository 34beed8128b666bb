"""Deferred calls in the ledger, with a clerk and a simulated provider, but no Celery."""

import json
from contextlib import closing

import pytest

from orchestra import InputError, Plan, SubTask
from orchestra.answering.progress import Progress, Step
from orchestra.cluster.calling.gate import Gate
from orchestra.cluster.client.batch import control
from orchestra.cluster.deferring import clerk
from orchestra.cluster.ledger.desks import Desk, DeskLost, Parcel, claim_desks
from orchestra.cluster.ledger.spec import NANO
from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.ledger.view import ClusterView, Member
from orchestra.providers.batches.factory import build_batch_api
from orchestra.providers.config import ProviderConfig
from orchestra.providers.room import PLAIN_ROOM, THINKING_ROOM
from orchestra.schemas.calls import CompletionRequest
from tests.support.cluster import Cluster, depots, questions
from tests.support.waiting import wait_for

TASK = SubTask(id="a", question="?", role="clerk")
PROGRESS = Progress(question="?", plan=Plan(query="?"), steps=[Step(subtask=TASK, profile="first")])
DAY_MS = 86_400_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("desks"))) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    for name in ("FIRST_PAUSE_S", "QUIET_S", "QUIET_WITH_MORE_TO_COME_S"):
        monkeypatch.setattr(clerk, name, 0)


@pytest.fixture
def bench(server, sim):
    server.redis.flushall()
    return Bench(server, sim)


class Bench:
    """One batch, with the moves of a controller, a worker and a clerk."""

    def __init__(self, cluster, sim):
        self.client, self.store, self.redis, self.sim = cluster.client, cluster.store, cluster.redis, sim
        self.ledger = Ledger(self.store, "holder", 600)

    def submit(self, count, max_tokens=100, **options):
        config = ProviderConfig(**self.sim.config("a", batch_api=True, max_tokens=max_tokens))
        self.batch = self.client.submit(depots(), questions(count), providers=[config], batch_api=True, **options)
        (self.provider,) = self.view.spec.providers
        self.api = build_batch_api(config)
        self.ledger.heartbeat(Member("holder", "worker"))

    @property
    def view(self):
        return ClusterView.read(self.store, [self.batch.id]).batches[self.batch.id]

    def take(self, count=100, new="last"):
        return self.ledger.take(self.view, [""], new, count)

    def defer(self, count=100, prompt=None, steps=("0.a",)):
        """The gate's verdict on each step of the next questions."""
        verdicts = []
        for own in self.take(count):
            (epoch,) = self.ledger.send([(own, PROGRESS, [[(step, "queue")] for step in steps])])
            for step in steps:
                messages = [{"role": "user", "content": prompt or f"What is in {own.ref} and {step}?"}]
                request = CompletionRequest(subtask=TASK, messages=messages)
                gate = Gate(self.store, self.ledger.claim(own.ref, step, epoch), request, [self.provider])
                verdicts.append(gate.defer([self.provider]).kind)
        return verdicts

    def clerk(self):
        (desk,) = claim_desks(self.store, "holder", [self.provider.key], 0)
        return clerk.Clerk(desk, self.api, lease_s=0)

    def send(self):
        self.sim.batches.set("a", ends_after_s=None)
        self.clerk().work()

    def collect(self):
        """Work until the desk is empty."""
        at_desk = self.clerk()
        with pytest.raises(DeskLost):
            wait_for(at_desk.work, "the desk to empty")
        assert (self.view.count("held"), self.view.count("deferred")) == (0, 0)
        assert not self.redis.keys(key("desk*"))

    def replies(self):
        return [lease for lease in self.take(new="none") if lease.reply("0.a", 0)]

    def assert_billed_half(self, calls):
        paid = [call for call in self.sim.calls if call.status == 200]
        assert len(paid) == calls
        bill = sum(call.input_tokens + 4 * call.output_tokens for call in paid) / 1e6
        assert self.view.count("spent") / NANO == pytest.approx(bill / 2)


def test_a_waiting_call_has_only_its_hold_and_the_sweep_leaves_it(bench):
    bench.submit(3)
    assert bench.defer() == ["deferred"] * 3
    assert not bench.redis.exists(key("leases"), key("holds"), key("queue", "queue", "load"))
    assert bench.ledger.sweep([]) == 0
    assert (bench.view.lanes, bench.view.deferred[0].unsent) == ([], 3)
    assert bench.view.count("held") > 0
    bench.collect()
    assert len(bench.replies()) == 3
    bench.assert_billed_half(3)
    health = ClusterView.read(bench.store).health(bench.provider)
    assert (health.count("calls"), health.live_calls) == (3, 0)
    assert not bench.redis.exists(key("provider", bench.provider.key, "samples"))


def test_steps_with_one_prompt_wait_for_one_call(bench):
    bench.submit(4)
    assert bench.defer(3, "The same?") == ["deferred"] * 3
    bench.collect()
    logs = [lease.calls(bench.view.spec) for lease in bench.replies()]
    assert sorted(call.outcome for (call,) in logs) == ["cached", "cached", "used"]
    assert bench.defer(1, "The same?") == ["cached"]
    bench.assert_billed_half(1)


def test_steps_that_shared_a_failed_call_then_ask_together(bench):
    bench.submit(3)
    bench.defer(prompt="The same?")
    Desk(bench.store, bench.batch.id, bench.provider.key).withdraw_unsent()
    bench.defer(prompt="The same?")
    assert bench.view.deferred[0].unsent >= 2
    bench.collect()
    assert len(bench.replies()) == 3


def test_a_question_is_not_taken_while_one_of_its_calls_waits(bench):
    bench.submit(1)
    bench.defer(steps=("0.a", "0.b"))
    bench.api.limits = bench.api.limits._replace(requests=1)
    bench.send()
    bench.batch.cancel()
    assert Desk(bench.store, bench.batch.id, bench.provider.key).withdraw_unsent() == 1
    bench.redis.sadd(key("batch", bench.batch.id, "lanes"), "")
    bench.redis.zadd(key("batch", bench.batch.id, "lane", ""), {"0": 0})  # as the sweep would for a lost step
    assert bench.take() == []
    bench.sim.batches.release("a")
    bench.collect()
    assert len(bench.replies()) == 1


def test_questions_beyond_the_cap_wait_for_results_or_a_higher_cap(bench):
    bench.submit(6, max_cost=0.0006)
    assert bench.defer(3) == ["deferred", "deferred", "unfunded"]
    assert (bench.take(), bench.view.count("unfunded")) == ([], 1)
    control(bench.store, bench.batch.id, "resume", {"cap": str(round(0.0009 * NANO))})
    assert bench.defer(2) == ["deferred", "unfunded"]
    bench.collect()
    assert len(bench.take()) == 6


def test_an_unknown_model_gets_room_to_think_until_its_replies_show_none(bench):
    bench.submit(2, max_tokens=None)
    bench.defer(1)
    bench.collect()
    bench.replies()
    bench.defer(1)
    bench.collect()
    assert [call.room for call in bench.sim.calls] == [THINKING_ROOM, PLAIN_ROOM]


@pytest.mark.parametrize("is_intended", [False, True])
def test_a_parcel_that_was_never_created_goes_again(bench, is_intended):
    bench.submit(2)
    bench.defer()
    (desk,) = claim_desks(bench.store, "holder", [bench.provider.key], 0)
    desk.pack("f" * 16, desk.unsent())
    if is_intended:
        desk.intend(Parcel("f" * 16, 2, 20))
    bench.collect()
    bench.assert_billed_half(2)


def test_a_desk_passes_only_from_a_dead_worker_who_can_then_send_nothing(bench):
    bench.submit(1)
    bench.defer()
    first = bench.clerk()
    assert claim_desks(bench.store, "other", [bench.provider.key], 0) == []
    bench.redis.zrem(key("member_expiry"), "holder")
    assert claim_desks(bench.store, "other", [bench.provider.key], DAY_MS) == []
    assert claim_desks(bench.store, "other", ["another provider"], 0) == []
    assert len(claim_desks(bench.store, "other", [bench.provider.key], 0)) == 1
    with pytest.raises(DeskLost):
        first.work()
    assert bench.sim.batches.requests == []


def test_a_paused_batch_sends_nothing_but_takes_its_results(bench):
    bench.submit(2)
    bench.defer(1)
    bench.send()
    bench.defer(1)
    bench.batch.pause()
    bench.sim.batches.release("a")
    bench.clerk().work()
    assert len(bench.sim.batches.of("a")) == 1
    assert bench.view.deferred[0][1:3] == (1, 0)
    bench.assert_billed_half(1)


def test_a_deleted_batch_leaves_only_what_cancels_it_at_the_provider(bench):
    bench.submit(3)
    bench.defer(2)
    bench.send()
    bench.defer(1)
    bench.batch.delete()
    desk = key("desk", bench.batch.id, bench.provider.key)
    assert {name.decode() for name in bench.redis.keys(f"*{bench.batch.id}*")} == {desk, f"{desk}:parcels"}
    with pytest.raises(DeskLost):
        wait_for(bench.clerk().work, "the desk to empty")
    assert [batch.state for batch in bench.sim.batches.of("a")] == ["cancelled"]
    assert bench.sim.batches.left("a") == bench.redis.keys(f"*{bench.batch.id}*") == []


def test_the_holds_of_a_batch_that_the_provider_has_lost_are_booked(bench):
    bench.submit(2)
    bench.defer()
    bench.send()
    held = bench.view.count("held")
    bench.sim.batches.batches.clear()
    bench.collect()
    assert bench.view.count("spent") == held
    assert {call.outcome for lease in bench.take() for call in lease.calls(bench.view.spec)} == {"lost"}


def test_a_cancel_ends_though_the_provider_stays_away(bench):
    bench.submit(1, patience_s=0.01)
    bench.defer()
    bench.send()
    held = bench.view.count("held")
    bench.sim.batches.fault("a", "retrieve", "internal", times=10_000)
    bench.batch.cancel()
    bench.collect()
    assert bench.view.count("spent") == held


def test_patience_leaves_out_the_wait_and_a_day_with_everything_off(bench):
    def down_for():
        view = ClusterView.read(bench.store)
        return view.down_for(view.batches[bench.batch.id], [bench.provider])

    bench.submit(1)
    yesterday = int(bench.view.number("started_at")) - DAY_MS
    bench.redis.hset(key("batch", bench.batch.id), "started_at", yesterday)
    assert down_for() >= DAY_MS
    bench.redis.hset(key("sweep"), "at", yesterday)
    assert down_for() == 0
    bench.redis.delete(key("sweep"))
    bench.defer()
    bench.send()
    assert down_for() == 0
    bench.sim.batches.release("a")
    bench.collect()
    assert down_for() < DAY_MS / 2


def test_only_a_deferred_batch_stores_the_field_that_older_workers_refuse(server):
    batch = server.submit(questions(1))
    assert "batch_api" not in json.loads(server.redis.hget(key("batch", batch.id), "spec"))


@pytest.mark.parametrize(
    ("has_one", "options", "said"),
    [
        (False, {"batch_api": True}, "no batch API is known for a "),
        (True, {"deadline_s": 5}, "needs --batch-api"),
        (True, {"batch_api": True, "deadline_s": float("nan")}, "must be a positive"),
    ],
)
def test_what_cannot_be_deferred_is_refused_before_anything_is_stored(bench, has_one, options, said):
    providers = [ProviderConfig(**bench.sim.config("a", batch_api=has_one))]
    with pytest.raises(InputError, match=said):
        bench.client.submit(depots(), questions(1), providers=providers, **options)
    assert bench.redis.keys() == []
