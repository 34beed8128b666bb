"""Cuts that only the counts of tokens show: of a prompt that passed Ollama's window, and of its reply."""

from __future__ import annotations

from functools import cache
from typing import Any

from orchestra.providers.config import ProviderConfig
from orchestra.schemas.calls import AgentResponse, Message, marks

_LEAST_TOKENS_PER_WORD = 0.8  # tokenizers take at least one, and English about 1.3
_MOST_CHARS_PER_TOKEN = 5.5  # English has about 4.3
_LEAST_WINDOW = 256
_USUAL_WINDOWS = tuple(2**power for power in range(10, 19))
_SPACE_STARTS = b"\t\n\v\f\r\x1c\x1d\x1e\x1f \xc2\xe1\xe2\xe3"  # the first byte of each kind of white space, in UTF-8
_OTHER_BYTES = bytes(byte for byte in range(256) if byte not in _SPACE_STARTS)


def note_cut_prompt(reply: AgentResponse, messages: list[Message], completion: Any, config: ProviderConfig) -> None:
    """Mark a reply whose model read only part of `messages`, with the remedy."""
    read = reply.input_tokens or 0
    # A cut prompt still fills half a window. A lower count is made up, or is only of what was not cached.
    if not config.vendor.cuts_prompts or read < _LEAST_WINDOW // 2:
        return
    prompt = " ".join([text for message in messages if isinstance(text := message.get("content"), str)])
    counted = read + _cached(completion["usage"])
    known = config.num_ctx or config.context_window
    is_at_edge = read in _edges(known)
    if not is_at_edge and counted >= _LEAST_TOKENS_PER_WORD * _most_words(prompt):
        return
    words = prompt.split()
    is_far_below = counted < _LEAST_TOKENS_PER_WORD * len(words)
    if is_far_below or read == known or (is_at_edge and len(" ".join(words)) > _MOST_CHARS_PER_TOKEN * read):
        remedy = "set context_window to the model's own window"
        if not config.num_ctx:
            remedy = "set context_window to the server's window, or widen that (OLLAMA_CONTEXT_LENGTH)"
        marks(reply).cut_prompt = f"{config.name} cut the prompt of {len(words)} words to {read} tokens; {remedy}"


def with_true_finish(completion: dict[str, Any], room: int) -> dict[str, Any]:
    """LiteLLM's `ollama/` says "stop" of every reply."""
    if ((completion.get("usage") or {}).get("completion_tokens") or 0) < room:
        return completion
    return completion | {"choices": [choice | {"finish_reason": "length"} for choice in completion["choices"]]}


@cache
def _edges(known: int | None) -> frozenset[int]:
    """Ollama keeps exactly a window, or half of one and two tokens."""
    return frozenset(edge for window in (known, *_USUAL_WINDOWS) if window for edge in (window, window // 2 + 2))


def _most_words(text: str) -> int:
    """A bound that takes a tenth of the time of a count."""
    return len(text.encode(errors="replace").translate(None, _OTHER_BYTES)) + 1


def _cached(usage: dict[str, Any]) -> int:
    """Some gateways leave cached tokens out of the prompt's count."""
    details = usage.get("prompt_tokens_details")
    counts = [usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")]
    counts += [details.get("cached_tokens")] if isinstance(details, dict) else []
    return sum(count for count in counts if isinstance(count, int) and count > 0)
