"""Models that think, in one process, through every client and over real HTTP."""

import pytest

from orchestra import Router
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.providers import room
from orchestra.providers.config import ProviderConfig
from orchestra.providers.detector import ThrottleDetector
from orchestra.providers.factory import build_provider
from orchestra.providers.litellm_provider import LiteLLMProvider
from orchestra.providers.router import CallLog
from orchestra.providers.routing import prompt_window
from orchestra.schemas.calls import AgentResponse
from tests.support.provider_requests import KEY, RECORDS, make_request

UNLISTED = {
    "direct": "openai/sim",
    "litellm-openai": "hosted_vllm/sim",
    "litellm-anthropic": "anthropic/sim",
    "litellm-gemini": "gemini/sim",
}
STREAMED = {"on_chunk": lambda provider, text: None}


def provider_of(sim, **fields):
    return build_provider(ProviderConfig(**sim.config("a", api_key_env="SIM_KEY", **fields)))


def ask(provider, **fields):
    journal = CallLog()
    return Router([provider], []).call(make_request(**fields), "any", journal=journal), journal


def rooms(sim):
    return [call.room for call in sim.calls]


@pytest.mark.parametrize("streamed", [{}, STREAMED], ids=["whole", "streamed"])
@pytest.mark.parametrize("thinks", [3000, 580], ids=["no text", "half of the JSON"])
def test_a_reply_spent_on_thinking_is_journalled_and_asked_again_with_more_room(sim, client, streamed, thinks):
    sim.set("a", thinks=thinks)
    provider = provider_of(sim, model=UNLISTED[client])
    reply, journal = ask(provider, **streamed)
    assert (reply.form, reply.sources, journal.events) == ("json", list(RECORDS), [])
    assert [(call.attempt, call.outcome) for call in journal.calls] == [(0, "discarded"), (1, "used")]
    assert [call.output_tokens for call in journal.calls] == [call.output_tokens for call in sim.calls]
    ask(provider, **streamed)
    assert rooms(sim) == [600, 8000, 8000]


@pytest.mark.parametrize("thoughts", ["hidden", "tags", "field"])
@pytest.mark.parametrize("thinks", [3000, 580])
def test_thinking_is_seen_however_it_is_reported(sim, thoughts, thinks):
    sim.set("a", thinks=thinks, thoughts=thoughts)
    assert ask(provider_of(sim), **STREAMED)[0].form == "json"
    assert rooms(sim) == [600, 8000]


def test_a_long_answer_without_thinking_gets_no_more_room(sim):
    sim.set("a", reply=lambda _: "word " * 480, finish_reason="length")
    provider = provider_of(sim)
    assert [ask(provider)[0].form for _ in range(2)] == ["cut", "cut"]
    assert rooms(sim) == [600, 600]


def test_a_provider_that_is_called_directly_grows_by_itself_and_reports_all_its_tokens(sim):
    sim.set("a", thinks=20_000)
    provider = LiteLLMProvider("a", "openai/sim", api_base=f"{sim.url}/a/v1", api_key=KEY)
    reply = provider.complete(make_request())
    assert (reply.form, rooms(sim)) == ("json", [600, 8000, 64_000])
    assert reply.output_tokens == sum(call.output_tokens for call in sim.calls)


@pytest.mark.parametrize(
    ("fields", "sent"),
    [
        ({}, [600, 8000, 64_000]),
        ({"model": "openai/gpt-6-luna"}, [8000, 64_000]),
        ({"model": "openai/gpt-4.1-mini"}, [600, 8000, 32_768]),
        ({"model": "openai/gpt-6-luna", "max_tokens": 700}, [700]),
    ],
    ids=["unlisted", "listed", "its own limit", "the user's limit"],
)
def test_growth_ends_and_the_reply_says_why(sim, fields, sent):
    sim.set("a", thinks=10**6)
    reply, _ = ask(provider_of(sim, **fields))
    assert rooms(sim) == sent
    assert reply.refused
    assert f"{sent[-1]} tokens on thinking" in reply.content


def test_the_prompt_and_the_room_share_the_window(sim):
    sim.set("a", thinks=10**6)
    ask(provider_of(sim, context_window=4096))
    assert len(sim.calls) == 2
    assert 3000 < sim.calls[1].room <= 4096 - sim.calls[1].input_tokens
    small, large = (ProviderSpec("a", "m", thinks=True, context_window=size) for size in (8192, 100_000))
    assert (prompt_window([small]), prompt_window([large])) == (4096, 92_000)


def test_a_room_that_the_endpoint_refuses_is_halved_once_for_all(sim):
    sim.set("a", thinks=3000, most_room=4096)
    provider = provider_of(sim)
    assert [ask(provider)[0].form for _ in range(2)] == ["json", "json"]
    sim.set("a", thinks=5000)
    assert ask(provider)[0].refused
    assert rooms(sim) == [600, 8000, 4000, 4000, 4000]


@pytest.mark.parametrize(("fields", "is_answered"), [({}, True), ({"timeout_s": 0.2}, False)])
def test_a_model_that_may_think_is_waited_for_unless_the_user_set_a_timeout(sim, monkeypatch, fields, is_answered):
    monkeypatch.setattr(room, "_SHORTEST_TIMEOUT_S", 0.2)
    monkeypatch.setattr(room, "_SLOW_TOKENS_PER_S", 3000)  # 600 tokens in 0.2 s
    sim.set("a", thinks=300, latency_s=0.4)
    reply, journal = ask(provider_of(sim, **fields))
    assert (reply.refused, len(sim.calls)) == (not is_answered, 1)
    assert journal.calls[0].outcome == ("used" if is_answered else "lost")


def test_a_run_of_hard_questions_is_no_slowdown():
    def reply(thought):
        fields = {"latency_s": (thought + 100) / 50, "tokens": 100, "reasoning_tokens": thought}
        return AgentResponse(subtask_id="q", role="r", provider="a", content="Yes.", **fields)

    detector = ThrottleDetector()
    assert not any(detector.observe(reply(thought)) for thought in [500] * 30 + [20_000] * 10)
