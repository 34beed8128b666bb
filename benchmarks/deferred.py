"""What calls take while they wait at a batch API."""

import time

from benchmarks.cluster_rates import FLAT_OUT_SLOTS, RECORDS
from benchmarks.corpus import make_questions, make_scenario
from benchmarks.rig import LONGEST_RUN_S, cpu_s, peak_mb, rig
from orchestra.cluster.ledger.view import ClusterView
from tests.support.provider_sim import ProviderSim

LIVE_CALLS = 2_000
WATCHED_S = 5


def deferred(count=100_000):
    """One worker of 250 slots: 2,000 live calls, then 100,000 that all wait at a batch API at once."""
    scenario = make_scenario(RECORDS)
    questions = make_questions(scenario, LIVE_CALLS + count)
    with ProviderSim() as sim, rig() as cluster:
        sim.set("a", latency_s=0.5, sigma=0.2, keep_prompts=False)
        cluster.use_providers(sim.config("a", batch_api=True))
        cluster.launch(1, FLAT_OUT_SLOTS)
        processes = {"controller": cluster.controller, "worker": cluster.workers[0]}
        cluster.submit(questions[:LIVE_CALLS], scenario).wait(LONGEST_RUN_S)
        usual = {name: peak_mb(process) for name, process in processes.items()}

        sim.batches.set("a", ends_after_s=None)
        redis_before, started = cluster.redis_bytes(), time.monotonic()
        batch = cluster.submit(questions[LIVE_CALLS:], scenario, batch_api=True)
        assert any(_is_all_sent(status, count) for status in batch.watch(LONGEST_RUN_S))
        figures = {"seconds to send them": time.monotonic() - started}
        figures |= _while_waiting(cluster, processes)
        figures["Redis KB a waiting call"] = (cluster.redis_bytes() - redis_before) / count / 1024

        sim.batches.set("a", ends_after_s=0)
        sim.batches.release("a")
        rows = batch.wait(LONGEST_RUN_S)["rows"]
        assert rows["answered"] >= 0.98 * count, rows
        figures["batches at the provider"] = len(sim.batches.of("a"))
        for name, process in processes.items():
            figures[f"{name}'s peak MB, live"] = usual[name]
            figures[f"{name}'s peak, deferred / live"] = peak_mb(process) / usual[name]
        return figures


def _is_all_sent(status, count):
    """A question with no relevant record has its row, and no call."""
    return status["done"] + sum(each["calls"] for each in status["batch_api"]["waiting"]) >= count


def _while_waiting(cluster, processes):
    before, slots = sum(map(cpu_s, processes.values())), []
    for _ in range(WATCHED_S):
        time.sleep(1)
        slots.append(sum(queue.load for queue in ClusterView.read(cluster.store).queues.values()))
    cpu = sum(map(cpu_s, processes.values())) - before
    return {"slots taken while they wait": max(slots), "% of a core while they wait": 100 * cpu / WATCHED_S}
