"""Any model that LiteLLM can reach."""

from __future__ import annotations

import json
import os
import warnings
from copy import deepcopy
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from orchestra.errors import InputError
from orchestra.providers.access import Access
from orchestra.providers.chat import Bounds, ChatProvider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.embedded import error_in_bytes
from orchestra.providers.failures import ProviderError, client_error, tools_rejected
from orchestra.providers.params import litellm_arguments
from orchestra.providers.signatures import lacks_own_thinking
from orchestra.providers.slow_imports import pausing_between_modules
from orchestra.providers.streams import Emit, Exchange
from orchestra.providers.wire import guard, reply_tail
from orchestra.schemas.calls import AgentResponse, CompletionRequest, Message


class LiteLLMProvider(ChatProvider):
    """Calls a LiteLLM model string such as `anthropic/claude-haiku-5-5`; extra arguments go to `litellm.completion`.

    `temperature` is left out when it is None, and for models that take none. With no `max_tokens`, a model that
    thinks is given the room that it needs.
    """

    def __init__(
        self,
        name: str,
        model: str,
        temperature: float | None = 0.2,
        max_tokens: int | None = None,
        timeout_s: float | None = None,
        **kwargs: Any,
    ) -> None:
        max_tokens = max_tokens or kwargs.get("max_completion_tokens", max_tokens)
        super().__init__(ProviderConfig(name=name, model=model, max_tokens=max_tokens, timeout_s=timeout_s))
        self.config.params = {name: kwargs[name] for name in ("num_ctx", "reasoning_effort") if kwargs.get(name)}
        self.model = model
        self._arguments: dict[str, Any] = {"temperature": temperature, "max_retries": 0, "drop_params": True} | kwargs
        self._idle_clients: list[Any] = []
        self.access: Access | None = None  # for a provider from the providers file

    def complete(self, request: CompletionRequest) -> AgentResponse:
        _litellm()  # the import takes seconds, which are not the first call's
        return super().complete(request)

    def _send(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None = None
    ) -> Exchange:
        if "reasoning_effort" in options:  # else LiteLLM drops it for a model that it does not list
            allowed = [*self._arguments.get("allowed_openai_params", ()), "reasoning_effort"]
            return self._call(messages, options, bounds, emit, allowed_openai_params=allowed)
        try:
            return self._call(messages, options, bounds, emit)
        except ProviderError as error:
            if not lacks_own_thinking(error):
                raise
        return self._call(messages, options, bounds, emit, thinking=None, reasoning_effort=None)

    def _send_to_responses(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None
    ) -> Exchange:
        vendor, _, name = self.model.partition("/")
        model = f"{vendor}/responses/{name.removeprefix('responses/')}"
        allowed = [*self._arguments.get("allowed_openai_params", ()), "reasoning_effort"]
        # Unlike a chat completion, a response is stored unless the call says otherwise.
        return self._call(
            messages, options | {"store": False}, bounds, emit, model=model, allowed_openai_params=allowed
        )

    def _call(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None, **overrides: Any
    ) -> Exchange:
        if "tools" in options:
            self._check_takes_tools()
            options = deepcopy(options)
        arguments = {"max_tokens": bounds.max_tokens, "timeout": bounds.timeout_s} | options | self._arguments
        arguments |= (
            {"model": self.model} | ({"num_ctx": self.config.num_ctx} if self.config.num_ctx else {}) | overrides
        )
        if not self.access:
            return self._post(messages, arguments, bounds, emit)
        return self.access.call(lambda *login: self._post(messages, arguments | self._login(*login), bounds, emit))

    def _login(self, headers: dict[str, str], token: str | None) -> dict[str, Any]:
        login: dict[str, Any] = {"extra_headers": headers} if headers else {}
        if token:  # without it, LiteLLM would look for a key in the environment
            login["azure_ad_token" if self.model.startswith("azure/") else "api_key"] = token
        return login

    def _post(self, messages: list[Message], arguments: dict[str, Any], bounds: Bounds, emit: Emit | None) -> Exchange:
        client = self._take_client(bounds.timeout_s)
        try:
            reply = _litellm().completion(messages=list(map(_own_copy, messages)), **{"client": client} | arguments)
            if emit:
                _relay(reply, emit)
        except Exception as error:  # its exceptions share no base
            raise self._error_within() or self._failure(error) from None
        finally:
            if client is not None:
                self._idle_clients.append(client)
        if failure := self._error_within():
            raise failure
        headers = reply._hidden_params.get("additional_headers") or {}
        completion = None if emit else reply.model_dump()
        return completion, {name.removeprefix("llm_provider-"): value for name, value in headers.items()}

    def _check_takes_tools(self) -> None:
        """`drop_params` would leave the tools out without a word."""
        supported = _litellm().get_supported_openai_params(self.model)
        if supported is not None and "tools" not in [*supported, *self._arguments.get("allowed_openai_params", ())]:
            raise tools_rejected(f"LiteLLM sends none to {self.model}")

    def _take_client(self, timeout_s: float) -> Any:
        """LiteLLM's shared client holds 100 calls at once. Where it accepts ours, each call in flight has its own."""
        if not self.model.startswith(("anthropic/", "gemini/")):
            return None
        try:
            return self._idle_clients.pop()
        except IndexError:
            handler = _litellm().llms.custom_httpx.http_handler.HTTPHandler
            return handler(timeout=timeout_s, ssl_verify=self._arguments.get("ssl_verify"))

    def _error_within(self) -> ProviderError | None:
        """LiteLLM drops an error that comes inside a 200, or rewrites it."""
        return error_in_bytes(reply_tail(), self._arguments.get("api_key") or "")

    def _failure(self, error: Exception) -> ProviderError:
        failure = client_error(error, self._arguments.get("api_key") or "")
        if failure.detail != type(error).__name__:
            return failure
        # Neither an error reply nor the network: LiteLLM stopped the call itself.
        litellm = _litellm()
        if isinstance(error, litellm.AuthenticationError):
            return ProviderError("bad_key", "none is set")
        if isinstance(error, litellm.exceptions.MidStreamFallbackError):
            return ProviderError("unavailable", "the stream ended before the reply did", maybe_billed=True)
        if isinstance(error, litellm.APIError):
            return ProviderError("unavailable", "the reply could not be read", maybe_billed=True)
        if isinstance(error, litellm.UnsupportedParamsError):
            return ProviderError("bad_request", failure.detail)
        if "Provider NOT provided" in str(error):
            return ProviderError("unknown_model", "write it as VENDOR/MODEL")
        return failure


