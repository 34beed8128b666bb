"""What `status` names as the limit, and what logs and task events say of a question."""

import json
from base64 import b64decode

from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.ledger.view import Member
from tests.support.cluster import depots, finished_rows, questions
from tests.support.waiting import wait_for


def await_bottleneck(batch, name):
    def named():
        found = batch.status()["bottleneck"]
        return found["detail"] if found and found["name"] == name else None

    return wait_for(named, f"the bottleneck {name}")


def test_each_limit_is_named_while_it_binds(paid_cluster, sim):
    cluster = paid_cluster
    sim.set("a", latency_s=0.3)
    cluster.launch(slots=6)

    def detail(name, declared=None, **options):
        cluster.use_providers(sim.config("a", **declared or {}), sim.config("b"))
        batch = cluster.submit(questions(2000), depots(pinned=True), cache=False, **options)
        found = await_bottleneck(batch, name)
        batch.delete()
        return found

    assert "all 6 worker slots" in detail("worker_slots")
    assert "--max-cost" in detail("cap", max_cost=0.012)
    assert "a is at its limit of 2 calls at once" in detail("provider_limit", {"max_concurrency": 2})
    assert "120 calls a minute:" in detail("provider_limit", {"rpm": 120})
    sim.set("a", error="rate_limited", retry_after_s=60)
    assert "a is cooling (rate limited" in detail("cooldown")


def test_a_controller_that_admits_nothing_is_named(cluster):
    cluster.add_worker()
    cluster.await_members(workers=1, controllers=0)
    Ledger(cluster.store, "idle", lease_s=60).heartbeat(Member("idle", "controller"))
    assert "add a controller" in await_bottleneck(cluster.submit(questions(50)), "controller")


def test_logs_and_task_events_name_the_question(paid_cluster):
    cluster = paid_cluster
    listener = cluster.redis.pubsub(ignore_subscribe_messages=True)
    listener.psubscribe("*celeryev*task*")
    controller, worker = cluster.start("controller", "-v"), cluster.add_worker("-v", "--log-json")
    cluster.await_members(workers=1)
    question = "Count the crates of the Arden depot,\nthen those of Holm."
    batch = cluster.submit([{"id": "r7", "question": question}])
    finished_rows(batch)
    received = []

    def all_received():
        if message := listener.get_message():
            events = json.loads(b64decode(json.loads(message["data"])["body"]))
            received.extend(event for event in events if event["type"] == "task-received")
        return len(received) == 3

    wait_for(all_received, "three tasks")
    assert [event["args"].rpartition(" | ")[2] for event in received] == [
        "q1 as clerk on a",
        "q2 as clerk on a",
        "round 0",
    ]
    assert all(event["args"].startswith(f"{batch.id}:0 #r7 {question}") for event in received)
    assert {event["root_id"] for event in received} == {received[-1]["uuid"]}

    entries = [json.loads(line) for line in worker.log.read_text().splitlines()]
    assert {(entry["batch"], entry["question"]) for entry in entries if "execute" in entry["message"]} == {
        (batch.id, "r7")
    }
    assert (
        f'batch="{batch.id}" question="r7" run: Count the crates of the Arden depot,\\nthen'
        in controller.log.read_text()
    )


def test_a_full_redis_is_named_with_its_remedies(cluster):
    Ledger(cluster.store, "idle", lease_s=60).heartbeat(Member("idle", "controller"))
    batch = cluster.submit(questions(2))
    cluster.redis.config_set("maxmemory", 1)
    assert "`orchestra cache clear`, delete finished batches, or raise" in await_bottleneck(batch, "redis_full")
    cluster.redis.config_set("maxmemory", 0)
    assert batch.status()["bottleneck"]["name"] == "no_worker"
