"""On a real Ollama whose window is 1,024 tokens. docs/local-models.md says how to run it."""

import os

import pytest

from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.schemas.calls import marks
from tests.support.provider_requests import make_request

URL = os.environ.get("ORCHESTRA_TEST_OLLAMA", "")
MODEL = os.environ.get("ORCHESTRA_TEST_OLLAMA_MODEL", "smollm2:135m")
WINDOW = 1024

pytestmark = [
    pytest.mark.skipif(not URL, reason="set ORCHESTRA_TEST_OLLAMA to an Ollama's URL"),
    pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier"),
]


def ask(prefix, sentences, **fields):
    api_base = f"{URL}/v1" if prefix == "openai" else URL
    config = ProviderConfig(
        name="a", model=f"{prefix}/{MODEL}", api_base=api_base, max_tokens=4, timeout_s=300, **fields
    )
    prompt = "The depot stores its crates under one roof. " * sentences + "Describe the depot in a long paragraph."
    reply = build_provider(config).complete(make_request(messages=[{"role": "user", "content": prompt}]))
    print(prefix, fields, reply.input_tokens, reply.output_tokens, reply.form, marks(reply).cut_prompt)
    return reply


@pytest.mark.parametrize("prefix", ["ollama_chat", "ollama", "openai"])
def test_a_prompt_too_long_for_the_window_is_flagged(prefix):
    reply = ask(prefix, 160, **({} if prefix == "openai" else {"context_window": WINDOW}))
    assert reply.input_tokens <= WINDOW
    assert "context_window" in marks(reply).cut_prompt


@pytest.mark.parametrize("prefix", ["ollama_chat", "ollama", "openai"])
def test_a_prompt_that_fits_is_not_flagged_when_cached_and_a_full_reply_is_cut(prefix):
    first, again = (ask(prefix, 25, context_window=WINDOW) for _ in range(2))
    assert (marks(first).cut_prompt, marks(again).cut_prompt) == ("", "")
    assert (first.output_tokens, first.form) == (4, "cut")


def test_a_wider_window_is_sent_and_holds_the_whole_prompt():
    reply = ask("ollama_chat", 120, context_window=2 * WINDOW)
    assert (reply.input_tokens > WINDOW, marks(reply).cut_prompt) == (True, "")
