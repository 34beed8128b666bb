"""What `status` names as the limit, and what logs and task events say of a question."""

import json
import re
from base64 import b64decode

from orchestra.cli.status import explained
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.ledger.view import Member
from tests.support.cluster import depots, finished_rows, questions
from tests.support.waiting import wait_for


def await_bottleneck(batch, name):
    def named():
        found = batch.status()["bottleneck"]
        return explained(found) if found and found["name"] == name else None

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
    assert re.search(r"`orchestra retry \w+ --max-cost", detail("cap", max_cost=0.012))
    assert "a is at its limit of 2 calls at once" in detail("provider_limit", {"max_concurrency": 2})
    assert "120 calls a minute. More workers will not" in detail("provider_limit", {"rpm": 120})
    sim.set("a", error="rate_limited", retry_after_s=60)
    assert re.search(r"a is cooling \(rate limited.*lower rpm.*`orchestra providers probe a`", detail("cooldown"))


def test_a_bad_key_no_credit_and_a_provider_that_hangs_each_have_their_remedy(cluster, sim):
    cluster.env["DEPOT_KEY"] = "a-test-key"
    cluster.use_providers(sim.config("a", api_key_env="DEPOT_KEY"))
    sim.set("a", error="bad_key")
    cluster.launch(slots=2)
    batch = cluster.submit(questions(20))

    def remedy():
        return (batch.status()["bottleneck"] or {}).get("remedy", "")

    wait_for(lambda: remedy() == "a: Check DEPOT_KEY, then restart any workers.", "the key's variable")
    assert "Check DEPOT_KEY" in cluster.provider("a")["remedy"]
    sim.set("a", error="no_credit")
    batch.resume()
    wait_for(lambda: "Add credit or quota to the account behind DEPOT_KEY" in remedy(), "the lack of credit")
    batch.delete()

    health = key(
        "provider", read_batch(cluster.store, (batch := cluster.submit(questions(20))).id)[1].spec.providers[0].key
    )
    sim.set("a", error="hang")
    cluster.redis.delete(health)
    assert await_bottleneck(batch, "worker_slots").endswith("Wait for the first replies.")
    wait_for(lambda: sim.in_flight == 2, "the calls that hang")
    cluster.redis.hincrby(health, "quiet_since", -60_000)
    assert re.match(r"a has answered no call for \d+ s\. .*timeout_s", await_bottleneck(batch, "no_reply"))


def test_a_controller_that_admits_nothing_is_named(cluster):
    cluster.add_worker()
    cluster.await_members(workers=1, controllers=0)
    Ledger(cluster.store, "idle", lease_s=60).heartbeat(Member("idle", "controller"))
    assert "Add a controller" in await_bottleneck(cluster.submit(questions(50)), "controller")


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
