"""Real processes, killed and starved while a provider counts their calls."""

import random
import time
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import pytest

from orchestra.cluster.calling.caller import GatedCaller, HeldProviders
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.catalogue import Catalogue
from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE
from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import OWN_STEP, Ledger, step_name
from orchestra.cluster.transport.app import make_app
from orchestra.cluster.transport.canvas import ANSWER_TASK, SYNTHESISE_TASK
from orchestra.cluster.transport.celery_fixes import PromptReconnection
from orchestra.providers.config import ProviderConfig
from tests.support.cluster import LEASE_S, finished_rows, kill, questions
from tests.support.crashes import billed_usd, repeats
from tests.support.provider_sim import quote_records
from tests.support.waiting import wait_for


@pytest.fixture
def cluster(cluster, sim):
    cluster.use_providers(sim.config("a"))
    return cluster


def assert_whole(cluster, sim, batch, asked):
    """One answered row each, every call booked, and nothing left held."""
    rows = finished_rows(batch)
    status = batch.status()
    assert [(row.question, row.status) for row in rows] == [(question, "answered") for question in asked]
    assert (status["done"], status["held_usd"]) == (len(asked), 0)
    assert status["cost_usd"] == pytest.approx(sum(row.cost_usd for row in rows))
    assert status["cost_usd"] >= billed_usd(sim.calls) - 1e-9
    for pattern in ("holds", "leases", "suspects", "question:*", "asking:*", "*:flying", "*:load", "*:waiting"):
        assert cluster.redis.keys(key(pattern)) == []
    return rows


def lost_calls(rows):
    return sum(call.outcome == "lost" for row in rows for call in row.run.calls)


def await_calls(sim, more):
    wanted = len(sim.calls) + more
    wait_for(lambda: len(sim.calls) >= wanted, f"{more} more calls")


def restart_redis(cluster):
    kill(cluster.server)
    cluster.start_redis()


def test_a_killed_worker_controller_and_redis_repeat_only_calls_in_flight(cluster, sim):
    del cluster.env["ORCHESTRA_LEASE_S"]
    cluster.launch(workers=2, slots=4)
    sim.set("a", error="hang")
    asked = questions(120)
    batch = cluster.submit(asked, cache=False, max_cost=5)
    wait_for(lambda: sim.in_flight == 8, "full slots")
    sim.set("a", error=None, latency_s=0.2)

    for process in (*cluster.workers, cluster.controller):
        kill(process)
    leases = cluster.redis.zrange(key("leases"), 0, -1, withscores=True)
    # With the 5 s that a sweep may be put off, work resumes within 15 s.
    assert max(lapse for _, lapse in leases) / 1000 < time.time() + 10
    cluster.add_controller()
    cluster.add_worker()
    await_calls(sim, 30)
    restart_redis(cluster)
    time.sleep(1)
    restart_redis(cluster)

    rows = assert_whole(cluster, sim, batch, asked)
    assert 8 <= repeats(sim.calls) <= lost_calls(rows) <= 16


def test_a_worker_tries_redis_every_second_however_long_it_is_down(cluster, monkeypatch):
    slept = []

    def sleep(seconds):
        slept.append(seconds)
        if len(slept) == 100:
            raise KeyboardInterrupt

    app, consumer = make_app(cluster.url), SimpleNamespace()
    PromptReconnection(consumer)
    kill(cluster.server)
    monkeypatch.setattr("kombu.utils.functional.sleep", sleep)
    link = app.connection_for_read()
    attempts, connect = [], link._connection_factory
    link._connection_factory = lambda: attempts.append(sum(slept)) or connect()
    with pytest.raises(KeyboardInterrupt):
        consumer.ensure_connected(link)
    assert max(later - earlier for earlier, later in pairwise(attempts)) == 1


def test_two_controllers_send_each_question_once_and_one_can_die(cluster, sim):
    sim.set("a", latency_s=0.05)
    cluster.launch()
    cluster.add_controller()
    cluster.await_members(workers=1, controllers=2)
    asked = questions(150)
    batch = cluster.submit(asked, cache=False)
    await_calls(sim, 90)
    kill(cluster.controller)

    assert_whole(cluster, sim, batch, asked)
    assert len(sim.calls) == len(asked)


def test_sigterm_drains_a_worker_whose_slots_are_full_of_calls_longer_than_the_lease(cluster, sim):
    cluster.launch(slots=4)
    sim.set("a", latency_s=LEASE_S * 1.75)
    asked = questions(40)
    batch = cluster.submit(asked, cache=False)
    wait_for(lambda: sim.in_flight == 4, "full slots")
    sim.set("a", latency_s=0.3)
    cluster.workers[0].terminate()
    second = cluster.add_worker(slots=32)
    assert cluster.workers[0].wait(60) == 0
    rows = assert_whole(cluster, sim, batch, asked)
    assert (len(sim.calls), lost_calls(rows)) == (len(asked), 0)

    sim.set("a", latency_s=2)
    batch = cluster.submit(questions(3, start=40), cache=False)
    await_calls(sim, 3)
    second.terminate()
    assert second.wait(60) == 0
    assert (batch.status()["held_usd"], batch.status()["calls"]) == (0, 3)
    assert cluster.client.status()["workers"] == []


