"""Both vendors' batch APIs over real HTTP, and what is made of their lines."""

import json
import re
import sys
import time
import tracemalloc

import pytest
from pydantic import ValidationError

from orchestra import Orchestrator
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.errors import InputError
from orchestra.providers.batches.base import Limits, Line, QueueFull, Result, ResultsGone, Search, SendAgain, new_token
from orchestra.providers.batches.factory import build_batch_api
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from orchestra.providers.prices import listed_entry
from orchestra.schemas.calls import marks
from tests.support.cluster import depots
from tests.support.provider_requests import KEY, make_request
from tests.support.provider_routes import THINKING, claude, gpt
from tests.support.provider_shapes import ERRORS
from tests.support.provider_sim import Asks
from tests.support.waiting import wait_for

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier", "ignore:Accessing the 'model_")

MODELS = {"openai": "openai/sim", "anthropic": "anthropic/claude-haiku-5-5"}
SCHEMA = {
    "type": "object",
    "properties": {"answer": {"type": "string"}, "fields": {"type": "object", "properties": {}}},
    "required": ["answer"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {"type": "object", "properties": {}}}}]


@pytest.fixture(params=MODELS)
def vendor(request):
    return request.param


@pytest.fixture
def config(sim, vendor):
    usual = {"model": MODELS[vendor], "api_key_env": "SIM_KEY", "batch_api": True}
    return lambda **fields: ProviderConfig(**sim.config("a", **usual | fields))


@pytest.fixture
def api(config):
    return build_batch_api(config())


def question(text="How many requests does the API allow?", **fields):
    return make_request(text, **{"max_tokens": 600} | fields)


def questions(count):
    return [question(f"Question {number}?") for number in range(count)]


def create(api, requests, token, tried=""):
    with api.draft(token) as draft:
        assert all(draft.add(str(number), api.line(each, tried)) for number, each in enumerate(requests))
        return api.create(draft)


def over(api, batch_id):
    wait_for(lambda: api.poll(batch_id).state != "running", "the batch to end")
    return api.poll(batch_id)


def results_of(api, requests, tried=""):
    batch_id = create(api, requests, token := new_token(), tried)
    assert over(api, batch_id).state == "ended"
    return sorted(api.results(batch_id, token), key=lambda result: int(result.call_id))


def answered(api, request):
    outcome = SendAgain("")
    while isinstance(outcome, SendAgain):
        (result,) = results_of(api, [request], outcome.tried)
        outcome = api.read(request, result, outcome.tried)
    return outcome


@pytest.mark.parametrize(
    ("behaviour", "fields"),
    [
        ({}, {}),
        ({"cache_use": (0.5, 0.25)}, {"response_schema": SCHEMA}),
        ({"script": lambda body: Asks([("search", {"query": "Bü\nro"})])}, {"tools": TOOLS}),
        ({"thinks": 300}, {"max_tokens": 8000}),
        ({"thinks": 900}, {}),
    ],
    ids=["plain", "schema", "tools", "thinking", "starved"],
)
def test_a_line_is_the_live_request_and_gives_the_live_reply(sim, config, api, behaviour, fields):
    sim.set("a", **behaviour)
    live = build_provider(config()).complete(question(**fields))
    batched = answered(api, question(**fields, on_chunk=print))
    assert [bool(call.batch) for call in sim.calls] == [False, True]
    assert sim.calls[0].body == sim.calls[1].body
    varying = {"latency_s": True, "tool_calls": {"__all__": {"id"}}}
    assert batched.model_dump(exclude=varying) == live.model_dump(exclude=varying)
    for name in ("cache_read", "cache_write", "starved_at", "no_evidence"):
        assert getattr(marks(batched), name) == getattr(marks(live), name)
    created = sim.batches.asked("a", "create")[0].headers
    for name in ("authorization", "x-api-key", "anthropic-version", "anthropic-beta"):
        assert created.get(name) == sim.calls[0].headers.get(name)


