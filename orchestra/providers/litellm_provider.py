"""Any model that LiteLLM can reach."""

from __future__ import annotations

import os
import warnings
from functools import cache
from typing import Any

from orchestra.errors import InputError
from orchestra.providers.chat import ChatProvider, Exchange
from orchestra.providers.config import ProviderConfig
from orchestra.providers.failures import ProviderError, client_error
from orchestra.schemas import Message


class LiteLLMProvider(ChatProvider):
    """Calls a LiteLLM model string such as `anthropic/claude-haiku-5-5`; extra arguments go to `litellm.completion`.

    `temperature` is left out when it is None, and for models that take none.
    """

    def __init__(
        self,
        name: str,
        model: str,
        temperature: float | None = 0.2,
        max_tokens: int = 600,
        timeout_s: float | None = None,
        **kwargs: Any,
    ) -> None:
        timeout = {} if timeout_s is None else {"timeout_s": timeout_s}
        super().__init__(
            ProviderConfig.model_validate({"name": name, "model": model, "max_tokens": max_tokens} | timeout)
        )
        self.model = model
        self._arguments: dict[str, Any] = {"temperature": temperature, "max_retries": 0, "drop_params": True} | kwargs
        self._idle_clients: list[Any] = []

    def load(self) -> None:
        """Import LiteLLM now, not during the first call, and check that it knows the model's vendor."""
        litellm = _litellm()
        try:
            litellm.get_llm_provider(self.model, api_base=self._arguments.get("api_base"))
        except litellm.BadRequestError:
            raise InputError(
                f"provider {self.name!r}: LiteLLM does not know who serves {self.model!r}; "
                "write VENDOR/MODEL, or openai/MODEL for an OpenAI-compatible endpoint"
            ) from None

    def _send(self, messages: list[Message], options: dict[str, Any]) -> Exchange:
        arguments = {"max_tokens": self.config.max_tokens, "timeout": self.config.timeout_s} | options | self._arguments
        client = self._take_client()
        try:
            # LiteLLM edits messages in place for some vendors.
            reply = _litellm().completion(
                model=self.model, messages=[dict(m) for m in messages], **{"client": client} | arguments
            )
        except Exception as error:  # its exceptions share no base
            raise self._failure(error) from None
        finally:
            if client is not None:
                self._idle_clients.append(client)
        headers = reply._hidden_params.get("additional_headers") or {}
        return reply.model_dump(), {name.removeprefix("llm_provider-"): value for name, value in headers.items()}

    def _take_client(self) -> Any:
        """LiteLLM's shared client holds 100 calls at once. Where it accepts ours, each call in flight has its own."""
        if not self.model.startswith(("anthropic/", "gemini/")):
            return None
        try:
            return self._idle_clients.pop()
        except IndexError:
            handler = _litellm().llms.custom_httpx.http_handler.HTTPHandler
            return handler(timeout=self.config.timeout_s, ssl_verify=self._arguments.get("ssl_verify"))

    def _failure(self, error: Exception) -> ProviderError:
        failure = client_error(error, self._arguments.get("api_key") or "")
        if failure.detail != type(error).__name__:
            return failure
        # Neither an error reply nor the network: LiteLLM stopped the call itself.
        litellm = _litellm()
        if isinstance(error, litellm.AuthenticationError):
            return ProviderError("bad_key", "none is set")
        if isinstance(error, litellm.UnsupportedParamsError):
            return ProviderError("bad_request", failure.detail)
        if "Provider NOT provided" in str(error):
            return ProviderError("unknown_model", "write it as VENDOR/MODEL")
        return failure


@cache
def _litellm() -> Any:
    # Without these, the import reads `.env` and downloads a price list.
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    # Its own types make pydantic warn on the first call to some vendors.
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier")
    import litellm

    litellm.suppress_debug_info = True  # else errors print to stdout
    return litellm
