"""The cache's limit, how long batches are kept, and probing a provider."""

import json
import os

from orchestra.cluster.client import upkeep
from orchestra.cluster.ledger.store import key
from tests.support.cluster import finished_rows, questions
from tests.support.waiting import wait_for

DAY_S = 24 * 3600


def test_the_cache_keeps_its_newest_replies_within_its_limit_and_can_be_cleared(paid_cluster, sim):
    cluster = paid_cluster
    cluster.launch()
    upkeep.settings(cluster.store, cache_limit_mb=0.02)
    cluster.answer(questions(40))
    cluster.answer(questions(3, start=40))
    status = json.loads(cluster.run("cache", "status", "--json").stdout)
    assert 15_000 < status["bytes"] <= status["limit_bytes"] == 20_000

    cluster.answer(questions(3, start=40) + questions(1))
    assert len(sim.calls) == 44
    upkeep.settings(cluster.store, cache_limit_mb=0.01)
    assert 5_000 < upkeep.cache_status(cluster.store)["bytes"] <= 10_000

    cluster.redis.set(key("cache", "of an earlier release"), "reply")
    cluster.run("cache", "clear")
    assert not cluster.redis.keys(key("cache", "*"))
    assert cluster.redis.hget(key("cached", "total"), "bytes") == b"0"


def test_a_cache_that_fills_redis_gives_way_to_a_batch(paid_cluster):
    cluster = paid_cluster
    cluster.launch()
    cluster.answer(questions(5))
    writes = cluster.redis.pipeline(transaction=False)
    for number in range(6000):
        writes.set(key("cache", number), os.urandom(1000))
        if number % 2:  # the others are as an earlier release left them
            writes.zadd(key("cached"), {f"{number}:1350": 9e12})
    writes.execute()
    cluster.redis.config_set("maxmemory", cluster.redis.info("memory")["used_memory"] - 4_000_000)

    assert {row.status for row in cluster.answer(questions(60, start=5))} == {"answered"}
    assert upkeep.cache_status(cluster.store)["replies"] < 3000


def test_the_time_that_batches_are_kept_can_be_set_for_old_and_new_ones(cluster):
    def days_left(batch):
        scenario = cluster.redis.hget(key("batch", batch.id), "scenario").decode()
        names = key("batch", batch.id), key("batch", batch.id, "rows"), key("scenario", scenario)
        return {round(cluster.redis.ttl(name) / DAY_S) for name in names}

    cluster.launch()
    finished_rows(old := cluster.submit(questions(1)))
    assert days_left(old) == {7}
    assert "keep-days: 90" in cluster.run("settings", "--keep-days", 90).stdout
    finished_rows(new := cluster.submit(questions(2)))
    assert days_left(old) == days_left(new) == {90}
    upkeep.settings(cluster.store, keep_days=1)
    assert days_left(old) == {1}
    assert "must be between" in cluster.run("settings", "--keep-days", "nan", expect=2).stderr


def test_a_provider_that_asked_for_a_day_can_be_probed_now(cluster, sim):
    cluster.use_providers(sim.config("a"))
    sim.set("a", error="rate_limited", retry_after_s=DAY_S)
    cluster.launch()
    batch = cluster.submit(questions(5))
    wait_for(lambda: cluster.provider("a")["state"] == "cooling", "the cooldown")
    wait_for(lambda: not cluster.redis.exists(key("leases")), "every row to wait")
    sim.set("a", error=None)

    assert "there are: a" in cluster.run("providers", "probe", "b", expect=2).stderr
    cluster.run("providers", "probe", "a")
    assert {row.status for row in finished_rows(batch, 30)} == {"answered"}
