"""Rates, CPU and memory of a cluster. Each function makes one run, and returns its figures by label."""

import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from benchmarks.corpus import make_questions, make_scenario
from benchmarks.rig import LONGEST_RUN_S, ROOT, cpu_s, peak_mb, rig, steady_rate
from orchestra.cluster.ledger.store import key

RECORDS = 1_000
FLAT_OUT_SLOTS = 250
ALL_CPU = "CPU ms a question, all"


@contextmanager
def warm_cluster(latency_s, workers, slots, scenario, checkout=ROOT):
    """A cluster whose processes have loaded the scenario and the provider's client."""
    with rig(checkout) as cluster:
        cluster.simulate(latency_s)
        cluster.launch(workers, slots)
        cluster.work(scenario, make_questions(scenario, 20 * workers, seed=0))
        yield cluster


def call_rate(calls):
    return steady_rate([call["start"] for call in calls])


def slots():
    """One worker."""
    scenario, figures = make_scenario(RECORDS), {}
    for count, latency_s in ((200, 2), (500, 2), (500, 6)):
        with warm_cluster(latency_s, 1, count, scenario) as cluster:
            calls = cluster.work(scenario, make_questions(scenario, 8 * count))
            busy = call_rate(calls) * fmean(call["end"] - call["start"] for call in calls)
            figures[f"% of {count} slots busy, {latency_s} s calls"] = 100 * busy / count
            figures[f"worker's peak MB, {count} slots, {latency_s} s calls"] = peak_mb(cluster.workers[0])
    return figures


def scale():
    """Workers of 10 slots, on 0.5 s calls."""
    scenario = make_scenario(RECORDS)
    questions = make_questions(scenario, 2_000)
    with warm_cluster(0.5, 1, 10, scenario) as cluster:
        alone = call_rate(cluster.work(scenario, questions[:400]))
        for _ in range(3):
            cluster.add_worker(slots=10)
        cluster.await_members(4)
        return {"rate of four workers / one": call_rate(cluster.work(scenario, questions[400:])) / alone}


def flat_out(curator=None, older=None):
    """Two workers of 250 slots on 0.5 s calls, then two bare LiteLLM Router loops of 250, and the peers if given."""
    scenario = make_scenario(RECORDS)
    with warm_cluster(0.5, 2, FLAT_OUT_SLOTS, scenario) as cluster:
        figures = _costs(cluster, scenario, 5_000)
        url = cluster.simulator_url
        peers = {"the loops": [(sys.executable, "-m", "benchmarks.router_loop", url, 1_500, FLAT_OUT_SLOTS)] * 2}
        if curator:
            words = round(fmean(call["input_tokens"] for call in cluster.calls()) / 2)  # of two simulated tokens each
            peers["Curator"] = [(Path(curator).absolute(), ROOT / "benchmarks" / "curator_loop.py", url, 5_000, words)]
        for name, commands in peers.items():
            theirs = _rate_of(cluster, commands)
            figures[f"calls a second, {name}"] = theirs
            figures[f"calls a second, ours / {name}"] = figures["calls a second"] / theirs
    if older:
        with warm_cluster(0.5, 2, FLAT_OUT_SLOTS, scenario, older) as cluster:
            theirs = _costs(cluster, scenario, 5_000)[ALL_CPU]
        figures |= {f"{ALL_CPU}, older": theirs, f"{ALL_CPU}, ours / older": figures[ALL_CPU] / theirs}
    return figures


def large_scenario():
    """100,000 records: a cluster's first question, then 2,000 more flat out."""
    scenario = make_scenario(100_000)
    with rig() as cluster:
        cluster.simulate(0.5)
        cluster.launch(2, FLAT_OUT_SLOTS)
        started = time.monotonic()
        cluster.work(scenario, make_questions(scenario, 40, seed=0))
        figures = {
            "seconds to the first rows": time.monotonic() - started,
            "controller's CPU seconds until then": cpu_s(cluster.controller),
            "a worker's CPU seconds until then": fmean(map(cpu_s, cluster.workers)),
            "Redis MB until then": cluster.redis_bytes() / 2**20,
        }
        return figures | _costs(cluster, scenario, 2_000)


def many_batches():
    """20,000 records: one batch, then 39 more at once, of which every fourth has a policy of its own."""
    scenario = make_scenario(20_000)
    questions = make_questions(scenario, 400)
    with rig() as cluster:
        cluster.simulate(0.05)
        cluster.launch(1, 20)
        cluster.work(scenario, questions[:10])
        one = peak_mb(cluster.controller)
        batches = []
        for number in range(1, 40):
            budget = scenario.policy.total_budget + (0 if number % 4 else number)
            varied = scenario.model_copy(update={"policy": scenario.policy.model_copy(update={"total_budget": budget})})
            batches.append(cluster.submit(questions[10 * number : 10 * number + 10], varied))
        assert sum(batch.wait(LONGEST_RUN_S)["rows"]["answered"] for batch in batches) >= 0.98 * 390
        return {
            "controller's peak MB, one batch": one,
            "controller's peak, 40 batches / one": peak_mb(cluster.controller) / one,
            "indexes in Redis": cluster.redis.scard(key("indexes")),
        }


def _rate_of(cluster, commands):
    earlier = len(cluster.calls())
    for process in [cluster.spawn(*command) for command in commands]:
        assert process.wait(LONGEST_RUN_S) == 0, process.log.read_text()
    return call_rate(cluster.calls()[earlier:])


def _costs(cluster, scenario, count):
    """What a batch takes."""
    groups = {"controller": [cluster.controller], "workers": cluster.workers, "Redis": [cluster.server]}

    def cpu_by_group():
        return {name: sum(map(cpu_s, processes)) for name, processes in groups.items()}

    cluster.forget_replies()
    cpu_before, bytes_before = cpu_by_group(), cluster.redis_bytes()
    calls = cluster.work(scenario, make_questions(scenario, count))
    cpu_after, with_replies = cpu_by_group(), cluster.redis_bytes()
    cluster.forget_replies()
    without_replies = cluster.redis_bytes()
    cpu_ms = {name: 1000 * (cpu_after[name] - cpu_before[name]) / count for name in groups}
    return {
        "calls a second": call_rate(calls),
        "calls a question": len(calls) / count,
        **{f"CPU ms a question, {name}": ms for name, ms in cpu_ms.items()},
        ALL_CPU: sum(cpu_ms.values()),
        "controller's peak MB": peak_mb(cluster.controller),
        "worker's peak MB": max(map(peak_mb, cluster.workers)),
        "Redis KB a row": (without_replies - bytes_before) / count / 1024,
        "Redis KB a cached reply": (with_replies - without_replies) / len(calls) / 1024,
    }
