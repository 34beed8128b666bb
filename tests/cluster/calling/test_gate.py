"""Limits, errors, dollars and the cache, seen from the providers' side of two workers."""

import json

import pytest

from orchestra import ClusterError, InputError
from orchestra.cluster.calling.settlement import CACHE_S
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.cluster.ledger.store import key
from orchestra.providers.config import ProviderConfig
from tests.support.cluster import LEASE_S, depots, finished_rows, questions
from tests.support.provider_fleet import launch_fleet
from tests.support.provider_shapes import completion_body
from tests.support.provider_sim import quote_records
from tests.support.waiting import wait_for

POISON = "How many crates does the Arden depot store (poison)?"
FAULTS = ("too_long", "filtered", "internal", "hang")
PAIRS = ("rate_limited", "down", "credit", "keys", "degraded", "broken", *FAULTS)
SINGLES = ("learn", "headers", "spare", "later", "patience", "cap", "usage", "cache", "edit", "off", "poor", "odd")
SPECIAL = {
    "rpm": {"rpm": 600},
    "tpm": {"tpm": 600_000, "max_tokens": 1000},
    "claude": {"base_model": "anthropic/claude-haiku-5-5", "tpm": 600_000, "max_tokens": 16_000},
    "input": {"input_tpm": 300_000},
    "output": {"base_model": "anthropic/claude-haiku-5-5"},
    "writes": {"input_usd_per_mtok": 100, "output_usd_per_mtok": 0},
    "narrow": {"max_concurrency": 3},
    "slow": {"rpm": 240},
    "hang-1": {"timeout_s": 1.5},
    "hang-2": {"timeout_s": 1.5},
    "timeout": {"timeout_s": 1.5},
    "dear": {"input_usd_per_mtok": 0, "output_usd_per_mtok": 1000, "max_tokens": 10},
}


def pair(name):
    return f"{name}-1", f"{name}-2"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    plain = [*SINGLES, *(name for stem in PAIRS for name in pair(stem))]
    with launch_fleet(tmp_path_factory.mktemp("fleet"), plain, SPECIAL) as launched:
        yield launched


def statuses(batch):
    return [row.status for row in finished_rows(batch)]


def answered(batch):
    return set(statuses(batch)) == {"answered"}


def assert_paced(calls, since, gap_s):
    """A busy machine can make a call late but never early, so this holds on any machine."""
    for earlier, call in enumerate(calls):
        assert call.start - since >= earlier * gap_s - 0.01


def spec_of(fleet, name):
    return ProviderSpec.of(ProviderConfig(**fleet.entries[name]))


def now(fleet):
    seconds, micros = fleet.cluster.redis.time()
    return seconds + micros / 1e6


def test_max_concurrency_holds_across_workers(fleet):
    fleet.set(["narrow"], latency_s=0.15)
    assert answered(fleet.submit(["narrow"], questions(24)))
    calls = fleet.calls("narrow")
    assert max(sum(other.start <= call.start < other.end for other in calls) for call in calls) == 3


@pytest.mark.parametrize("limit", ["rpm", "tpm"])
def test_a_declared_rate_is_paced_from_the_first_call(fleet, limit):
    since = now(fleet)
    assert answered(fleet.submit([limit], questions(30)))
    assert len(fleet.calls(limit)) == 30
    assert_paced(fleet.calls(limit), since, 0.1)


def test_a_limit_is_learned_from_headers(fleet):
    fleet.set(["headers"], headers={"x-ratelimit-limit-requests": 600})
    assert answered(fleet.submit(["headers"], questions(1)))
    since = now(fleet)
    assert answered(fleet.submit(["headers"], questions(20, start=1)))
    assert_paced(fleet.calls("headers")[1:], since, 0.1)
    assert fleet.health("headers")["learned_rpm"] == 600