def test_steps_that_wait_for_a_slot_make_no_call_and_a_draining_worker_hands_them_back(cluster, sim):
    cluster.launch(slots=16)
    sim.set("a", gather=17)
    asked = questions(30)
    batch = cluster.submit(asked)

    def claimed():
        return sum(cluster.redis.hexists(name, "token:0.q1") for name in cluster.redis.keys(key("question", "*")))

    wait_for(lambda: sim.in_flight == 16 and claimed() == 18, "full slots, and two steps in hand")
    cluster.workers[0].terminate()
    wait_for(lambda: not cluster.client.status()["workers"], "the worker to start draining")
    sim.peak_in_flight = 17  # lets the replies go
    assert cluster.workers[0].wait(60) == 0
    assert len(sim.calls) == 16

    cluster.add_worker()
    rows = assert_whole(cluster, sim, batch, asked)
    assert (len(sim.calls), lost_calls(rows)) == (len(asked), 0)


def test_a_question_that_keeps_killing_its_worker_fails_alone(cluster, sim):
    def deadly(prompt):
        if "(order 2x)" in prompt:
            cluster.workers[-1].kill()
        return quote_records(prompt)

    def finished():
        if cluster.workers[-1].poll() is not None:
            cluster.workers.append(cluster.add_worker())
        return batch.status()["state"] == "finished"

    sim.set("a", latency_s=0.3, reply=deadly)
    cluster.launch()
    batch = cluster.submit(questions(10), cache=False)
    wait_for(finished, "the batch", 180)
    rows = list(batch.rows())

    assert [row.status for row in rows] == ["answered"] * 2 + ["failed"] + ["answered"] * 7
    assert "kept killing its worker" in rows[2].review[0]
    assert rows[2].calls == len(cluster.workers) - 1 == 4
    assert batch.status()["held_usd"] == 0


def test_a_lost_message_and_a_step_that_its_chord_never_counted_are_recovered(cluster, sim):
    asked = questions(2)
    batch = cluster.submit(asked, cache=False)
    _, state = read_batch(cluster.store, batch.id)
    job, ledger = Catalogue(cluster.store).job(batch.id), Ledger(cluster.store, "cut-off", lease_s=1)
    # Both steps are queued in the ledger, and no message tells of either.
    for lease in ledger.take(state, [], "last", 2):
        progress = job.pipeline.plan(lease.question)
        step = step_name(progress, progress.steps[0])
        (epoch,) = ledger.send([(lease, progress, [[(step, job.spec.providers[0].queue)]])])
    # The second is saved by a worker that is cut off before it runs the callback.
    providers = HeldProviders([ProviderConfig(**sim.config("a"))])
    lease = ledger.claim(lease.ref, step, epoch)
    caller = GatedCaller(cluster.store, providers, job, lease)
    assert ledger.complete(lease, job.pipeline.answer(progress, progress.steps[0], {}, caller)).callback
    cluster.launch()

    assert_whole(cluster, sim, batch, asked)
    assert len(sim.calls) == 2


def test_a_full_redis_pauses_the_work_until_it_has_room(cluster, sim):
    sim.set("a", latency_s=0.2)
    cluster.launch()
    asked = questions(80)
    batch = cluster.submit(asked, cache=False, max_cost=5)
    await_calls(sim, 20)
    cluster.redis.config_set("maxmemory", 1)
    wait_for(lambda: not cluster.redis.exists(key("holds"), key("leases"), key("queues")), "the work to stop")
    cluster.workers.append(cluster.add_worker())
    refused = cluster.redis.info("commandstats")["cmdstat_set"]["rejected_calls"]
    wait_for(lambda: cluster.redis.info("commandstats")["cmdstat_set"]["rejected_calls"] > refused + 6, "more tries")

    assert batch.status()["done"] < len(asked)
    assert "Redis is full" in cluster.store.warnings()[0]
    assert [process.poll() for process in (cluster.controller, *cluster.workers)] == [None] * 3
    cluster.redis.config_set("maxmemory", 0)
    cluster.await_members(workers=2)
    assert_whole(cluster, sim, batch, asked)
    assert len(sim.calls) == len(asked)
    assert "Traceback" not in cluster.workers[1].log.read_text()


def deliver_again(cluster, app):
    """A second message for each step that is queued or running, and a callback that is too early."""
    for queue in map(bytes.decode, cluster.redis.smembers(key("queues"))):
        for member in cluster.redis.smembers(key("queue", queue, "load")):
            ref, _, step = member.decode().rpartition(":")
            epoch = int(cluster.redis.hget(key("question", ref), "epoch") or 0)
            if step != OWN_STEP:
                app.send_task(ANSWER_TASK, (ref, step, epoch), queue=queue)
            app.send_task(SYNTHESISE_TASK, (ref, OWN_STEP, epoch), queue=SYNTHESIS_QUEUE)


def test_chaos(cluster, sim):
    chance = random.Random(3)
    sim.set("a", latency_s=0.15, sigma=0.5)
    cluster.launch(workers=2, slots=4)
    chained = [f"{question} Then say how many crates Holm stores." for question in questions(40, start=100)]
    asked = chance.sample(questions(100) + chained, 140)
    batch = cluster.submit(asked, cache=False, max_cost=5)
    faults = chance.sample(["worker", "worker", "controller", "redis", "redis"] + ["duplicates"] * 5, 10)
    for fault in faults:
        await_calls(sim, chance.randint(4, 12))
        if fault == "worker":
            kill(cluster.workers.pop(chance.randrange(2)))
            cluster.workers.append(cluster.add_worker(slots=4))
        elif fault == "controller":
            kill(cluster.controller)
            cluster.add_controller()
        elif fault == "redis":
            restart_redis(cluster)
        else:
            with make_app(cluster.url) as app:
                deliver_again(cluster, app)

    rows = assert_whole(cluster, sim, batch, asked)
    used = Counter((row.id, call.round, call.step) for row in rows for call in row.run.calls if call.outcome == "used")
    assert set(used.values()) == {1}
    assert len(sim.calls) - len(used) <= lost_calls(rows) <= 4 * (faults.count("worker") + faults.count("redis"))
