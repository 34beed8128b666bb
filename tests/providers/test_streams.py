"""A streamed reply is the unstreamed one, or an error."""

import json

import pytest

from orchestra.plugins.loading import search
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from orchestra.providers.mock import MockProvider
from orchestra.providers.parsing import ReasoningFilter
from tests.support.provider_requests import make_request
from tests.support.provider_shapes import completion_body
from tests.support.provider_sim import Asks

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier", "ignore::DeprecationWarning:litellm")

TEXT = "Two hundred and fifty a second, señor."
CASES = {
    "json": {"headers": {"x-ratelimit-limit-requests": "500"}},
    "cut": {"reply": lambda prompt: TEXT, "finish_reason": "length"},
    "filtered": {"reply": lambda prompt: TEXT, "finish_reason": "content_filter"},
    "no usage": {"usage": False},
    "no text": {"reply": lambda prompt: None},
    "reasoning": {"reply": lambda prompt: f"<think>Let me see.</think>\n{TEXT}"},
    "tools": {"script": lambda body: Asks([("search", {"query": "limits"}), ("search", {"query": "bursts"})], "Wait.")},
}


def streamed(provider, **fields):
    pieces = []
    return provider.complete(make_request(on_chunk=lambda *piece: pieces.append(piece), **fields)), pieces


def comparable(response):
    # LiteLLM draws Gemini's call ids at random.
    return response.model_dump(exclude={"latency_s": True, "tool_calls": {"__all__": {"id"}}})


@pytest.fixture
def direct(sim):
    return build_provider(ProviderConfig(**sim.config("a")))


@pytest.mark.parametrize("case", CASES)
def test_the_response_equals_the_unstreamed_one(sim, connect, case):
    sim.set("a", **CASES[case])
    provider, tools = connect(), [search.schema]
    response, _ = streamed(provider, tools=tools)
    assert comparable(response) == comparable(provider.complete(make_request(tools=tools)))
    assert [bool(call.body.get("stream")) for call in sim.calls] == [True, False]


def test_only_visible_text_is_announced(sim, connect):
    sim.set("a", **CASES["reasoning"])
    names, texts = zip(*streamed(connect())[1], strict=True)
    assert (set(names), "".join(texts), len(texts) > 3) == ({"a"}, TEXT, True)


@pytest.mark.parametrize(
    ("text", "visible"),
    [("<think>a > b</think> <think>c</think> d e", "d e"), ("<b>x</b> <think>", "<b>x</b> <think>"), ("<think>a", "")],
)
def test_reasoning_is_held_back_letter_by_letter(text, visible):
    assert "".join(map(ReasoningFilter().visible, text)) == visible


@pytest.mark.parametrize("fault", ["drop", "end", "error", "stall", "trickle"])
def test_a_stream_that_does_not_finish_is_an_error_that_may_be_billed(sim, connect, fault):
    is_slow = fault in ("stall", "trickle")
    provider = connect(timeout_s=0.4 if is_slow else 30)
    sim.set("a", midway=fault)
    with pytest.raises(ProviderError) as caught:
        streamed(provider)
    assert (caught.value.kind, caught.value.maybe_billed) == ("timeout" if is_slow else "unavailable", True)
    assert "Error" not in str(caught.value)  # words, not the name of a library's class


@pytest.mark.parametrize("kind", ["rate_limited", "bad_key", "no_credit", "too_long", "unavailable"])
def test_errors_before_the_stream_mean_what_they_do_unstreamed(sim, connect, kind):
    sim.set("a", error=kind, retry_after_s=7)
    with pytest.raises(ProviderError) as caught:
        streamed(connect())
    assert (caught.value.kind, caught.value.retry_after_s, caught.value.maybe_billed) == (kind, 7, False)
    assert len(sim.calls) == 1


def test_an_endpoint_that_does_not_stream_gives_one_piece(sim, direct):
    sim.set("a", raw=(200, completion_body("openai", TEXT, "stop", (9, 5))))
    response, pieces = streamed(direct)
    assert (response.content, response.output_tokens, pieces) == (TEXT, 5, [("a", TEXT)])


def test_events_may_be_mislabelled_and_come_among_comments(sim, direct):
    chunk = '{"choices": [{"delta": {"content": "250"}, "finish_reason": "stop"}]}'
    events = f": wait\n\nevent: ping\n\ndata: {chunk}\n\ndata: [DONE]\n\n"
    sim.set("a", raw=(200, events), headers={"content-type": "text/plain"})
    assert streamed(direct)[0].content == "250"


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_whole_calls_that_share_an_index_stay_apart(sim, direct, index):
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} | index for name in "fg"]
    choices = [*({"delta": {"tool_calls": [call, None]}} for call in calls), {"finish_reason": "stop"}, None]
    body = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
    sim.set("a", raw=(200, body), headers={"content-type": "text/event-stream"})
    response, _ = streamed(direct, tools=[search.schema])
    assert [(call.id, call.name, call.arguments) for call in response.tool_calls] == [(n, n, "{}") for n in "fg"]


def test_the_mock_streams_its_answer():
    response, pieces = streamed(MockProvider("m"))
    assert len(pieces) > 1
    assert "".join(text for _, text in pieces) == response.content