def test_a_limit_is_learned_from_429s(fleet):
    fleet.set(["learn"], rpm=300)
    batch = fleet.submit(["learn"], questions(400))
    learned = wait_for(lambda: fleet.health("learn")["learned_rpm"], "a learned limit")
    batch.cancel()
    assert 60 <= learned <= 450
    assert set(statuses(batch)) == {"answered", "cancelled"}


def test_work_spills_from_a_full_provider_unless_it_is_pinned(fleet):
    assert answered(fleet.submit(["slow", "spare"], questions(8), pinned=True))
    assert (len(fleet.calls("slow")), len(fleet.calls("spare"))) == (8, 0)
    assert answered(fleet.submit(["slow", "spare"], questions(30, start=8)))
    assert len(fleet.calls("slow")) > 8
    assert fleet.calls("spare")


def test_a_retry_after_longer_than_a_lease_gives_one_paid_call(fleet):
    wait_s = 2.5 * LEASE_S
    fleet.set(["later"], error="rate_limited", retry_after_s=wait_s)
    batch = fleet.submit(["later"], questions(1))
    wait_for(lambda: fleet.health("later")["state"] == "cooling", "the cooldown")
    fleet.set(["later"], error=None)
    assert answered(batch)
    refused, paid = fleet.calls("later")
    assert (refused.status, paid.status) == (429, 200)
    assert paid.start - refused.start >= wait_s - 0.01


@pytest.mark.parametrize("error", ["rate_limited", "down"])
def test_rows_wait_out_an_outage_and_spend_no_attempt(fleet, error):
    names = pair(error)
    fleet.set(names, error=error, retry_after_s=0.1)
    batch = fleet.submit(names, questions(2))
    wait_for(lambda: len(fleet.calls(*names)) > 24, "more failures than a question is allowed")
    assert batch.status()["bottleneck"]["name"] == "cooldown"
    fleet.set(names, error=None)
    for row in finished_rows(batch):
        assert (row.status, [call.attempt for call in row.run.calls]) == ("answered", [0])


def test_500s_for_many_questions_are_an_outage(fleet):
    names = pair("broken")
    fleet.set(names, error="internal")
    batch = fleet.submit(names, questions(20))
    wait_for(lambda: all(fleet.health(name)["cooldowns"] > 1 for name in names), "a failed probe of each")
    fleet.set(names, error=None)
    assert answered(batch)


def test_patience_ends_rows_as_failed_with_the_reason(fleet):
    fleet.set(["patience"], error="down")
    for row in finished_rows(fleet.submit(["patience"], questions(50), patience_s=1)):
        assert row.status == "failed"
        assert "no provider for 1 s: patience is cooling (unavailable (HTTP 503" in row.model_dump_json()


def test_a_provider_out_of_credit_is_parked_and_the_other_finishes(fleet):
    names = pair("credit")
    fleet.set(names[:1], error="no_credit")
    assert answered(fleet.submit(names, questions(60)))
    health = fleet.health(names[0])
    assert (health["state"], health["cooldowns"]) == ("parked", 1)
    assert "out of credit" in health["reason"]
    assert len(fleet.paid(names[1])) == 60


def test_waiting_raises_when_every_provider_is_misconfigured(fleet):
    names = pair("keys")
    fleet.set(names[:1], error="bad_key")
    fleet.set(names[1:], error="unknown_model")
    batch = fleet.submit(names, questions(5))
    with pytest.raises(ClusterError, match=r"key was not accepted.*no such model"):
        batch.wait(25)
    assert batch.status()["done"] == 0
    batch.delete()


def test_a_question_at_fault_fails_alone_and_cools_nothing(fleet):
    """It comes last, and the second provider has no other traffic, so no later reply shows whose fault it is."""
    batches = {}
    for fault in FAULTS:
        fleet.set(pair(fault), error=fault, only_if="poison")
        batches[fault] = fleet.submit(pair(fault), [*questions(4), POISON])
    for fault, batch in batches.items():
        assert statuses(batch) == ["answered"] * 4 + ["failed"], fault
        assert [fleet.health(name)["cooldowns"] for name in pair(fault)] == [0, 0], fault


