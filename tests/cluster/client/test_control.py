"""Pause, resume, cancel, retry, delete, priority and expiry."""

import pytest

from orchestra import InputError
from orchestra.cluster.ledger.store import RETENTION_S, key
from tests.support.cluster import depots, finished_rows, questions, read_jsonl
from tests.support.waiting import wait_for

SLOTS = 4


def settle(cluster):
    """Wait until nothing is queued or running."""
    wait_for(lambda: not cluster.redis.keys(key("queue", "*", "load")), "the queues to empty")


def keys_of(cluster, batch):
    found = (name.decode() for name in cluster.redis.scan_iter("orchestra:*"))
    return [name for name in found if batch.id in name or ":scenario:" in name or ":index:" in name]


def test_pause_resume_cancel_retry_and_delete(paid_cluster, sim):
    cluster = paid_cluster
    sim.set("a", latency_s=0.1)
    cluster.launch(slots=SLOTS)
    batch = cluster.submit(questions(120))
    wait_for(lambda: len(sim.calls) >= 8, "the first calls")

    batch.pause()
    before = len(sim.calls)
    settle(cluster)
    # Only a call that had passed the gate can still start.
    assert len(sim.calls) <= before + SLOTS
    assert batch.status()["state"] == "paused"
    assert "only" in cluster.run("results", batch.id, "-o", "part.jsonl", expect=1).stderr

    before = len(sim.calls)
    batch.resume()
    wait_for(lambda: len(sim.calls) >= before + 8, "more calls")
    batch.cancel()
    before = len(sim.calls)
    rows = finished_rows(batch)
    answered = {row.id for row in rows if row.status == "answered"}
    assert len(sim.calls) <= before + SLOTS
    assert [row.id for row in rows] == [str(number) for number in range(1, 121)]
    assert {row.status for row in rows} == {"answered", "cancelled"}
    assert len(answered) >= 12
    assert sum(row.calls for row in rows) == len(sim.calls)

    sim.set("a", latency_s=0)
    assert f"Rerunning {120 - len(answered)} rows" in cluster.run("retry", batch.id, "-o", "all.jsonl").stderr
    assert {row["status"] for row in read_jsonl(cluster.folder / "all.jsonl")} == {"answered"}
    assert len(sim.calls) == 120

    assert all(0 < cluster.redis.ttl(name) <= RETENTION_S for name in keys_of(cluster, batch))
    cluster.run("delete", batch.id)
    assert keys_of(cluster, batch) == []
    assert cluster.client.status()["batches"] == []


def test_a_small_batch_passes_a_large_one_and_priority_passes_both(paid_cluster, sim):
    cluster = paid_cluster
    sim.set("a", latency_s=0.05)
    cluster.launch(slots=SLOTS)
    large = cluster.submit(questions(20_000))
    wait_for(lambda: sim.calls, "the first call")

    def passed_by(count, start, **options):
        """How many of the large batch's calls come between this batch's first call and its last."""
        small = cluster.submit(questions(count, start), **options)
        submitted_at = len(sim.calls)
        finished_rows(small)
        places = [
            at for at, call in enumerate(sim.calls) if any(asked in call.prompt for asked in questions(count, start))
        ]
        return places[-1] - submitted_at + 1 - count

    assert passed_by(10, 30_000) <= 60
    assert passed_by(40, 40_000, priority=1) <= 4 * SLOTS

    large.delete()
    settle(cluster)
    wait_for(lambda: not cluster.redis.exists(key("holds"), key("leases")), "the holds to end")
    assert not [name for name in keys_of(cluster, large) if large.id in name]
    with pytest.raises(InputError, match="no batch"):
        large.status()


def test_an_expired_batch_leaves_the_list(cluster):
    cluster.launch()
    batch = cluster.submit(["Who painted the moon?"])
    assert [row.status for row in finished_rows(batch)] == ["not_found"]
    for name in keys_of(cluster, batch):
        cluster.redis.pexpire(name, 1, xx=True)
    cluster.redis.zadd(key("expiring"), {batch.id: 0}, xx=True)

    wait_for(lambda: not cluster.redis.exists(key("batches"), key("expiring")), "the sweep")
    assert keys_of(cluster, batch) == []


def test_a_redis_that_may_evict_gets_a_warning(cluster):
    cluster.redis.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    assert "may evict" in cluster.run("submit", *cluster.write_inputs(questions(1))).stderr
    assert "may evict" in cluster.client.status()["warnings"][0]


def test_retry_raises_the_cap_of_a_private_batch_and_pays_for_no_row_twice(site, sim):
    site.use_providers(sim.config("a", max_tokens=100))
    inputs = site.write_inputs(questions(30))
    capped = site.run("batch", *inputs, "-o", "out.jsonl", "--max-cost", "0.008", "--no-cache", expect=1)
    statuses = [row["status"] for row in read_jsonl(site.folder / "out.jsonl")]
    assert set(statuses) == {"answered", "over_budget"}
    if "orchestra retry" not in capped.stderr:
        pytest.skip("redis-server is not installed")

    batch = capped.stderr.split("orchestra retry ")[1].split("`")[0]
    providers = site.env.pop("ORCHESTRA_PROVIDERS")
    assert "a=openai/sim-a" in site.run("retry", batch, expect=2).stderr
    site.run("retry", batch, "--max-cost", "1", "--providers", providers, "-o", "out.jsonl")
    assert [row["calls"] for row in read_jsonl(site.folder / "out.jsonl")] == [1] * 30
    assert len(sim.calls) == 30


def test_a_dry_run_counts_what_would_be_paid_and_calls_nothing(paid_cluster, sim):
    cluster = paid_cluster
    cluster.launch()
    cluster.answer(questions(5))
    cluster.use_providers(sim.config("a", rpm=6), sim.config("b", rpm=4, input_usd_per_mtok=0.00000015))
    done = cluster.run("submit", *cluster.write_inputs(questions(25)), "--dry-run", "--max-cost", "0.001")
    printed = done.stdout

    assert "Calls: 20 to pay for, and 5 from the cache" in printed
    assert "at most 12,000 out" in printed
    assert "will leave rows over_budget" in printed
    assert "Least time: 2 min 0 s" in printed
    assert "$0.00000015 in" in printed
    assert (printed + done.stderr).count("not per token") == 1
    assert len(sim.calls) == 5
    assert len(cluster.client.status()["batches"]) == 1


def test_a_dry_run_needs_no_cluster_and_respects_a_pinned_provider(site, sim):
    site.use_providers(sim.config("a", rpm=6), sim.config("b"))
    printed = site.run("batch", *site.write_inputs(questions(3), depots(pinned=True)), "--dry-run").stdout
    assert "Least time: 0 min 30 s" in printed
    assert not (site.folder / ".orchestra").exists()


def test_a_price_in_the_wrong_unit_is_blamed_and_not_the_cap(site, sim):
    site.use_providers(sim.config("a", input_usd_per_mtok=1e6, output_usd_per_mtok=4e6))
    done = site.run("batch", *site.write_inputs(questions(2)), "-o", "rows.csv", "--max-cost", "1", expect=1)
    assert "Check the providers file: a price of a is far from any usual price" in done.stderr
    assert "--max-cost" not in done.stderr
    assert not sim.calls
