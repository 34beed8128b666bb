"""Signed thinking goes back to the model that wrote it, and to no other."""

import json
from contextlib import ExitStack

import pytest

from orchestra import MockProvider, Orchestrator, hook
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.litellm_provider import LiteLLMProvider
from tests.support.cluster import depots
from tests.support.provider_requests import KEY
from tests.support.provider_routes import DETAILS, THINKING, Endpoint, claude, gemini, openrouter
from tests.support.provider_shapes import SIGNATURE, tool_results

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

VENDORS = {"claude": claude, "openrouter": openrouter, "gemini": gemini}


def connect(vendor, url, name):
    if vendor == "openrouter":
        return build_provider(ProviderConfig(name=name, model="openai/anthropic/claude", api_base=url))
    if vendor == "gemini":
        return LiteLLMProvider(name, "gemini/gemini-2.5-flash", api_base=url, api_key=KEY)
    thinking = {"type": "enabled", "budget_tokens": 1024}
    return LiteLLMProvider(name, "anthropic/claude-haiku-4-5", None, api_base=url, api_key=KEY, thinking=thinking)


def converse(providers, plugins=()):
    scenario = depots(max_turns=3)
    scenario.roles[0].tools = ["calculator"]
    result = Orchestrator(scenario, providers, plugins=plugins).run("How many crates does the Arden depot store?")
    assert result.synthesis.answer == "700 crates."


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("vendor", VENDORS)
def test_signed_thinking_is_sent_back_unchanged(vendor, streamed):
    with Endpoint(VENDORS[vendor]) as endpoint:
        converse([connect(vendor, endpoint.url, "a")], [hook("chunk")(lambda chunk: None)] * streamed)
    _, second = (seen.body for seen in endpoint.seen)
    assert "signed_by" not in json.dumps(second)
    if vendor == "claude":
        assert second["messages"][1]["content"][:3] == THINKING
    elif vendor == "openrouter":
        assert second["messages"][2]["reasoning_details"] == DETAILS
    else:
        assert second["contents"][1]["parts"][0]["thoughtSignature"] == SIGNATURE


@pytest.mark.parametrize(
    ("first", "then"), [("claude", "openrouter"), ("gemini", "openrouter"), ("openrouter", "claude")]
)
def test_no_other_vendor_gets_it_after_a_failover(first, then):
    def fails_after_one_turn(path, body):
        return (503, {"error": {"message": "Overloaded"}}) if tool_results(body) else VENDORS[first](path, body)

    with ExitStack() as stack:
        one, other = (stack.enter_context(Endpoint(answer)) for answer in (fails_after_one_turn, VENDORS[then]))
        converse([connect(first, one.url, "a"), connect(then, other.url, "b")])
    assert tool_results(other.seen[0].body) == ["700"]
    sent = json.dumps([seen.body for seen in other.seen])
    assert [each for each in ("Zmlyc3Q=", "aGlkZGVu", "I should add", SIGNATURE, "signed_by") if each in sent] == []


def test_nor_does_a_provider_of_ones_own():
    class Own(MockProvider):
        def complete(self, request):
            sent.append(json.dumps(request.messages))
            return super().complete(request).model_copy(update={"content": "700 crates."})

    sent = []
    with Endpoint(lambda path, body: (503, {}) if tool_results(body) else openrouter(path, body)) as endpoint:
        converse([connect("openrouter", endpoint.url, "a"), Own("b", latency_s=0)])
    assert [each in sent[0] for each in ("300 + 400", "Zmlyc3Q=", "signed_by")] == [True, False, False]