def test_a_degraded_provider_is_cooled_for_all_and_returns(fleet):
    names = preferred, _ = pair("degraded")

    def wordy(prompt):
        return quote_records(prompt) | {"answer": " ".join(f"word{number}" for number in range(150))}

    def ask(count):
        assert answered(fleet.submit(names, questions(count), cache=False))

    fleet.set(names, reply=wordy)
    assert answered(fleet.submit([preferred], questions(20)))
    fleet.set([preferred], reply=lambda _: "Yes, 300.")
    while fleet.health(preferred)["state"] == "healthy":
        assert len(fleet.calls(preferred)) < 30
        ask(1)
    assert "length" in fleet.health(preferred)["reason"]
    fleet.set([preferred], reply=wordy)
    cooled_at = now(fleet)
    seen = len(fleet.calls(preferred))
    wait_for(lambda: ask(4) or fleet.health(preferred)["state"] == "healthy", "its return")
    assert fleet.calls(preferred)[seen].start - fleet.calls(preferred)[seen - 1].start >= 5
    assert fleet.calls(names[1])[-1].start > cooled_at


def test_32_calls_race_for_a_cap_that_covers_three(fleet):
    fleet.set(["dear"], latency_s=0.3, reply=lambda _: "The depot stores three hundred crates, all of them full.")
    batch = fleet.submit(["dear"], questions(32), max_cost=0.035)  # a call costs a cent
    assert sorted(statuses(batch)) == ["answered"] * 3 + ["over_budget"] * 29
    assert len(fleet.calls("dear")) == 3
    assert (batch.status()["cost_usd"], batch.status()["held_usd"]) == (0.03, 0)


def test_a_hold_is_settled_at_the_real_bill(fleet):
    batch = fleet.submit(["cap"], questions(60), max_cost=0.015)
    rows = finished_rows(batch)
    assert {row.status for row in rows} == {"answered", "over_budget"}
    assert sum(row.cost_usd for row in rows) == pytest.approx(fleet.bill("cap"))
    assert 0.009 < fleet.bill("cap") <= 0.015


def test_a_reply_without_usage_and_a_timeout_are_booked_at_their_hold(fleet):
    fleet.set(["usage"], usage=False)
    fleet.set(["timeout"], error="hang")
    batches = [fleet.submit([name], questions(1), max_cost=1) for name in ("usage", "timeout")]
    wait_for(lambda: fleet.calls("timeout"), "the call that hangs")
    fleet.set(["timeout"], error=None)
    (unreported,), (lost, *_, used) = (finished_rows(batch)[0].run.calls for batch in batches)
    assert (lost.outcome, used.outcome) == ("lost", "used")
    assert unreported.cost_usd == lost.cost_usd > (used.input_tokens + 4 * 600) / 1e6
    assert [batch.status()["held_usd"] for batch in batches] == [0, 0]


def test_a_cap_on_an_unpriced_model_is_refused(fleet):
    config = ProviderConfig(name="unpriced", model="openai/unlisted", api_base=f"{fleet.sim.url}/unpriced/v1")
    with pytest.raises(InputError, match="a cap needs prices"):
        fleet.cluster.client.submit(depots(), questions(1), providers=[config], max_cost=1)


def test_a_call_is_paid_once_within_a_batch_and_across_batches(fleet):
    fleet.set(["cache"], latency_s=0.3)
    first = finished_rows(fleet.submit(["cache"], questions(2) * 10))
    again = finished_rows(fleet.submit(["cache"], questions(2), max_cost=0))
    assert len(fleet.calls("cache")) == 2
    assert sum(row.cost_usd for row in first) == pytest.approx(fleet.bill("cache"))
    assert [(row.answer, row.sources, row.cost_usd) for row in again] == [(r.answer, r.sources, 0) for r in first[:2]]


