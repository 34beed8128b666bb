"""Each vendor's prices, limits and prompt cache."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestra.cluster.client.estimate import Estimate
from orchestra.cluster.client.submission import Submission
from orchestra.cluster.ledger.spec import NANO, ProviderSpec
from orchestra.plugins.loading import Plugins
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from orchestra.providers.prompt_cache import PromptCache
from orchestra.providers.tariff import Usage, listed_tariff
from orchestra.providers.vendors import vendor_of
from orchestra.schemas.calls import marks
from orchestra.schemas.questions import Question
from orchestra.sheets.questions import QuestionFile
from tests.support.cluster import depots
from tests.support.provider_requests import make_request

LUNA, CLAUDE = "openai/gpt-6-luna", "anthropic/claude-haiku-5-5"
OWN = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 4}
K = 100_000


def spec(model, **fields):
    """As a worker reads it back from Redis."""
    made = ProviderSpec.of(ProviderConfig(name="a", model=model, **fields))
    read = ProviderSpec.from_dict(json.loads(json.dumps(made.to_dict())))
    assert read == made
    return read


@pytest.mark.parametrize(
    ("model", "fields", "usage", "dollars"),
    [
        (LUNA, {}, Usage(K, K), 0.06),
        (LUNA, {}, Usage(K, 0, cache_write=K), 0.0125),
        (LUNA, {}, Usage(K, 0, cache_read=K), 0.001),
        (LUNA, {}, Usage(3 * K, K), 0.135),
        (LUNA, {"params": {"service_tier": "priority"}}, Usage(3 * K, K, cache_write=K), 0.28),
        (LUNA, {"params": {"service_tier": "flex"}}, Usage(K, K), 0.03),
        (LUNA, {"params": {"prompt_cache_options": {"ttl": "12h"}}}, Usage(K, 0, cache_write=K), 0.025),
        (LUNA, OWN, Usage(3 * K, 0, cache_read=K, cache_write=K), 0.47),
        ("openai/unlisted", OWN, Usage(2 * K, 0, cache_read=K, cache_write=K), 0.225),
        ("openai/x", OWN | {"cache_read_usd_per_mtok": 0, "cache_write_usd_per_mtok": 2}, Usage(2 * K, 0, K, K), 0.2),
        ("azure/prod-chat", {"base_model": LUNA}, Usage(K, K), 0.06),
        ("bedrock/converse/us.anthropic.claude-haiku-4-5-20251001-v1:0", {}, Usage(K, 0), 0.11),
        ("openai/ft:gpt-4o-mini-2024-07-18:acme::x1", {}, Usage(K, 0), 0.03),
    ],
)
def test_a_call_is_billed_at_the_vendors_prices(model, fields, usage, dollars):
    assert spec(model, **fields).cost(*usage) / NANO == pytest.approx(dollars)
    assert ProviderConfig(name="a", model=model, **fields).priced().cost_usd(*usage) == pytest.approx(dollars)


def test_no_call_costs_more_than_its_hold():
    entry = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6, "output_cost_per_reasoning_token": 8e-6}
    thinker = ProviderSpec("a", "x/y", rates=listed_tariff(entry, {}))
    assert thinker.cost(*Usage(0, K, reasoning=K // 2)) == NANO // 2
    draw = random.Random(0).randint
    for provider in (thinker, spec(LUNA), spec(CLAUDE), spec("openai/unlisted", **OWN)):
        for _ in range(200):
            most, room = draw(1, 4 * K), draw(1, K)
            read, written = draw(most * 9 // 10, most), draw(0, room)
            writes = draw(0, read)
            usage = Usage(read, written, draw(0, read - writes), writes, draw(0, written))
            assert provider.cost(*usage) <= provider.most_cost(most, room)


def test_a_model_whose_writes_are_free_is_held_at_its_plain_price():
    provider = spec("openai/gpt-4o-mini")
    assert provider.most_cost(K, K) == provider.cost(K, K)


def test_a_plain_provider_is_stored_without_the_fields_that_it_does_not_use():
    stored = spec("openai/local", api_base="http://127.0.0.1:1/v1", **OWN).to_dict()
    assert not stored.keys() & {"input_tpm", "output_tpm", "vendor_name", "rates", "params_digest"}


@pytest.mark.parametrize("streamed", [False, True])
def test_cache_reads_and_writes_are_read_from_the_reply(sim, connect, client, streamed):
    sim.set("a", cache_use=(0.5, 0.25))
    reply = connect().complete(make_request(on_chunk=(lambda *_: None) if streamed else None))
    tokens = sim.calls[0].input_tokens
    writes = 0 if client == "litellm-gemini" else tokens // 4
    assert (reply.input_tokens, marks(reply).cache_read, marks(reply).cache_write) == (tokens, tokens // 2, writes)


@pytest.mark.parametrize("client", ["direct", "litellm-openai"])
@pytest.mark.parametrize("sign", [{"x-groq-region": "msp"}, {"x-ratelimit-reset-requests": "2m59.56s"}])
def test_groqs_daily_requests_are_not_learned_as_rpm(sim, connect, sign):
    sim.set("a", headers={"x-ratelimit-limit-requests": 14400, "x-ratelimit-limit-tokens": 18000} | sign)
    assert marks(connect().complete(make_request())).limits == {"tpm": 18000}


@pytest.mark.parametrize("where", [("groq/llama",), ("openai/llama", "https://api.groq.com/openai/v1")])
def test_groq_is_known_by_its_prefix_or_its_host(where):
    assert vendor_of(*where).stated_limits({"x-ratelimit-limit-requests": "14400"}) == {}


def test_each_vendor_counts_tokens_in_its_own_way():
    counted = {model: vendor_of(model).counted(1000, 50, 16_000, 400)["tpm"] for model in (LUNA, CLAUDE, "gemini/x")}
    assert counted == {LUNA: 16_000, CLAUDE: 650, "gemini/x": 1000}


def test_the_estimate_counts_as_the_vendor_does():
    def estimate(model, **limits):
        made = Estimate(depots(), (spec(model, max_tokens=16_000, **limits),), None)
        made.rehearse(asked, Plugins())
        return made

    asked = [Question(id=str(n), question="How many crates does the Arden depot store?") for n in range(10)]
    assert estimate(LUNA, tpm=320_000).least_seconds() == pytest.approx(30)
    claude = estimate(CLAUDE, tpm=60_000)
    assert claude.least_seconds() == pytest.approx(claude.input_tokens.total() / 1000 + 2, rel=0.02)
    assert estimate(CLAUDE, output_tpm=6000).least_seconds() == pytest.approx(20)


def test_a_price_in_the_wrong_unit_is_warned_of_before_the_batch(tmp_path):
    (path := tmp_path / "questions.txt").write_text("How many crates?\n")
    config = ProviderConfig(name="a", model="openai/x", input_usd_per_mtok=1e6, output_usd_per_mtok=4e6)
    Submission(depots(), QuestionFile(path), [config], max_cost=1).prepare(None, (warnings := []).append)
    assert warnings == ["a price of a is far from any usual price. Prices are per million tokens, not per token"]


@pytest.fixture(params=[{"model": CLAUDE}, {"base_model": CLAUDE}, {"base_model": LUNA}], ids=str)
def caching(request, sim):
    return build_provider(ProviderConfig(**sim.config("a", api_key_env="SIM_KEY", **request.param)))


def with_system(words):
    system = {"role": "system", "content": "word " * words}
    return make_request(messages=[system, {"role": "user", "content": "How many?"}])


def marked(sim):
    return [any(mark in str(call.body) for mark in ("cache_control", "cache_breakpoint")) for call in sim.calls]


def test_a_prefix_is_marked_only_if_it_is_long_enough_and_comes_again(sim, caching):
    for words in (50, 50, 1000, 1001, 1000, 1000):
        caching.complete(with_system(words))
    assert marked(sim) == [False, False, False, False, True, True]
    explicit = {"mode": "explicit"} if caching.config.base_model == LUNA else None
    assert all(call.body.get("prompt_cache_options") == explicit for call in sim.calls)


def test_only_one_call_pays_to_write_a_prefix(sim, caching):
    caching.complete(with_system(1000))
    sim.set("a", gather=3)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(caching.complete, [with_system(1000)] * 3))
    assert sum(marked(sim)) == 1


def test_a_gateway_that_refuses_cache_options_is_asked_without_them():
    def gateway(messages, options):
        sent.append(list(options))
        if options:
            raise ProviderError("bad_request", "Unknown parameter: 'prompt_cache_options'.")

    cache, sent = PromptCache(ProviderConfig(name="a", model=LUNA)), []
    for _ in range(2):
        cache.send(gateway, with_system(5).messages, {})
    assert sent == [["prompt_cache_options"], [], []]
