"""Ollama's window, the prompts that it cuts, and the cut replies that LiteLLM calls whole."""

import pytest

from orchestra import Orchestrator
from orchestra.providers.config import ProviderConfig
from orchestra.providers.cut_prompts import note_cut_prompt
from orchestra.providers.factory import build_provider
from orchestra.schemas.calls import AgentResponse, marks
from tests.support.cluster import depots
from tests.support.provider_requests import make_request
from tests.support.provider_routes import Endpoint, ollama

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

PREFIXES = ["ollama_chat", "ollama", "openai"]
SENTENCE = "The depot stores its crates under one roof. "


def connect(endpoint, prefix, **fields):
    return build_provider(ProviderConfig(name="a", model=f"{prefix}/smol", api_base=endpoint.url, **fields))


@pytest.mark.parametrize("prefix", PREFIXES[:2])
@pytest.mark.parametrize(
    ("fields", "window"),
    [
        ({}, 16_384),
        ({"max_tokens": 20_000}, 40_000),
        ({"context_window": 3000}, 3000),
        ({"context_window": 3000, "params": {"num_ctx": 2000}}, 2000),
    ],
)
def test_the_window_that_prompts_are_fitted_to_is_sent(prefix, fields, window):
    with Endpoint(ollama()) as endpoint:
        provider = connect(endpoint, prefix, **fields)
        reply = provider.complete(make_request())
    (call,) = (seen for seen in endpoint.seen if seen.path != "/api/show")
    assert call.body["options"]["num_ctx"] == provider.config.priced().context_window == window
    assert (reply.form, marks(reply).cut_prompt) == ("json", "")


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_cut_prompt_is_a_reason_for_review(prefix):
    scenario = depots(pinned=True)
    scenario.roles[0].system_prompt = SENTENCE * 2000
    with Endpoint(ollama()) as endpoint:
        run = Orchestrator(scenario, [connect(endpoint, prefix)]).run("How many crates does the Arden depot store?")
    (reason,) = (each for each in run.synthesis.review if each.startswith("error: a cut the prompt"))
    assert ("context_window" in reason, "OLLAMA_CONTEXT_LENGTH" in reason) == (True, prefix == "openai")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_reply_that_fills_its_room_is_cut(prefix, streamed):
    with Endpoint(ollama(text="The retention period is 3", fills_room=True)) as endpoint:
        request = make_request(on_chunk=(lambda *_: None) if streamed else None)
        assert connect(endpoint, prefix, max_tokens=6).complete(request).form == "cut"


@pytest.mark.parametrize(
    ("text", "read", "usage", "is_cut"),
    [
        (SENTENCE * 500, 3000, {}, True),
        (SENTENCE * 600, 4096, {}, True),
        (SENTENCE * 300, 2050, {}, True),
        (SENTENCE * 450, 4096, {}, False),
        (SENTENCE * 500, 4000, {}, False),
        (SENTENCE * 500, 300, {"prompt_tokens_details": {"cached_tokens": 4200}}, False),
        (SENTENCE * 500, 300, {"cache_read_input_tokens": 4200}, False),
        (SENTENCE * 500, 10, {}, False),
        ("Склад хранит ящики под одной крышей. " * 300, 2100, {}, False),
        ("仓库把板条箱存放在同一屋檐下。" * 300, 2048, {}, False),
        (f"| a | {'-' * 200}{' ' * 200} |\n" * 100, 700, {}, False),
    ],
    ids=lambda value: value[:9] if isinstance(value, str) else None,
)
def test_only_a_count_that_no_tokenizer_or_cache_explains_is_a_cut(text, read, usage, is_cut):
    reply = AgentResponse(subtask_id="q1", role="", provider="a", content="", input_tokens=read)
    config = ProviderConfig(name="a", model="openai/smol", api_base="http://127.0.0.1:9/v1")
    note_cut_prompt(reply, [{"role": "user", "content": text}], {"usage": usage}, config)
    assert bool(marks(reply).cut_prompt) == is_cut


def test_words_are_counted_between_any_white_space():
    config = ProviderConfig(name="a", model="ollama_chat/sim")
    for space in filter(str.isspace, map(chr, range(0x10000))):
        reply = AgentResponse(subtask_id="s", role="r", provider="a", content="", input_tokens=300)
        note_cut_prompt(reply, [{"role": "user", "content": f"word{space}" * 400}], {"usage": {}}, config)
        assert "400 words" in marks(reply).cut_prompt
