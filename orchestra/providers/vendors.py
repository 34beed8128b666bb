"""What differs by vendor, as data. The gate, the estimate and the bill all read it here."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal
from urllib.parse import urlsplit

TOKEN_LIMITS = ("tpm", "input_tpm", "output_tpm")
_OPENAI_HEADERS = {"x-ratelimit-limit-requests": "rpm", "x-ratelimit-limit-tokens": "tpm"}
_ANTHROPIC_HEADERS = {
    "anthropic-ratelimit-requests-limit": "rpm",
    "anthropic-ratelimit-tokens-limit": "tpm",
    "anthropic-ratelimit-input-tokens-limit": "input_tpm",
    "anthropic-ratelimit-output-tokens-limit": "output_tpm",
}
WITH_RESPONSES = ("openai/", "azure/")  # the model strings whose endpoint may have /responses
_OVER_A_MINUTE = re.compile(r"\d+h|(?!1m0s)\d+m\d")
_GPT_VERSIONS = {"if asked": (5, 4), "by default": (5, 6)}


@dataclass(frozen=True)
class Caching:
    """How a vendor is told what to keep of a prompt."""

    listed_as: str  # the flag in LiteLLM's list of the models that take it
    mark: Mapping[str, Any]  # on the text that ends the prefix
    only_marks: Mapping[str, Any] = field(default_factory=dict)  # the options that stop it from writing unasked


_CACHE_CONTROL = Caching("supports_prompt_caching", {"cache_control": {"type": "ephemeral"}})
_BREAKPOINTS = Caching(
    "supports_prompt_cache_breakpoint",
    {"prompt_cache_breakpoint": {"mode": "explicit"}},
    {"prompt_cache_options": {"mode": "explicit"}},
)


@dataclass(frozen=True)
class Vendor:
    """One vendor's rules. The defaults are OpenAI's, which are also the most careful for an unknown endpoint."""

    name: str
    prefixes: tuple[str, ...] = ()  # of LiteLLM's model strings
    hosts: tuple[str, ...] = ()  # that it is known by when it is reached as `openai/...`
    # What `tpm` counts: the tokens used but at least the reply's room, the tokens used, or only the prompt's.
    tpm_counts: Literal["room", "used", "input"] = "room"
    counts_cache_reads: bool = True
    limit_headers: Mapping[str, str] = field(default_factory=lambda: _OPENAI_HEADERS | _ANTHROPIC_HEADERS)
    caching: Caching | None = None  # None leaves it to the vendor
    cache_write_factor: float = 1.25  # times the input price, where no price of a write is known
    # From which GPT version on a model that thinks, if asked or by default, takes tools on /responses alone.
    chat_tools_bar_thinking_since: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    cuts_prompts: bool = False  # it may cut a long prompt, where others refuse it
    hides_cut_replies: bool = False  # LiteLLM may report a reply that filled its room as whole
    default_window: int | None = None  # set where each call names its window, as `num_ctx`

    def stated_limits(self, headers: Mapping[str, str]) -> dict[str, int]:
        """The limits for a minute that a reply's headers state."""
        meanings = (VENDORS["groq"] if _counts_requests_by_day(headers) else self).limit_headers
        return {
            limit: int(value)
            for name, limit in meanings.items()
            if name in headers and (value := str(headers[name])).isdecimal() and len(value) < 16 and int(value) > 0
        }

    def counted(self, read: int, written: int, room: int, cache_reads: int = 0) -> dict[str, int]:
        """What a call takes from each token limit."""
        read -= 0 if self.counts_cache_reads else cache_reads
        total = {"room": max(read + written, room), "used": read + written, "input": read}[self.tpm_counts]
        return {"tpm": total, "input_tpm": read, "output_tpm": written}


OTHER = Vendor("other", cuts_prompts=True)
VENDORS = {
    vendor.name: vendor
    for vendor in (
        OTHER,
        # OPENAI_BASE_URL may lead to a local server.
        Vendor(
            "openai",
            hosts=("api.openai.com",),
            chat_tools_bar_thinking_since=_GPT_VERSIONS,
            cuts_prompts=True,
            caching=_BREAKPOINTS,
        ),
        Vendor(
            "azure",
            ("azure", "azure_ai"),
            ("openai.azure.com", "services.ai.azure.com"),
            chat_tools_bar_thinking_since=_GPT_VERSIONS,
        ),
        Vendor(
            "anthropic",
            ("anthropic",),
            ("api.anthropic.com",),
            tpm_counts="used",
            counts_cache_reads=False,
            limit_headers=_ANTHROPIC_HEADERS,
            caching=_CACHE_CONTROL,
        ),
        Vendor("ollama", ("ollama", "ollama_chat"), cuts_prompts=True, hides_cut_replies=True, default_window=16_384),
        Vendor("bedrock", ("bedrock",), caching=_CACHE_CONTROL),
        Vendor("gemini", ("gemini",), ("generativelanguage.googleapis.com",), tpm_counts="input", cache_write_factor=1),
        # Its `x-ratelimit-limit-requests` is for a day.
        Vendor(
            "groq",
            ("groq",),
            ("api.groq.com",),
            counts_cache_reads=False,
            limit_headers={"x-ratelimit-limit-tokens": "tpm"},
            cache_write_factor=1,
        ),
    )
}


def _counts_requests_by_day(headers: Mapping[str, str]) -> bool:
    """Behind a gateway, Groq is known by its own header, or by a count that takes minutes or hours to refill."""
    refill = str(headers.get("x-ratelimit-reset-requests", ""))
    return "x-groq-region" in headers or bool(_OVER_A_MINUTE.match(refill))


@cache
def vendor_of(model: str, api_base: str | None = None, base_model: str | None = None) -> Vendor:
    """Who serves a model. `openai/...` names only a protocol, so there the host decides, and then `base_model`."""
    if not model.startswith("openai/"):
        prefix = "anthropic" if model.startswith("claude-") else model.partition("/")[0]
        return next((vendor for vendor in VENDORS.values() if prefix in vendor.prefixes), OTHER)
    host = "." + (urlsplit(api_base).hostname or "" if api_base else "api.openai.com")
    for vendor in VENDORS.values():
        if any(host.endswith(f".{known}") for known in vendor.hosts):
            return vendor
    return vendor_of(base_model) if base_model else OTHER