def test_results_are_matched_by_id_and_then_deleted(sim, api):
    sim.set("a", reply=lambda prompt: {"answer": re.search(r"Question (\d\?)", prompt)[1]})
    sim.batches.set("a", line_error=lambda prompt: "too_long" if "Question 3?" in prompt else None)
    requests, token = questions(8), new_token()
    over(api, batch_id := create(api, requests, token))
    results = {int(result.call_id): result for result in api.results(batch_id, token)}
    with pytest.raises(ProviderError, match="too long"):
        api.read(requests[3], results.pop(3))
    assert {n: api.read(requests[n], result).content for n, result in results.items()} == {
        n: f"{n}?" for n in range(8) if n != 3
    }
    for _ in range(2):
        api.delete(batch_id, token)
    assert sim.batches.left("a") == []
    with pytest.raises(ResultsGone):
        list(api.results(batch_id, token))
    assert api.poll("no/such").state == "gone"


@pytest.mark.parametrize("error", ERRORS)
def test_a_failed_line_is_the_live_error_and_is_not_billed(sim, config, api, error):
    sim.set("a", error=error)
    with pytest.raises(ProviderError) as live:
        build_provider(config()).complete(question())
    with pytest.raises(ProviderError) as batched:
        answered(api, question())
    assert (batched.value.explained(), batched.value.maybe_billed) == (live.value.explained(), False)


@pytest.mark.parametrize("body", ["null", "{}"])
def test_a_success_that_cannot_be_read_counts_as_paid(api, body):
    with pytest.raises(ProviderError) as failed:
        api.read(question(), Result("0", "replied", 200, body))
    assert (failed.value.kind, failed.value.maybe_billed) == ("unavailable", True)


def test_a_rejection_beside_a_success_needs_no_control(sim, api):
    sim.set("a", error="bad_request", only_if="Question 1?")
    requests = questions(2)
    with pytest.raises(ProviderError, match="the request was rejected"):
        api.read(requests[1], results_of(api, requests)[1])


def test_a_refused_form_is_sent_again_and_any_process_reads_the_reply(sim, config, api):
    request = question(response_schema=SCHEMA)
    plain = json.loads(api.line(question()).body)
    sim.set("a", rejects=min(json.loads(api.line(request).body).keys() - plain.keys()))
    again = api.read(request, *results_of(api, [request]))
    (result,) = results_of(api, [request], again.tried)
    assert [(call.status, call.body == plain) for call in sim.calls] == [(400, False), (200, True)]
    for reader in (api, build_batch_api(config())):
        assert "250 requests" in reader.read(request, result, again.tried).content
    assert api.line(request) != api.line(request, again.tried)


@pytest.mark.parametrize(
    ("model", "params", "answer", "endpoints"),
    [
        ("openai/sim", {}, gpt(thinking_off=False), ["/v1/chat/completions"] * 2 + ["/v1/responses"]),
        ("anthropic/claude-haiku-4-5", {"reasoning_effort": "low"}, claude, ["/v1/messages"]),
    ],
)
def test_tools_on_a_model_that_thinks(sim, model, params, answer, endpoints):
    config = ProviderConfig(**sim.config("a", model=model, params=params, api_key_env="SIM_KEY", batch_api=True))
    api, lines = build_batch_api(config), []

    def complete(request):
        request, outcome = request.model_copy(update={"max_tokens": 8000}), SendAgain("")
        while isinstance(outcome, SendAgain):
            lines.append(line := api.line(request, outcome.tried))
            status, body = answer(line.endpoint, json.loads(line.body))
            outcome = api.read(request, Result("0", "replied", status, json.dumps(body)), outcome.tried)
        return outcome

    scenario = depots(pinned=True, max_turns=2)
    scenario.roles[0].tools = ["calculator"]
    provider = build_provider(config)
    provider.complete = complete
    run = Orchestrator(scenario, [provider]).run("How many crates has Arden?")
    assert (run.synthesis.answer, sim.calls) == ("700 crates.", [])
    assert [line.endpoint for line in lines] == endpoints * 2
    if answer is claude:
        assert json.loads(lines[1].body)["messages"][1]["content"][:3] == THINKING