def test_an_edited_record_misses_the_cache(fleet):
    def restock(scenario):
        scenario.knowledge[1] = scenario.knowledge[1].model_copy(update={"text": "The Arden depot stores 999 crates."})

    assert answered(fleet.submit(["edit"], questions(1)))
    (row,) = finished_rows(fleet.submit(["edit"], questions(1), edit=restock))
    assert "999" in row.answer
    assert len(fleet.calls("edit")) == 2


def test_the_cache_can_be_off_and_expires(fleet):
    redis = fleet.cluster.redis
    before = set(redis.keys(key("cache", "*")))
    for cache, calls in ((False, 1), (True, 2), (False, 3), (True, 3)):
        assert answered(fleet.submit(["off"], questions(1), cache=cache))
        assert len(fleet.calls("off")) == calls
    (entry,) = set(redis.keys(key("cache", "*"))) - before
    assert CACHE_S - 600 < redis.ttl(entry) <= CACHE_S


@pytest.mark.parametrize(("text", "finish"), [("It stores 3", "length"), ("I cannot help with that.", "stop")])
def test_a_cut_or_refused_reply_is_not_cached(fleet, text, finish):
    fleet.set(["poor"], reply=lambda _: text, finish_reason=finish)
    for _ in range(2):
        (row,) = finished_rows(fleet.submit(["poor"], questions(1)))
        assert {call.outcome for call in row.run.calls} in ({"used"}, {"discarded"})


ODD = "It stores \ud83d 300\x00 crates."


@pytest.mark.parametrize(
    ("status", "body", "ending"),
    [
        (200, completion_body("openai", ODD, "stop", (9, 9)), "answered"),
        (200, completion_body("openai", json.dumps(quote_records(f"[arden] {ODD}")), "stop", (9, 9)), "answered"),
        (200, completion_body("openai", "It stores 300.", "stop", (10**30, 10**30)), "answered"),
        (400, {"error": {"message": f"prompt is too long: {ODD}"}}, "failed"),
    ],
    ids=["text", "json", "usage", "error"],
)
def test_an_odd_reply_neither_crashes_nor_is_paid_twice(fleet, status, body, ending):
    fleet.set(["odd"], raw=(status, body))
    before = len(fleet.calls("odd"))
    (row,) = finished_rows(fleet.submit(["odd"], questions(1), cache=False))
    assert row.status == ending
    assert "internal error" not in row.model_dump_json()
    prompts = [call.prompt for call in fleet.calls("odd")[before:]]
    assert len(prompts) == len(set(prompts)) > 0


def test_room_that_is_not_used_does_not_count_against_anthropics_limit(fleet):
    assert answered(fleet.submit(["claude"], questions(12)))
    gap_ms = float(fleet.cluster.redis.hget(key("provider", spec_of(fleet, "claude").key), "gap"))
    counted, used = gap_ms * 600_000 / 60_000, fleet.calls("claude")[-1].tokens
    assert 0.7 * used < counted < 2 * used < 16_000


@pytest.mark.parametrize(("name", "per_minute"), [("input", 300_000), ("output", 60_000)])
def test_input_and_output_limits_are_paced_whether_declared_or_stated(fleet, name, per_minute):
    fleet.set(["output"], headers={"anthropic-ratelimit-output-tokens-limit": per_minute})
    assert answered(fleet.submit([name], questions(1), cache=False))
    since = now(fleet)
    assert answered(fleet.submit([name], questions(15), cache=False))
    calls = fleet.calls(name)[1:]
    assert_paced(calls, since, 0.8 * 60 * min(call[f"{name}_tokens"] for call in calls) / per_minute)
    assert fleet.health(name)[f"{name}_tpm"] == per_minute


def test_cache_writes_are_booked_and_keep_within_the_cap(fleet):
    fleet.set(["writes"], cache_use=(0, 1))
    batch = fleet.submit(["writes"], questions(30), max_cost=0.6)
    assert set(statuses(batch)) == {"answered", "over_budget"}
    bill = sum(call.input_tokens for call in fleet.paid("writes")) * 125 / 1e6
    assert batch.status()["cost_usd"] == pytest.approx(bill)
    assert bill <= 0.6
