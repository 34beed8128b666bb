"""From a provider's configuration to its batch API."""

from __future__ import annotations

import os

import httpx2

from orchestra.errors import InputError
from orchestra.providers.batches.anthropic import AnthropicBatches
from orchestra.providers.batches.base import BatchApi
from orchestra.providers.batches.endpoint import Endpoint
from orchestra.providers.batches.openai import OpenAIBatches
from orchestra.providers.batches.replay import AnthropicReplayer, OpenAIReplayer
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import key_in, openai_login
from orchestra.providers.openai_provider import OPENAI_URL, chat_url, login_headers

_ANTHROPIC_URL = "https://api.anthropic.com"


def build_batch_api(config: ProviderConfig) -> BatchApi:
    """Raises InputError if the provider has none, or lacks a variable that it names. Nothing is sent."""
    if not config.batch_protocol:
        raise InputError(f"provider {config.name!r} has no batch API; if its endpoint has one, set batch_api: true")
    return _openai(config) if config.batch_protocol == "openai" else _anthropic(config)


def _openai(config: ProviderConfig) -> BatchApi:
    base_url, key = openai_login(config)
    url = chat_url(base_url or OPENAI_URL, config.params.get("api_version"))
    url = url.copy_with(path=url.path.removesuffix("chat/completions"))
    return OpenAIBatches(Endpoint(config, url, login_headers(key), key), OpenAIReplayer(config, base_url))


def _anthropic(config: ProviderConfig) -> BatchApi:
    """At the address, and with the key, that LiteLLM takes for a live call."""
    named = config.api_base or os.environ.get("ANTHROPIC_API_BASE") or os.environ.get("ANTHROPIC_BASE_URL")
    url = httpx2.URL(named or _ANTHROPIC_URL)
    url = url.copy_with(path=url.path.rstrip("/").removesuffix("/messages").removesuffix("/v1") + "/v1/messages")
    headers, key = {"Anthropic-Version": "2023-06-01"}, ""
    variable = config.api_key_env or next(filter(os.environ.get, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")), None)
    # With no key, a worker still starts. The vendor's refusal then parks the provider, as for a live call.
    if variable and not config.uses_tokens:
        key = key_in(config, variable)
        is_bearer = variable == "ANTHROPIC_AUTH_TOKEN" and not config.api_key_env
        headers |= {"Authorization": f"Bearer {key}"} if is_bearer else {"X-Api-Key": key}
    return AnthropicBatches(Endpoint(config, url, headers, key, token_header="X-Api-Key"), AnthropicReplayer(config))