def check_vendor(config: ProviderConfig) -> None:
    """Import LiteLLM now, not during the first call, and check that it knows the model's vendor."""
    litellm = _litellm()
    try:
        litellm.get_llm_provider(config.model, api_base=config.api_base)
    except litellm.BadRequestError:
        raise InputError(
            f"provider {config.name!r}: LiteLLM does not know who serves {config.model!r}; "
            "write VENDOR/MODEL, or openai/MODEL for an OpenAI-compatible endpoint"
        ) from None


def arguments_for(config: ProviderConfig) -> dict[str, Any]:
    """The endpoint, base model and params of a provider, as `litellm.completion` takes them."""
    arguments: dict[str, Any] = {"api_base": config.api_base}
    if config.model.startswith("azure/"):
        arguments["base_model"] = config.base_model  # a deployment's name does not say what it takes
        if config.api_base:  # Azure's portal shows the whole URL of a call
            base, _, query = config.api_base.partition("?")
            arguments["api_base"] = base.rstrip("/").removesuffix("/chat/completions")
            arguments["api_version"] = dict(parse_qsl(query)).get("api-version")
    try:
        return arguments | litellm_arguments(_litellm(), config.model, arguments.get("base_model"), config.params)
    except ValueError as error:
        raise InputError(f"provider {config.name!r}: params: {error}") from None


def _own_copy(message: Message) -> Message:
    """LiteLLM edits messages in place, and for most vendors it fails on arguments that are not a JSON object."""
    if "tool_calls" not in message and isinstance(message.get("content"), str):
        return dict(message)
    message = deepcopy(message)
    for call in message.get("tool_calls", ()):
        try:
            is_object = isinstance(json.loads(call["function"]["arguments"]), dict)
        except (ValueError, RecursionError):
            is_object = False
        if not is_object:
            call["function"]["arguments"] = "{}"
    return message


def _relay(stream: Any, emit: Emit) -> None:
    """Pass on the chunks, without the finish reason and the usage that LiteLLM makes up when the vendor sent none."""
    try:
        for chunk in stream:
            plain = chunk.model_dump()
            if plain.get("usage") and not any(getattr(seen, "usage", None) for seen in stream.chunks):
                del plain["usage"]
            if not (
                stream.received_finish_reason or stream.intermittent_finish_reason or stream.received_any_finish_reason
            ):
                plain["choices"] = [choice | {"finish_reason": None} for choice in plain["choices"]]
            emit(plain)
    finally:
        stream.close()


@cache
def _litellm() -> Any:
    # Without these, the import reads `.env` and downloads a price list.
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    # Its own types make pydantic warn on the first call to some vendors.
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier")
    with pausing_between_modules():
        import litellm

    litellm.suppress_debug_info = True  # else errors print to stdout
    litellm.disable_hf_tokenizer_download = True  # else counting a stream's tokens may start a download within the call
    guard("httpx", "httpcore")
    guard("httpx2", "httpcore2")  # beneath OpenAI's SDK
    return litellm
