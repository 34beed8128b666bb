"""From a provider's configuration to the client that calls it."""

from __future__ import annotations

import os
from typing import Any

from orchestra.providers.access import Access
from orchestra.providers.base import Provider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.litellm_provider import LiteLLMProvider, arguments_for, check_vendor
from orchestra.providers.mock import MockProvider
from orchestra.providers.routes import listed_route
from orchestra.providers.secrecy import secret_in

_LITELLM_TLS_VARIABLES = ("SSL_VERIFY", "SSL_CERTIFICATE", "SSL_SECURITY_LEVEL", "SSL_ECDH_CURVE")


def build_provider(config: ProviderConfig) -> Provider:
    """A mock for `mock`, plain HTTP for `openai/...`, and LiteLLM for every other model."""
    if config.is_mock:
        return MockProvider(config.name, latency_s=0.0)
    if config.model.startswith("openai/"):
        return _openai_provider(config)
    key = key_in(config, config.api_key_env) if config.api_key_env else None
    check_vendor(config)
    arguments: dict[str, Any] = {"temperature": None, "api_key": key} | arguments_for(config)
    provider = LiteLLMProvider(
        config.name, config.model, max_tokens=config.max_tokens, timeout_s=config.timeout_s, **arguments
    )
    provider.config = config
    provider.access = Access(config, own_store=any(map(os.environ.get, _LITELLM_TLS_VARIABLES)))
    return provider


def openai_login(config: ProviderConfig) -> tuple[str | None, str]:
    """Its base URL, None for OpenAI's own, and its key, which may be empty."""
    base_url = config.api_base or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
    if config.api_key_env:
        key = key_in(config, config.api_key_env)
    elif config.api_base or config.uses_tokens or (base_url and not os.environ.get("OPENAI_API_KEY")):
        key = ""  # OPENAI_API_KEY is for OpenAI: another endpoint gets it only if the file says so
    else:
        key = key_in(config, "OPENAI_API_KEY")
    return base_url, key


def _openai_provider(config: ProviderConfig) -> Provider:
    base_url, key = openai_login(config)

    from orchestra.providers.openai_provider import OpenAIProvider

    if listed_route(config, has_tools=True) == "responses":
        check_vendor(config)
    return OpenAIProvider(config, base_url, key)


def key_in(config: ProviderConfig, variable: str) -> str:
    return secret_in(variable, config.name, "its API key")
