"""Rate and time left, against runs whose true rate is known. The runs are written into a real ledger."""

import random
from contextlib import closing

import pytest

from orchestra.cluster.ledger.store import key
from tests.support.cluster import Cluster, questions

TOTAL = 4000


@pytest.fixture(scope="module")
def status_at(tmp_path_factory):
    """The status, `now` seconds after its submission, of a batch whose rows finish at `ends`."""
    with closing(Cluster(tmp_path_factory.mktemp("pace"))) as cluster:
        batch = cluster.submit(questions(1))
        name = key("batch", batch.id)

        def status(now, ends, call_s, resumed=0, unasked=0):
            seconds, micro = cluster.redis.time()
            start_ms = round(1000 * (seconds - now) + micro / 1000)
            times = {index: start_ms * 1000 + round(end * 1e6) + index for index, end in enumerate(ends) if end <= now}
            cluster.redis.delete(f"{name}:finished", f"{name}:unasked")
            for part, rows in (("finished", times), ("unasked", dict(list(times.items())[len(times) - unasked :]))):
                if rows:
                    cluster.redis.zadd(f"{name}:{part}", rows)
            fields = {"total": TOTAL, "done": len(times), "latency_ms": round(1000 * call_s * (len(times) - unasked))}
            fields |= {"submitted_at": start_ms, "starts": start_ms, "started_at": start_ms + 1000 * resumed}
            cluster.redis.hset(name, mapping=fields | {"rows:over_budget": unasked})
            return batch.status()

        yield status


def run(slots, call_s, sigma, start=0, stop=600):
    """When the calls end, if each slot starts one after another from `start` until `stop`."""
    chance, ends = random.Random(start), []
    for slot in range(slots):
        at = start + slot / slots
        while at < stop:
            at += call_s * chance.lognormvariate(-(sigma**2) / 2, sigma)
            ends.append(at)
    return sorted(ends)


def assert_near(status, rate):
    assert status["rows_per_s"] == pytest.approx(rate, rel=0.25)
    assert status["seconds_left"] == pytest.approx((TOTAL - status["done"]) / rate, rel=0.25)


@pytest.mark.parametrize(
    ("slots", "call_s", "sigma", "known_from"), [(16, 20, 0, 22), (1, 20, 0, 21), (32, 20, 0.3, 45), (8, 0.5, 0.3, 3)]
)
def test_the_rate_is_steady_whether_calls_end_in_waves_or_not(status_at, slots, call_s, sigma, known_from):
    ends = run(slots, call_s, sigma)
    assert status_at(ends[0] - 0.1, ends, call_s)["seconds_left"] is None
    for step in range(50):
        assert_near(status_at(known_from + step * call_s / 6.7, ends, call_s), slots / call_s)


@pytest.mark.parametrize(("call_s", "sigma"), [(20, 0), (20, 0.3), (0.5, 0.3)])
def test_a_pause_is_left_out(status_at, call_s, sigma):
    ends = run(16, call_s, sigma, stop=5 * call_s + 3) + run(16, call_s, sigma, start=900, stop=1100)
    for step in range(50):
        assert_near(status_at(900 + step * call_s / 6.7, ends, call_s, resumed=900), 16 / call_s)


def test_rows_over_budget_are_no_progress_and_a_stall_has_no_time_left(status_at):
    ends = run(4, 1, 0.3, stop=30)
    assert_near(status_at(32, ends + [31.9] * 500, 1, unasked=500), 4)
    stalled = status_at(90, ends, 1)
    assert (stalled["rows_per_s"], stalled["seconds_left"]) == (0, None)
