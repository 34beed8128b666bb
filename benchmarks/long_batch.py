"""One very long batch, during which every kind of process is killed."""

from statistics import fmean

from benchmarks.cluster_rates import FLAT_OUT_SLOTS, call_rate, warm_cluster
from benchmarks.corpus import make_questions, make_scenario
from benchmarks.rig import LONGEST_RUN_S, peak_mb
from tests.support.cluster import kill
from tests.support.waiting import wait_for

RECORDS = 3_000  # enough for so many distinct questions


def long_batch(count=300_000):
    """300,000 questions flat out. Redis and the controller are killed once, and one of the two workers four times."""
    scenario = make_scenario(RECORDS)
    questions = make_questions(scenario, count)
    with warm_cluster(0.5, 2, FLAT_OUT_SLOTS, scenario) as cluster:
        earlier = len(cluster.calls())
        batch = cluster.submit(questions, scenario)

        def reach(share):
            wait_for(lambda: _finished(batch) >= share * count, f"{share:.0%} of the rows", LONGEST_RUN_S, every_s=1)

        def peaks():
            return peak_mb(cluster.controller), peak_mb(cluster.workers[0])

        reach(0.02)
        kill(cluster.server)
        cluster.start_redis()
        reach(0.04)
        kill(cluster.controller)
        cluster.controller = cluster.add_controller()
        reach(0.15)
        early = peaks()
        for share in (0.3, 0.45, 0.6, 0.75):
            reach(share)
            kill(cluster.workers[1])
            cluster.workers[1] = cluster.add_worker(slots=FLAT_OUT_SLOTS)
        answered = batch.wait(LONGEST_RUN_S)["rows"]["answered"]
        late = peaks()
        rows = [(row.question, row.status) for row in batch.rows()]
        assert [question for question, _ in rows] == questions
        assert {status for _, status in rows} <= {"answered", "not_found"}
        calls, redis_bytes = cluster.calls()[earlier:], cluster.redis_bytes()
    fifth = len(calls) // 5
    first, last = call_rate(calls[fifth // 2 : fifth * 3 // 2]), call_rate(calls[-fifth:])
    return {
        "rows": len(rows),
        "rows answered": answered,
        "calls beyond one a question": len(calls) - count,
        "minutes": (calls[-1]["start"] - calls[0]["start"]) / 60,
        "calls a second, between kills": fmean([first, last]),
        "rate at the end / near the start": last / first,
        "controller's peak MB": late[0],
        "controller's peak at the end / after 15%": late[0] / early[0],
        "worker's peak MB": late[1],
        "worker's peak at the end / after 15%": late[1] / early[1],
        "Redis MB": redis_bytes / 2**20,
    }


def _finished(batch):
    rows = batch.status()["rows"]
    return rows["answered"] + rows["not_found"]
