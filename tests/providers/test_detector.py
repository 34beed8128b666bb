import random

import pytest

from orchestra.providers.detector import Sample, ThrottleDetector, sample_of
from orchestra.providers.mock import MockProvider
from tests.support.provider_requests import make_request


def replies(rng, count, sigma=0.8, latency=1.0, tokens=120, density=0.8, refusals=0.0):
    return [
        Sample(
            latency * rng.lognormvariate(0, sigma),
            max(1, round(tokens * rng.lognormvariate(0, sigma))),
            density * rng.uniform(0.75, 1.25),
            rng.random() < refusals,
        )
        for _ in range(count)
    ]


def verdicts(history, start=0):
    detector = ThrottleDetector()
    ends = range(start + 1, len(history) + 1)
    return [detector.judge(history[max(0, end - detector.history_size) : end]) for end in ends]


@pytest.mark.parametrize(("runs", "length"), [(1, 5000), (300, 15)])
def test_noise_is_almost_never_flagged(runs, length):
    rng = random.Random(1)
    flagged = sum(bool(reasons) for _ in range(runs) for reasons in verdicts(replies(rng, length, refusals=0.02)))
    assert flagged <= 0.001 * runs * length


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("latency", {"latency": 8}),
        ("length", {"tokens": 15}),
        ("density", {"density": 0.3}),
        ("refusal", {"refusals": 1}),
    ],
)
def test_degradation_is_flagged_within_ten_replies(reason, change):
    rng = random.Random(2)
    for _ in range(30):
        assert [reason] in verdicts(replies(rng, 64) + replies(rng, 10, **change), start=64)


def test_one_wild_reply_is_not_a_trend():
    steady = [Sample(1.0, 100, 0.8, False)] * 20
    assert not any(verdicts([*steady, Sample(500.0, 1, 0.01, False), *steady]))


def test_a_healthy_reply_ends_the_flags():
    healthy, slow = Sample(1.0, 100, 0.8, False), Sample(9.0, 100, 0.8, False)
    assert verdicts([healthy] * 20 + [slow] * 6 + [healthy])[-2:] == [["latency"], []]


def test_a_lasting_shift_becomes_the_baseline():
    rng = random.Random(3)
    flags = verdicts(replies(rng, 64, sigma=0.3) + replies(rng, 200, sigma=0.3, tokens=20), start=64)
    assert any(flags[:10])
    assert not any(flags[32:])


def test_a_run_of_unanswerable_questions_is_not_degradation():
    mock = MockProvider("a", latency_s=0)
    not_found = sample_of(mock.complete(make_request("Who founded Rome?")))
    assert not any(verdicts([Sample(0.0, 200, 0.8, False)] * 20 + [not_found] * 12))