@pytest.mark.parametrize("outcome", ["expired", "cancelled"])
def test_what_never_ran_is_told_from_what_was_paid(sim, api, outcome):
    sim.batches.set("a", ends_after_s=None)
    batch_id = create(api, questions(4), token := new_token())
    assert api.poll(batch_id).state == "running"
    sim.batches.expire("a") if outcome == "expired" else api.cancel(batch_id)
    assert over(api, batch_id).state == "ended"
    api.cancel(batch_id)
    assert sorted(result.outcome for result in api.results(batch_id, token)) == [outcome] * 2 + ["replied"] * 2


@pytest.mark.parametrize("fault", ["lose_reply", "gateway_error"])
def test_a_batch_is_found_after_its_creation_lost_its_reply(sim, api, vendor, fault):
    sim.batches.set("a", ends_after_s=None, page=1)
    sim.batches.fault("a", "create", fault)
    token, since = new_token(), time.time()
    with pytest.raises(ProviderError) as lost:
        create(api, questions(2), token)
    assert lost.value.maybe_billed
    stranger = sim.batches.add_stranger("a", vendor, requests=2, ended=True)
    found = Search(sim.batches.of("a")[0].id)
    assert api.find(token, 2, since) == (found if vendor == "openai" else Search(is_unsure=True))
    sim.batches.release("a")
    assert api.find(token, 2, since) == found
    assert not stranger.deleted


def test_a_batch_that_was_never_created_is_not_taken_for_another(sim, api, vendor):
    sim.batches.fault("a", "create", "drop")
    token, since = new_token(), time.time()
    with pytest.raises(ProviderError):
        create(api, questions(2), token)
    sim.batches.add_stranger("a", vendor, requests=2, ended=True)
    sim.batches.add_stranger("a", vendor, requests=3)
    ours = sim.batches.add_stranger("a", vendor, requests=2)
    assert api.find(token, 2, since, known={ours.id}) == Search()
    api.delete(None, token)
    assert sim.batches.left("a") == []
    assert len(sim.batches.files) == (3 if vendor == "openai" else 0)


@pytest.mark.parametrize("limits", [{"queue_tokens": 1000, "queue_requests": 3}, {"most_bytes": 2000}])
def test_a_batch_that_is_refused_for_its_size_can_be_made_smaller(sim, api, vendor, limits):
    sim.batches.set("a", **limits)
    if vendor == "openai" and "queue_tokens" in limits:
        progress = over(api, batch_id := create(api, questions(20), token := new_token()))
        assert (progress.state, progress.queue_tokens) == ("queue_full", 1000)
        api.delete(batch_id, token)
    else:
        with pytest.raises(QueueFull) as refused:
            create(api, questions(20), new_token())
        assert not refused.value.maybe_billed
    assert (sim.calls, sim.batches.left("a")) == ([], [])


def test_a_refused_creation_leaves_nothing_and_names_the_key(sim, api):
    sim.batches.fault("a", "create", "bad_key")
    with pytest.raises(ProviderError) as refused:
        create(api, questions(1), new_token())
    assert ("SIM_KEY" in refused.value.advice, refused.value.maybe_billed, sim.batches.left("a")) == (True, False, [])


def test_a_download_that_breaks_raises_and_can_be_made_again(sim, api):
    over(api, batch_id := create(api, questions(6), token := new_token()))
    sim.batches.fault("a", "download", "break")
    with pytest.raises(ProviderError, match="dropped"):
        list(api.results(batch_id, token))
    assert len(list(api.results(batch_id, token))) == 6


def test_a_huge_result_fails_alone_as_one_that_was_paid(sim, api, monkeypatch):
    for module in ("endpoint", "common"):
        monkeypatch.setattr(f"orchestra.providers.batches.{module}.LONGEST_LINE", 100_000)
    sim.set("a", reply=lambda prompt: "word " * (100_000 if "Question 1?" in prompt else 1))
    requests = [question(f"Question {number}?", max_tokens=200_000) for number in range(2)]
    small, huge = results_of(api, requests)
    assert api.read(requests[0], small).content == "word"
    with pytest.raises(ProviderError) as failed:
        api.read(requests[1], huge)
    assert (failed.value.kind, failed.value.maybe_billed) == ("too_large", True)


