"""One contract for the direct client and LiteLLM, over real HTTP."""

import json
import os
import socket
import subprocess
import sys
import traceback

import pytest

from orchestra.context.prompt import response_schema
from orchestra.errors import InputError
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from tests.support.provider_requests import KEY, MODELS, RECORDS, make_request
from tests.support.provider_shapes import ERRORS, completion_body

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

KINDS = [kind for kind in ERRORS if kind not in ("down", "internal", "bad_request")]
SCHEMA = response_schema()


def direct(sim, **fields):
    return build_provider(ProviderConfig(**sim.config("a", **fields)))


def failure_of(provider, request=None):
    with pytest.raises(ProviderError) as caught:
        provider.complete(request or make_request())
    return caught.value


def test_a_reply_carries_its_answer_sources_and_bill(sim, connect):
    response = connect().complete(make_request())
    (call,) = sim.calls
    assert "[limit] The API allows 250" in call.prompt
    assert KEY in str(call.headers)
    assert (response.subtask_id, response.role, response.provider) == ("q1", "support", "a")
    assert response.content.startswith("The API allows 250")
    assert (response.sources, response.form, response.refused, response.meta) == (list(RECORDS), "json", False, {})
    assert (response.input_tokens, response.output_tokens) == (call.input_tokens, call.output_tokens)
    assert response.tokens == call.output_tokens


def test_prepared_messages_are_sent_as_they_are(sim, connect):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Ça va ?"}]
    request = make_request(messages=messages)
    connect().complete(request)
    assert sim.calls[0].prompt == "Be brief.\nÇa va ?"
    assert request.messages == messages


@pytest.mark.parametrize("kind", KINDS)
def test_each_error_has_its_kind_and_is_not_retried(sim, connect, kind):
    sim.set("a", error=kind)
    error = failure_of(connect())
    assert (error.kind, error.maybe_billed, len(sim.calls)) == (kind, kind == "timeout", 1)


@pytest.mark.parametrize(("fault", "says_down"), [("down", True), ("internal", False)])
def test_a_500_does_not_say_that_the_provider_is_down(sim, connect, fault, says_down):
    sim.set("a", error=fault)
    error = failure_of(connect())
    assert (error.kind, error.says_down) == ("unavailable", says_down)


@pytest.mark.parametrize("wrap", [str, lambda text: {"answer": text, "claims": [{"text": text, "sources": [text]}]}])
def test_a_lone_surrogate_or_nul_in_a_reply_can_be_stored(sim, connect, wrap):
    sim.set("a", reply=lambda _: wrap("It allows \ud83d 250\x00."))
    assert "250" in connect().complete(make_request()).model_dump_json()


@pytest.mark.parametrize("shape", ["anthropic", "gemini"])
def test_a_compatible_endpoint_may_word_errors_as_its_vendor_does(sim, shape):
    provider = direct(sim)
    for kind in KINDS:
        sim.set("a", error=kind, shape=shape, retry_after_s=7)
        assert failure_of(provider).kind == kind


def test_a_long_retry_after_is_reported_and_not_slept(sim, connect):
    sim.set("a", error="rate_limited", retry_after_s=120.5)
    assert failure_of(connect()).retry_after_s == 120.5


@pytest.mark.parametrize(("fault", "kind"), [("hang", "timeout"), ("drop", "unavailable")])
def test_a_call_lost_after_sending_may_be_billed(sim, connect, fault, kind):
    sim.set("a", error=fault)
    error = failure_of(connect(timeout_s=0.2 if fault == "hang" else 30))
    assert (error.kind, error.maybe_billed) == (kind, True)
    assert len(sim.calls) <= 1


