import pytest

from orchestra.errors import InputError
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.mock import MockProvider
from orchestra.providers.router import CallLog, Router
from orchestra.providers.routing import route
from orchestra.schemas.scenario import CapabilityProfile
from tests.support.provider_requests import make_request
from tests.support.provider_sim import ProviderSim

PROFILES = [
    CapabilityProfile(name="p", provider="a"),
    CapabilityProfile(name="pinned", provider="a", pin_provider=True),
]


@pytest.fixture
def sim():
    with ProviderSim() as sim:
        yield sim


@pytest.fixture
def router(sim):
    return Router([build_provider(ProviderConfig(**sim.config(name))) for name in "ab"], PROFILES)


def called(sim):
    return "".join(call.provider for call in sim.calls)


def test_route_puts_health_before_preference_before_load():
    free, pinned = PROFILES
    assert route(free, "cba", {}, {"a": 9, "c": 2, "b": 1}) == ["a", "b", "c"]
    assert route(free, "abc", {"a": 5, "b": 1, "c": 0}, {}) == ["c", "b", "a"]
    assert route(pinned, ["a", "b"], {"a": 5}, {}) == ["a"]
    assert route(pinned, ["b", "c"], {}, {}) == ["b", "c"]


def test_a_limited_provider_is_skipped_for_three_calls(sim, router):
    sim.set("a", error="rate_limited", retry_after_s=120)
    log = CallLog(round=2)
    assert router.call(make_request(), "p", journal=log).provider == "b"
    assert [(event.provider, event.reasons) for event in log.events] == [("a", ["error: rate_limited"])]
    (record,) = log.calls
    assert (record.round, record.step, record.attempt, record.model) == (2, "q1", 1, "openai/sim-b")
    assert record.cost_usd == pytest.approx((sim.calls[1].input_tokens + 4 * sim.calls[1].output_tokens) / 1e6)
    sim.set("a", error=None)
    for _ in range(4):
        router.call(make_request(), "p")
    assert called(sim) == "abbbba"


def test_a_cooldown_also_ends_when_its_wait_is_over(sim, router):
    sim.set("a", error="rate_limited", retry_after_s=0)
    for _ in range(2):
        router.call(make_request(), "p")
    assert called(sim) == "abab"


@pytest.mark.parametrize("fault", [{"error": "too_long"}, {"reply": lambda _: "I cannot help with that."}])
def test_one_questions_fault_cools_nothing(sim, router, fault):
    sim.set("a", **fault)
    assert [router.call(make_request(), "p").provider for _ in range(2)] == ["b", "b"]
    assert called(sim) == "abab"


def test_an_outage_everywhere_is_a_value_and_cooling_providers_are_still_tried(sim, router):
    for name in "ab":
        sim.set(name, error="unavailable")
    response = router.call(make_request(), "p")
    assert response.refused
    assert response.content.startswith("provider error: unavailable")
    sim.set("b", error=None)
    assert not router.call(make_request(), "p").refused


def test_a_pinned_profile_never_fails_over(sim, router):
    sim.set("a", error="unavailable")
    assert router.call(make_request(), "pinned").refused
    assert called(sim) == "a"


def test_calls_with_no_reported_usage_are_booked_at_their_worst(sim, router):
    sim.set("a", error="drop")
    sim.set("b", usage=False)
    log = CallLog()
    router.call(make_request(), "p", journal=log)
    assert [(record.outcome, record.output_tokens) for record in log.calls] == [("lost", 600), ("used", 600)]
    assert all(record.cost_usd > 600 * 4 / 1e6 for record in log.calls)


def test_a_degrading_mock_is_reported_then_avoided_and_its_usable_reply_kept():
    router = Router([MockProvider("a", degrade_after=2, latency_s=0), MockProvider("b", latency_s=0)], PROFILES)
    log = CallLog()
    assert "".join(router.call(make_request(), "p", journal=log).provider for _ in range(8)) == "aabaabab"
    assert [event.reasons[0] for event in log.events] == ["refusal", "refusal", "latency"]
    assert [record.outcome for record in log.calls].count("discarded") == 2


def test_a_foreign_exception_is_named_by_its_type():
    log = CallLog()
    Router([MockProvider("a", fail_after=0), MockProvider("b")], PROFILES).call(make_request(), "p", journal=log)
    assert [event.reasons for event in log.events] == [["error: RuntimeError"]]


@pytest.mark.parametrize("names", ["", "aa"])
def test_providers_must_exist_and_differ(names):
    with pytest.raises(InputError):
        Router([MockProvider(name) for name in names], PROFILES)


def test_the_last_provider_up_is_not_cooled_for_slowness():
    class Slowing(MockProvider):
        def complete(self, request):
            return super().complete(request).model_copy(update={"latency_s": latency_s})

    router = Router([Slowing(name, latency_s=0) for name in "ab"], PROFILES, cooldown_calls=100)
    latency_s, log = 0.2, CallLog()
    for provider in [*router.providers.values()] * 20:
        router.detector.observe(provider.complete(make_request()))
    latency_s = 25
    order = "".join(router.call(make_request(), "p", journal=log).provider for _ in range(12))
    assert {event.provider for event in log.events} == {"a", "b"}
    assert order == "aaa" + "b" * 9