def test_a_draft_keeps_to_the_limits_and_to_one_endpoint(api):
    api.limits, small = Limits(requests=2, bytes=1000), Line("/one", b"{}")
    with api.draft(new_token()) as draft:
        with pytest.raises(ProviderError, match="too long"):
            draft.add("0", small._replace(body=b" " * 1000))
        with pytest.raises(ValueError, match="cannot name"):
            draft.add("row:1", small)
        medium, other = small._replace(body=b" " * 500), small._replace(endpoint="/other")
        added = [draft.add(str(n), line) for n, line in enumerate([medium, medium, other, small, small])]
        assert (added, draft.size) == ([True, False, False, True, False], draft.file.tell())


def test_a_draft_is_not_held_in_memory(api):
    line = api.line(question("word " * 20_000))
    tracemalloc.start()
    with api.draft(new_token()) as draft:
        assert all(draft.add(str(number), line) for number in range(200))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < draft.size / 10


def test_headers_and_a_renewed_token_reach_every_request_and_no_error(sim, config):
    login = {"token_command": [sys.executable, "-c", "import os; print(os.getpid())"], "api_key_env": None}
    api = build_batch_api(config(headers={"X-Team": "${SIM_KEY}"}, **login))
    for operation in ("upload", "create"):
        sim.batches.fault("a", operation, "bad_key")
    (result,) = results_of(api, [question()])
    refused, accepted = (each.headers["authorization"] for each in sim.batches.asked("a", "create"))
    assert (refused != accepted, result.status) == (True, 200)
    assert {each.headers["x-team"] for each in sim.batches.requests} == {KEY}
    with pytest.raises(ProviderError, match=r"no team \*\*\*"):
        api.read(question(), result._replace(status=500, body=json.dumps({"error": {"message": f"no team {KEY}"}})))


@pytest.mark.parametrize(
    ("fields", "protocol"),
    [
        ({"model": "openai/gpt-4o"}, "openai"),
        ({"model": "openai/gpt-4o", "api_base": "https://api.openai.com/v1"}, "openai"),
        ({"model": "openai/gpt-4o", "batch_api": False}, None),
        ({"model": "openai/x", "api_base": "http://127.0.0.1:8000/v1", "base_model": "openai/gpt-4o"}, None),
        ({"model": "openai/x", "api_base": "http://127.0.0.1:8000/v1", "batch_api": True}, "openai"),
        ({"model": "openai/claude-haiku-5-5", "api_base": "https://api.anthropic.com/v1"}, None),
        ({"model": "anthropic/claude-haiku-5-5"}, "anthropic"),
        ({"model": "anthropic/claude-haiku-5-5", "api_base": "http://127.0.0.1:8000"}, None),
        ({"model": "gemini/gemini-2.5-flash"}, None),
        ({"model": "mock"}, None),
    ],
)
def test_who_has_a_batch_api(fields, protocol):
    config = ProviderConfig(name="a", **fields)
    assert config.batch_protocol == protocol
    assert ProviderSpec.of(config).to_dict().get("batch_api") == (True if protocol else None)
    if not protocol:
        with pytest.raises(InputError, match="has no batch API"):
            build_batch_api(config)


def test_only_the_two_protocols_can_be_marked():
    with pytest.raises(ValidationError, match="batch_api is only for"):
        ProviderConfig(name="a", model="gemini/gemini-2.5-flash", batch_api=True)


def test_batch_prices_are_the_listed_ones_or_half(monkeypatch):
    def costs(**fields):
        spec = ProviderSpec.of(ProviderConfig(name="a", **fields))
        stored = ProviderSpec.from_dict(json.loads(json.dumps(spec.to_dict())))
        assert (stored, stored.batched.key) == (spec, spec.key)
        return stored.cost(1000, 0), stored.batched.cost(1000, 0)

    monkeypatch.setitem(listed_entry("openai/gpt-4o"), "input_cost_per_token_batches", 1e-6)
    assert costs(model="openai/gpt-4o") == (2_500_000, 1_000_000)
    assert costs(model="openai/gpt-4o", input_usd_per_mtok=8) == (8_000_000, 4_000_000)
    assert costs(model="openai/unlisted") == (-1, -1)