def test_a_refused_connection_is_not_billed(connect):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        error = failure_of(connect(api_base=f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1"))
    assert (error.kind, error.maybe_billed) == ("unavailable", False)


@pytest.mark.parametrize("status", [400, 401, 500])
def test_an_echoed_key_stays_out_of_the_error(sim, connect, status):
    sim.set("a", raw=(status, {"error": {"message": f"We got {KEY}"}}))
    error = failure_of(connect())
    assert KEY not in repr(error) + "".join(traceback.format_exception(error))


def test_a_page_that_is_no_completion_is_an_error(sim, connect):
    sim.set("a", raw=(200, "<html>Welcome</html>"))
    assert failure_of(connect()).kind == "unavailable"


@pytest.mark.parametrize(
    ("content", "finish_reason", "form", "refused"),
    [
        ("It allows 250.", "stop", "plain", False),
        ("It allows 2", "length", "cut", False),
        ('{"answer": "It allows 2', "length", "cut", False),
        ('{"answer": "The records do not say.", "claims": []}', "stop", "json", False),
        (None, "stop", "plain", True),
        (None, "length", "cut", True),
        ("It allows", "content_filter", "plain", True),
        ("I'm sorry, but I can't help with that.", "stop", "plain", True),
    ],
)
def test_a_200_is_not_always_an_answer(sim, connect, content, finish_reason, form, refused):
    sim.set("a", reply=lambda _: content, finish_reason=finish_reason)
    response = connect(max_tokens=600).complete(make_request())
    assert (response.form, response.refused) == (form, refused)
    assert response.input_tokens == sim.calls[0].input_tokens


def test_missing_usage_is_unknown_not_zero(sim, connect):
    sim.set("a", usage=False)
    response = connect().complete(make_request())
    assert (response.input_tokens, response.output_tokens) == (None, None)
    assert response.tokens > 0


def test_limits_are_read_from_headers(sim, connect, client):
    names = ("x-ratelimit-limit-requests", "x-ratelimit-limit-tokens")
    if client == "litellm-anthropic":
        names = ("anthropic-ratelimit-requests-limit", "anthropic-ratelimit-tokens-limit")
    sim.set("a", headers=dict(zip(names, (500, 90000), strict=True)))
    expected = None if client == "litellm-gemini" else {"rpm": 500, "tpm": 90000}  # Gemini has no such headers
    assert connect().complete(make_request()).meta.get("limits") == expected


def test_a_rejected_schema_is_dropped(sim, connect, client):
    parameter = {"litellm-anthropic": "output_format", "litellm-gemini": "response_json_schema"}
    sim.set("a", rejects=parameter.get(client, "response_format"))
    provider = connect()
    for _ in range(2):
        assert provider.complete(make_request(response_schema=SCHEMA)).sources
    assert [(call.status, '"required"' in json.dumps(call.body)) for call in sim.calls] == [
        (400, True),
        (200, False),
        (200, False),
    ]


def test_one_bad_request_does_not_cost_the_others_their_schema(sim, connect):
    sim.set("a", error="bad_request", only_if="poison")
    provider = connect()
    assert failure_of(provider, make_request("poison", response_schema=SCHEMA)).kind == "bad_request"
    provider.complete(make_request(response_schema=SCHEMA))
    assert '"required"' in json.dumps(sim.calls[-1].body)


def test_a_local_endpoint_needs_no_key_and_is_not_given_openais(sim, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert direct(sim).complete(make_request()).sources
    assert KEY not in str(sim.calls[0].headers)
    assert sim.calls[0].body.keys() == {"model", "messages", "max_tokens"}


def test_the_key_and_account_are_sent_as_openai_reads_them(sim, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-2")
    direct(sim, api_key_env="SIM_KEY", api_base=f"{sim.url}/a/v1/").complete(make_request())
    sent = [sim.calls[0].headers[name] for name in ("authorization", "openai-organization", "openai-project")]
    assert sent == [f"Bearer {KEY}", "org-1", "proj-2"]


def test_a_redirect_is_followed(sim):
    sim.set("a", raw=(307, ""), headers={"location": f"{sim.url}/moved/v1/chat/completions"})
    assert direct(sim).complete(make_request()).sources
    assert [call.provider for call in sim.calls] == ["a", "moved"]


def test_an_endpoint_may_insist_on_max_completion_tokens(sim):
    provider = direct(sim)
    sim.set("a", raw=(400, {"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens'."}}))
    failure_of(provider)
    assert [call.body.get("max_completion_tokens") for call in sim.calls[:2]] == [None, 600]


def test_reasoning_is_billed_but_not_counted_as_length(sim):
    body = completion_body("openai", [{"type": "text", "text": "250"}], "stop", (50, 400))
    body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 397}
    sim.set("a", raw=(200, body))
    response = direct(sim).complete(make_request())
    assert (response.content, response.tokens, response.output_tokens) == ("250", 3, 400)


def test_a_model_without_a_vendor_is_refused_before_any_call():
    with pytest.raises(InputError, match="VENDOR/MODEL"):
        build_provider(ProviderConfig(name="a", model="no-such-thing"))


def test_a_vendor_key_that_is_not_set_parks_the_provider(sim, monkeypatch):
    for variable in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    assert failure_of(direct(sim, model=MODELS["litellm-anthropic"])).kind == "bad_key"


GEVENT_CALLS = """
from gevent import monkey; monkey.patch_all()
import gevent, sys
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from tests.support.provider_requests import make_request
provider = build_provider(ProviderConfig.model_validate_json(sys.argv[1]))
calls = [gevent.spawn(provider.complete, make_request()) for _ in range(500)]
print(sum(bool(call.get().sources) for call in calls), "litellm" in sys.modules)
"""


def test_the_direct_client_holds_500_calls_at_once_under_gevent(sim):
    sim.set("a", gather=500)
    command = [sys.executable, "-c", GEVENT_CALLS, json.dumps(sim.config("a"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    assert done.stdout.split() == ["500", "False"], done.stderr[-2000:]
    assert sim.peak_in_flight == 500
