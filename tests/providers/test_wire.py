"""Every call has a deadline and every reply a largest size, on each client."""

import json
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from tests.support.provider_floods import DRIPS
from tests.support.provider_requests import make_request
from tests.support.waiting import wait_for

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier", "ignore::DeprecationWarning:litellm")

PLAIN_AND_STREAMED = ({}, {"on_chunk": lambda *_: None})


def failure_of(provider, **fields):
    with pytest.raises(ProviderError) as caught:
        provider.complete(make_request(**fields))
    return caught.value


def direct(sim, **fields):
    return build_provider(ProviderConfig(**sim.config("a", **fields)))


def test_a_trickle_ends_at_the_timeout_and_its_connection_is_closed(sim, connect):
    provider = connect(timeout_s=1.5)
    connect().complete(make_request())  # a client's first call is slow
    with ThreadPoolExecutor(2 * len(DRIPS)) as threads:
        failures = []
        for mode in DRIPS:
            sim.set("a", error=mode)
            failures += [threads.submit(failure_of, provider, **fields) for fields in PLAIN_AND_STREAMED]
            wait_for(lambda: len(sim.calls) > len(failures), "the calls")  # noqa: B023
        assert {(each.result(10).kind, each.result().maybe_billed) for each in failures} == {("timeout", True)}
    wait_for(lambda: not sim.in_flight, "the connections to close")
    sim.set("a", error=None)
    assert provider.complete(make_request()).sources


@pytest.mark.parametrize("model", ["groq/sim", "ollama_chat/sim", "azure/sim", "mistral/sim"])
def test_the_limits_hold_where_litellm_builds_its_own_client(sim, model):
    provider = direct(sim, model=model, api_key_env="SIM_KEY", timeout_s=1)
    for mode, kind in {"huge_gzip": "too_large", "drip_headers": "timeout"}.items():
        sim.set("a", error=mode)
        assert failure_of(provider).kind == kind
        wait_for(lambda: not sim.in_flight, "the connection to close")


def test_a_request_that_is_never_read_ends_at_the_timeout(sim):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        provider = direct(sim, api_base=f"http://127.0.0.1:{deaf.getsockname()[1]}", timeout_s=0.5)
        assert failure_of(provider, messages=[{"role": "user", "content": "x" * 10**7}]).kind == "timeout"


def test_a_call_that_is_sent_again_keeps_its_deadline(sim, monkeypatch):
    provider, deadlines = direct(sim), []
    send = provider._send
    monkeypatch.setattr(provider, "_send", lambda *args: deadlines.append(args[2].deadline) or send(*args))
    sim.set("a", most_room=1000)
    provider.complete(make_request(max_tokens=2000))
    assert (len(deadlines), len(set(deadlines))) == (2, 1)


@pytest.mark.parametrize(
    ("mode", "kind", "said"),
    [("huge", "too_large", "MB"), ("huge_gzip", "too_large", "MB"), ("huge_error", "unavailable", "HTTP 503")],
)
def test_a_flood_is_cut_off_before_it_fills_memory(sim, connect, mode, kind, said):
    provider = connect(max_tokens=600)
    for fields in PLAIN_AND_STREAMED:
        sim.set("a", error=None)
        provider.complete(make_request(**fields))
        sim.set("a", error=mode)
        tracemalloc.start()
        try:
            error = failure_of(provider, **fields)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert (error.kind, error.maybe_billed, said in str(error)) == (kind, kind == "too_large", True)
        assert peak < 15e6
        wait_for(lambda: not sim.in_flight, "the connection to close")


def test_the_largest_size_grows_with_the_room(sim):
    sim.set("a", reply=lambda _: "word " * 220_000)
    assert str(failure_of(direct(sim))) == "the reply is too large (over 1 MB)"
    assert not direct(sim, max_tokens=64_000).complete(make_request()).refused


def test_a_stream_holds_no_more_text_than_a_plain_reply(sim):
    event = {"choices": [{"delta": {"content": "word " * 220_000}, "finish_reason": "stop"}]}
    sim.set("a", raw=(200, f"data: {json.dumps(event)}\n\n"), headers={"content-type": "text/event-stream"})
    assert str(failure_of(direct(sim), **PLAIN_AND_STREAMED[1])) == "the reply is too large (over 1 MB)"


def test_a_compressed_reply_is_read(sim, connect):
    sim.set("a", gzip=True)
    assert connect().complete(make_request()).sources
    sim.set("a", error="no_credit")
    assert failure_of(connect()).kind == "no_credit"


def test_other_traffic_is_not_limited_even_from_a_hook(sim):
    sizes = []

    def download(*_):
        sizes.append(len(httpx2.post(f"{sim.url}/large/v1").content))

    sim.set("large", raw=(200, "x" * 2_000_000))
    sim.set("a", reply=lambda _: "Yes.")
    direct(sim).complete(make_request(on_chunk=download))
    download()
    assert sizes == [2_000_000] * 2
