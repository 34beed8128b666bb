"""Errors inside a 200, and whose fault a 400 is: on both clients, streamed or not."""

import json

import pytest

from orchestra.providers import rejections
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError, http_error, remedy
from orchestra.providers.router import CallLog, Router
from tests.support.provider_requests import KEY, make_request
from tests.support.provider_shapes import completion_body

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")
openai_protocol = pytest.mark.parametrize("client", ["direct", "litellm-openai"])

SCHEMA = {"type": "object", "properties": {"marker": {"type": "string"}}}
NO_CREDIT = {"code": 402, "message": f"Insufficient credits for {KEY}"}


@pytest.fixture(params=["whole", "streamed"])
def ask(request):
    hook = {"on_chunk": lambda *_: None} if request.param == "streamed" else {}
    return lambda *question, **fields: make_request(*question, **fields, **hook)


def failure_of(provider, request):
    with pytest.raises(ProviderError) as caught:
        provider.complete(request)
    return caught.value


def has_schema(call):
    return "marker" in json.dumps(call.body)


@openai_protocol
@pytest.mark.parametrize(
    ("top", "choice", "kind", "billed"),
    [
        ({"error": NO_CREDIT}, None, "no_credit", False),
        ({"error": {"code": "insufficient_quota", "message": "Pay."}}, None, "no_credit", False),
        ({"error": NO_CREDIT}, {}, "no_credit", True),
        ({}, {"error": NO_CREDIT}, "no_credit", True),
        ({}, {"error": {"code": "429", "message": "Slow down"}, "finish_reason": "error"}, "rate_limited", True),
        ({}, {"finish_reason": "error"}, "unavailable", True),
    ],
)
def test_an_error_inside_a_200_is_that_error(sim, connect, ask, top, choice, kind, billed):
    body, request = top, ask()
    if choice is not None:
        body = completion_body("openai", "The limit is 2", "stop", (50, 4)) | top
        body["choices"][0] |= choice
    if request.on_chunk:
        body = f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n".replace('"message": {', '"delta": {')
        sim.set("a", headers={"content-type": "text/event-stream"})
    sim.set("a", raw=(200, body))
    error = failure_of(connect(), request)
    assert (error.kind, error.maybe_billed, len(sim.calls)) == (kind, billed, 1)
    assert KEY not in error.explained()


def test_an_answer_may_speak_of_an_error(sim, connect, ask):
    sim.set("a", reply=lambda _: {"answer": "error", "claims": [{"text": "error", "sources": ["limit"]}], "error": 402})
    assert connect().complete(ask()).content == "error"


def test_one_passing_400_leaves_schemas_on(sim, connect, ask):
    def mend(_):
        sim.set("a", raw=None)
        return True

    class Once(tuple):
        __bool__ = mend

    sim.set("a", raw=Once((400, {"error": {"message": "Something went wrong."}})))
    provider = connect()
    for _ in range(2):
        assert provider.complete(ask(response_schema=SCHEMA)).sources
    assert [(call.status, has_schema(call)) for call in sim.calls] == [(400, True), (200, False), (200, True)]


@openai_protocol
def test_a_rejected_schema_is_tried_again_later(sim, connect, ask, monkeypatch):
    monkeypatch.setattr(rejections, "REMEMBERED_S", 0)
    sim.set("a", rejects="response_format")
    provider = connect()
    provider.complete(ask(response_schema=SCHEMA))
    sim.set("a", rejects=None)
    provider.complete(ask(response_schema=SCHEMA))
    assert list(map(has_schema, sim.calls)) == [True, False, True]


def test_a_rejection_that_names_nothing_counts_once_it_keeps_coming():
    schemas, vague = rejections.SchemaSupport(), ProviderError("bad_request", "No.")
    for _ in range(10):
        schemas.note_rejected(vague, sent_at=0)
    assert schemas.is_on
    for _ in range(2):
        schemas.note_rejected(vague, sent_at=float("inf"))
    assert not schemas.is_on


@pytest.mark.parametrize(
    "said", ["max_tokens is too large: 900", "Quux is off", "'max_tokens' is 900, but the context length is 512"]
)
def test_a_400_that_every_request_gets_parks_the_provider(sim, connect, ask, said):
    sim.set("a", raw=(400, {"error": {"message": said}}))
    error = failure_of(connect(max_tokens=900), ask(response_schema=SCHEMA))
    assert (error.kind, remedy(error.kind), error.maybe_billed) == ("bad_settings", "park", False)
    assert said in error.explained()


def test_a_400_that_a_question_causes_fails_it_alone_for_one_booked_control(sim, connect, ask):
    sim.set("a", error="bad_request", only_if="poison")
    router, journal = Router([connect()], []), CallLog()
    for _ in range(3):
        assert "the request was rejected" in router.call(ask("poison"), "any", journal=journal).content
    (paid,), (booked,) = [call for call in sim.calls if call.status == 200], journal.calls
    assert (booked.input_tokens, booked.output_tokens) == (paid.input_tokens, paid.output_tokens)


@openai_protocol
def test_a_server_that_rejects_stream_options_is_asked_without_them(sim, connect):
    sim.set("a", rejects="stream_options")
    provider = connect()
    for _ in range(2):
        assert provider.complete(make_request(on_chunk=lambda *_: None, response_schema=SCHEMA)).sources
    assert [(call.status, has_schema(call)) for call in sim.calls] == [(400, True), (200, True), (200, True)]


def test_an_error_body_that_is_a_list_gives_its_message(sim, connect, ask):
    sim.set("a", raw=(400, [{"error": {"code": 400, "message": "Unknown name quux", "status": "INVALID_ARGUMENT"}}]))
    assert failure_of(connect(), ask()).detail == "HTTP 400: Unknown name quux"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"message": {"detail": [{"loc": ["body", "stream_options"], "msg": "Extra"}]}}, "body.stream_options: Extra"),
        ({"error": {"message": "Upstream", "metadata": {"raw": '{"error": "No seed"}'}}}, "Upstream: No seed"),
    ],
)
def test_a_nested_message_is_found(body, said):
    assert http_error(422, {}, json.dumps(body), now=0).detail == f"HTTP 422: {said}"


@pytest.mark.parametrize("kind", ["bad_key", "no_credit"])
def test_the_advice_names_the_keys_variable(sim, kind):
    sim.set("a", error=kind)
    provider = build_provider(ProviderConfig(**sim.config("a", api_key_env="SIM_KEY")))
    assert "SIM_KEY" in failure_of(provider, make_request()).advice
