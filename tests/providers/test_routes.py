"""Tools on models that take them only with their thinking off, or only on /responses."""

import json
import time

import pytest

from orchestra import Orchestrator, hook
from orchestra.plugins.loading import search
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from orchestra.providers.routes import listed_route
from orchestra.schemas.calls import marks
from tests.support.cluster import depots
from tests.support.provider_requests import KEY, make_request
from tests.support.provider_routes import Endpoint, gpt

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier", "ignore:Accessing the 'model_")

STREAMED = pytest.mark.parametrize("streamed", [False, True])


@pytest.fixture(params=["openai", "azure"])
def reach(request, monkeypatch):
    monkeypatch.setenv("SIM_KEY", KEY)
    with Endpoint() as endpoint:

        def reach(answer, model="sim", **fields):
            endpoint.answer = answer
            model = f"{request.param}/{model}"
            fields |= {} if "token_command" in fields else {"api_key_env": "SIM_KEY"}
            config = ProviderConfig(name="a", model=model, api_base=endpoint.url, **fields)
            return build_provider(config), endpoint.seen

        yield reach


def ways(seen):
    return [
        f"{each.path.partition('?')[0].rpartition('/')[2]} {each.body.get('reasoning_effort', '')}".strip()
        for each in seen
    ]


def ask(provider, streamed=False, **fields):
    return provider.complete(make_request(on_chunk=(lambda *_: None) if streamed else None, **fields))


@STREAMED
@pytest.mark.parametrize(
    ("model", "refused", "taken"),
    [
        ({}, ["completions"], "completions none"),
        ({"thinking_off": False}, ["completions", "completions none"], "responses"),
        ({"chat": False}, ["completions"], "responses"),
    ],
)
def test_an_error_teaches_the_route_that_takes_tools(reach, model, refused, taken, streamed):
    provider, seen = reach(gpt(**model))
    scenario = depots(pinned=True, max_turns=2)
    scenario.roles[0].tools = ["calculator"]
    plugins = [hook("chunk")(lambda chunk: None)] * streamed
    run = Orchestrator(scenario, [provider], plugins=plugins).run("How many crates does the Arden depot store?")
    assert (run.synthesis.answer, run.synthesis.review) == ("700 crates.", [])
    assert ways(seen) == [*refused, taken, taken]
    assert [(call.input_tokens, call.output_tokens) for call in run.calls] == [(90, 40)] * 2
    assert (seen[-1].body["tool_choice"], '"700"' in json.dumps(seen[-1].body)) == ("none", True)
    assert KEY in seen[-1].headers.get("api-key", "") + seen[-1].headers.get("authorization", "")


def test_calls_without_tools_go_on_thinking(reach):
    provider, seen = reach(gpt())
    assert (len(ask(provider, tools=[search.schema]).tool_calls), ask(provider).content) == (1, "700 crates.")
    assert ways(seen)[-1] == "completions"


def test_an_effort_that_was_named_is_kept(reach):
    provider, seen = reach(gpt(), params={"reasoning_effort": "high"})
    assert ask(provider, tools=[search.schema]).tool_calls
    assert ways(seen) == ["completions high", "responses"]
    assert seen[-1].body["reasoning"]["effort"] == "high"


def test_headers_and_a_token_reach_responses(reach):
    provider, seen = reach(gpt(), "gpt-5-pro", headers={"x-team": "blue"}, token_command="echo Hunter-7")
    ask(provider)
    assert (seen[0].headers["x-team"], seen[0].headers["authorization"]) == ("blue", "Bearer Hunter-7")


def test_a_keyless_endpoint_gets_no_key_on_responses_and_keeps_its_query(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Endpoint(gpt()) as endpoint:
        ask(
            build_provider(ProviderConfig(name="a", model="openai/o3-pro", api_base=f"{endpoint.url}/v1?api-version=1"))
        )
    assert (endpoint.seen[0].path, KEY in str(endpoint.seen)) == ("/v1/responses?api-version=1", False)


def test_an_endpoint_without_responses_fails_with_the_reason_and_is_not_parked(reach):
    provider, _ = reach(gpt(responses=False), params={"reasoning_effort": "high"})
    with pytest.raises(ProviderError, match="reasoning_effort") as caught:
        ask(provider, tools=[search.schema])
    assert caught.value.kind == "bad_request"


@STREAMED
def test_a_listed_model_goes_straight_to_responses_with_its_room_and_schema(reach, streamed):
    provider, seen = reach(gpt(chat=False), "prod", base_model="openai/gpt-5-pro", max_tokens=900)
    reply = ask(provider, streamed, response_schema={"type": "object"})
    assert (reply.content, reply.form, reply.reasoning_tokens) == ("700 crates.", "json", 3)
    ((_, body, _),) = seen
    assert (body["model"], body["max_output_tokens"], body["store"]) == ("prod", 900, False)
    assert body["text"]["format"]["schema"]["type"] == "object"
    assert streamed or marks(reply).limits == {"rpm": 500}


@STREAMED
def test_an_incomplete_response_is_a_cut_reply(reach, streamed):
    reply = ask(reach(gpt(status="incomplete"), "gpt-5-pro", max_tokens=40)[0], streamed)
    assert (reply.form, reply.input_tokens, reply.output_tokens) == ("cut", 90, 40)


@STREAMED
@pytest.mark.parametrize(
    ("kind", "piece", "gap_s"), [("timeout", " ", 0.02), ("too_large", " " * 10**6, 0)], ids=["slow", "large"]
)
def test_deadlines_and_sizes_hold_on_responses(reach, kind, piece, gap_s, streamed):
    def endless():
        for _ in range(500):
            time.sleep(gap_s)
            yield json.dumps({"type": "response.output_text.delta", "delta": piece, "item_id": "m", "output_index": 0})

    provider, _ = reach(lambda *_: (200, endless()), "gpt-5-pro", max_tokens=40, timeout_s=0.3 if gap_s else 30)
    with pytest.raises(ProviderError) as caught:
        ask(provider, streamed)
    assert (caught.value.kind, caught.value.maybe_billed) == (kind, True)


@STREAMED
def test_a_response_that_is_not_whole_is_an_error_that_may_be_billed(reach, streamed):
    def broken(path, body):
        return 200, gpt()(path, body)[1][:-1] if streamed else {"object": "other"}

    with pytest.raises(ProviderError) as caught:
        ask(reach(broken, "gpt-5-pro")[0], streamed)
    assert (caught.value.kind, caught.value.maybe_billed) == ("unavailable", True)


@pytest.mark.parametrize(
    ("model", "fields", "route"),
    [
        ("openai/gpt-6-luna", {}, "chat without thinking"),
        ("openai/gpt-6-luna", {"params": {"reasoning_effort": "low"}}, "responses"),
        ("openai/gpt-6-luna", {"params": {"reasoning_effort": "none"}}, "chat"),
        ("openai/gpt-6-luna", {"api_base": "http://127.0.0.1:9/v1"}, "chat"),
        ("openai/gpt-6-astra", {}, "responses"),
        ("azure/prod", {"base_model": "azure/gpt-6-astra"}, "responses"),
        ("openai/gpt-5.4", {}, "chat"),
        ("openai/gpt-5.4", {"params": {"reasoning_effort": "low"}}, "responses"),
        ("openai/gpt-4o", {}, "chat"),
        ("anthropic/claude-haiku-5-5", {}, "chat"),
    ],
)
def test_the_listed_route_of_tools(model, fields, route):
    config = ProviderConfig(name="a", model=model, **fields)
    assert (listed_route(config, has_tools=True), listed_route(config, has_tools=False)) == (route, "chat")
