"""Native tool calling, in each protocol, over real HTTP."""

import json
from copy import deepcopy

import pytest

from orchestra import Orchestrator
from orchestra.plugins.loading import search
from orchestra.providers.config import ProviderConfig
from orchestra.providers.detector import sample_of
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from orchestra.providers.litellm_provider import LiteLLMProvider
from orchestra.providers.responses import read_completion
from orchestra.schemas.calls import AgentResponse, sent_bytes
from tests.support.cluster import depots
from tests.support.provider_requests import KEY, make_request
from tests.support.provider_shapes import SIGNATURE, tool_results
from tests.support.provider_sim import Asks

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

TOOLS = [search.schema]
ASKS = Asks([("search", {"query": "Brill"}), ("calculator", {"expression": "300 + 400"})])


def read(tool_calls, request=None, **choice):
    completion = {"choices": [{"message": {"content": None, "tool_calls": tool_calls}} | choice]}
    return read_completion(request or make_request(tools=TOOLS), "a", completion, {}, 0.1)


def test_a_whole_exchange(sim, connect, client):
    text = "Together they store 700 crates."
    answer = {"answer": text, "claims": [{"text": text, "confidence": 0.9, "sources": ["arden", "brill"]}]}
    sim.set("a", script=lambda body: answer if tool_results(body) else ASKS)
    scenario = depots(pinned=True, max_turns=2)
    scenario.roles[0].tools = ["search", "calculator"]
    result = Orchestrator(scenario, [connect()]).run("How many crates does the Arden depot store?")

    assert (result.synthesis.answer, result.synthesis.review) == (text, [])
    first, second = (call.body for call in sim.calls)
    assert '"calculator"' in json.dumps(first["tools"])
    found, total = tool_results(second)
    assert (found.startswith("Found"), total) == (True, "700")
    choices = [json.dumps(body.get("tool_choice") or body.get("toolConfig")).lower() for body in (first, second)]
    assert ["none" in choice for choice in choices] == [False, True]
    if client == "litellm-gemini":
        assert [part.get("thoughtSignature") for part in second["contents"][1]["parts"]] == [SIGNATURE, None]
        assert all(len(call.id) <= 40 for call in result.transcripts[0].turns[0].tool_calls)


@pytest.mark.parametrize("text", [None, "I cannot help without a search."])
def test_a_reply_that_asks_for_tools_is_usable_and_says_nothing_of_health(sim, connect, text):
    sim.set("a", script=lambda body: Asks(ASKS.calls, text))
    response = connect().complete(make_request(tools=TOOLS))
    assert [(call.name, json.loads(call.arguments)) for call in response.tool_calls] == ASKS.calls
    assert (response.content, response.refused) == (text or "", False)
    assert sample_of(response)[1:] == (0, 0.0, False)


@pytest.mark.parametrize("arguments", ['{"query": "x"}', '{"query": "cut sh', "[1]"])
def test_any_arguments_can_be_sent_back_and_the_request_is_left_alone(sim, connect, arguments):
    call = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": arguments}}
    messages = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Error: try again"},
    ]
    request = make_request(tools=deepcopy(TOOLS), messages=messages)
    before = sent_bytes(request)
    assert not connect().complete(request).refused
    assert (tool_results(sim.calls[0].body), sent_bytes(request)) == (["Error: try again"], before)


def test_calls_count_only_if_tools_were_offered_and_no_filter_objected():
    asked = [{"id": "c", "function": {"name": "search"}}]
    for response in (read(asked, make_request()), read(asked, finish_reason="content_filter")):
        assert (response.tool_calls, response.refused) == ([], True)


def test_missing_and_repeated_ids_become_unique():
    request = make_request(tools=TOOLS, messages=[{"role": "tool", "tool_call_id": "old", "content": ""}])
    given = ["x", "x", None, "", 7, "old", "call00000"]
    ids = [call.id for call in read([{"id": id_, "function": {"name": "f"}} for id_ in given], request).tool_calls]
    assert (ids[0], len({*ids, "old", ""})) == ("x", len(given) + 2)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ([{"function": {"name": "f", "arguments": {"a": 1}}}], [("f", '{"a":1}')]),
        ([{"function": {"name": "f", "arguments": " "}}, {"function": {"name": 5}}], [("f", "{}"), ("unnamed", "{}")]),
        ([{"function": {"name": "f", "arguments": {"a": "\ud800"}}, "extra_content": "\ud800"}], [("f", "null")]),
        ([None, "search", {"function": "search"}, {}], []),
        ("search", []),
    ],
)
def test_malformed_calls_can_be_stored(asked, expected):
    response = AgentResponse.model_validate_json(read(asked).model_dump_json())
    assert [(call.name, call.arguments) for call in response.tool_calls] == expected
    assert response.refused == (not expected)


def test_a_signature_from_an_openai_compatible_endpoint_is_kept():
    extra = {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
    assert read([{"id": "c", "index": 0, "function": {"name": "f"}} | extra]).tool_calls[0].extra == extra


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "smol does not support tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        (404, "No endpoints found that support tool use."),
        (500, "tools param requires --jinja flag"),
    ],
)
def test_a_model_that_rejects_tools_fails_only_the_request(sim, status, message):
    sim.set("a", raw=(status, {"error": {"message": message}}))
    with pytest.raises(ProviderError, match="takes no tools") as caught:
        build_provider(ProviderConfig(**sim.config("a"))).complete(make_request(tools=TOOLS))
    assert caught.value.kind == "bad_request"


def test_litellm_does_not_drop_tools_in_silence(sim):
    provider = LiteLLMProvider("a", "perplexity/sonar", api_base=sim.config("a")["api_base"], api_key=KEY)
    with pytest.raises(ProviderError, match="takes no tools"):
        provider.complete(make_request(tools=TOOLS))
    assert sim.calls == []
