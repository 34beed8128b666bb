"""OpenAI and every endpoint that speaks its protocol.

OpenAI's SDK would take many times a call's CPU, and add 22 MB, for one POST.
"""

from __future__ import annotations

import json
import os
import time
from contextlib import closing
from typing import Any

import httpx2
from pydantic_core import to_json

from orchestra.providers.access import Access
from orchestra.providers.chat import Bounds, ChatProvider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.embedded import error_in
from orchestra.providers.failures import ProviderError, as_provider_error, http_error
from orchestra.providers.http_client import HTTP_ERRORS, HttpClient, events_of, text_of
from orchestra.providers.http_reply import HttpReply
from orchestra.providers.litellm_provider import LiteLLMProvider
from orchestra.providers.streams import Emit, Exchange
from orchestra.schemas.calls import Message

OPENAI_URL = "https://api.openai.com/v1"
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAIProvider(ChatProvider):
    """Calls an `openai/...` model. `base_url` None means OpenAI itself; `key` is empty where none is needed."""

    def __init__(self, config: ProviderConfig, base_url: str | None, key: str) -> None:
        super().__init__(config)
        self._url = chat_url(base_url or OPENAI_URL, config.params.get("api_version"))
        self._params = {name: value for name, value in config.params.items() if name != "api_version"}
        self._key = key
        self._headers = {"Accept": "application/json", "Content-Type": "application/json"} | login_headers(key)
        # OpenAI's reasoning models take only the new name; many other servers know only the old one.
        self._length_parameter = "max_tokens" if base_url else "max_completion_tokens"
        self._access = Access(config)
        self._client = HttpClient(self._url, self._headers)

    def _send(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None = None
    ) -> Exchange:
        body = {"model": self.config.model.removeprefix("openai/"), "messages": messages, **self._params, **options}
        parameter = self._length_parameter
        try:
            return self._post(body | {parameter: bounds.max_tokens}, emit)
        except ProviderError as error:
            if parameter != "max_tokens" or "max_completion_tokens" not in error.detail:
                raise
        exchange = self._post(body | {"max_completion_tokens": bounds.max_tokens}, emit)
        self._length_parameter = "max_completion_tokens"
        return exchange

    def _send_to_responses(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None
    ) -> Exchange:
        """Through LiteLLM, which translates both ways."""
        params: dict[str, Any] = {"temperature": None} | self._params
        url = self._url.copy_with(path=self._url.path.removesuffix("chat/completions") + "responses")

        def send(headers: dict[str, str], token: str | None) -> Exchange:
            bridge = LiteLLMProvider(
                self.name,
                self.config.model,
                api_base=f"{url}#",  # LiteLLM would add the path after any query; what follows a # is not sent
                api_key=token or self._key or "none",  # given no key, LiteLLM would send OPENAI_API_KEY
                extra_headers=self._headers | headers,
                allowed_openai_params=list(self._params),
                **params,
            )
            return bridge._send_to_responses(messages, options, bounds, emit)

        return self._access.call(send)

    def _post(self, body: dict[str, Any], emit: Emit | None) -> Exchange:
        return self._access.call(lambda headers, _: self._post_with(headers, body, emit))

    def _post_with(self, headers: dict[str, str], body: dict[str, Any], emit: Emit | None) -> Exchange:
        try:
            with closing(self._client.post(headers, to_json(body))) as reply:
                # An endpoint that does not stream sends the whole reply as JSON.
                if emit and reply.is_success and "json" not in reply.headers.get("content-type", ""):
                    self._relay(reply, emit)
                    return None, reply.headers
                text = text_of(reply)
        except HTTP_ERRORS as error:
            raise as_provider_error(error) from None
        completion = self._whole(reply, text)
        if emit:
            emit(completion)
        return completion, reply.headers

    def _relay(self, reply: HttpReply, emit: Emit) -> None:
        try:
            for data in events_of(reply):
                if data.startswith("[DONE]"):
                    return
                chunk = json.loads(data) if data else {}
                if error := error_in(chunk, reply.headers, self._key):
                    raise error
                emit(chunk)
        except (ValueError, RecursionError):
            raise ProviderError("unavailable", "the stream is not a chat completion", maybe_billed=True) from None

    def _whole(self, reply: HttpReply, text: str) -> Any:
        if not reply.is_success:
            raise http_error(reply.status, reply.headers, text, now=time.time(), key=self._key)
        try:
            completion = json.loads(text)
        except (ValueError, RecursionError):
            return None
        if error := error_in(completion, reply.headers, self._key):
            raise error
        return completion


def login_headers(key: str) -> dict[str, str]:
    account = {name: value for name, source in _ACCOUNT_HEADERS.items() if (value := os.environ.get(source))}
    return account | ({"Authorization": f"Bearer {key}"} if key else {})


def chat_url(base_url: str, api_version: object) -> httpx2.URL:
    base, mark, query = base_url.partition("?")
    url = httpx2.URL(f"{base.rstrip('/').removesuffix('/chat/completions')}/chat/completions{mark}{query}")
    return url.copy_set_param("api-version", str(api_version)) if api_version else url
