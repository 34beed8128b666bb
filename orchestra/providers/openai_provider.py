"""OpenAI and every endpoint that speaks its protocol.

It uses the HTTP client beneath OpenAI's SDK. The SDK would double a call's CPU, and add 22 MB, for one POST.
"""

from __future__ import annotations

import json
import os
from contextlib import closing
from typing import Any

import httpx2

from orchestra.providers.access import Access
from orchestra.providers.chat import Bounds, ChatProvider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.embedded import error_in
from orchestra.providers.failures import ProviderError, client_error
from orchestra.providers.litellm_provider import LiteLLMProvider
from orchestra.providers.streams import Emit, Exchange
from orchestra.providers.wire import guard, trust_store
from orchestra.schemas.calls import Message

OPENAI_URL = "https://api.openai.com/v1"
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAIProvider(ChatProvider):
    """Calls an `openai/...` model. `base_url` None means OpenAI itself; `key` is empty where none is needed."""

    def __init__(self, config: ProviderConfig, base_url: str | None, key: str) -> None:
        super().__init__(config)
        guard("httpx2", "httpcore2")
        self._url = chat_url(base_url or OPENAI_URL, config.params.get("api_version"))
        self._params = {name: value for name, value in config.params.items() if name != "api_version"}
        self._key = key
        self._headers = {"Accept": "application/json", "Content-Type": "application/json"} | login_headers(key)
        # OpenAI's reasoning models take only the new name; many other servers know only the old one.
        self._length_parameter = "max_tokens" if base_url else "max_completion_tokens"
        self._access = Access(config)
        self._tls = trust_store()
        # A shared pool walks all its connections twice a call, so each call in flight has a client to itself.
        self._idle_clients = [self._new_client()]

    def _send(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None = None
    ) -> Exchange:
        body = {"model": self.config.model.removeprefix("openai/"), "messages": messages, **self._params, **options}
        parameter = self._length_parameter
        try:
            return self._post(body | {parameter: bounds.max_tokens}, bounds.timeout_s, emit)
        except ProviderError as error:
            if parameter != "max_tokens" or "max_completion_tokens" not in error.detail:
                raise
        exchange = self._post(body | {"max_completion_tokens": bounds.max_tokens}, bounds.timeout_s, emit)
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

    def _post(self, body: dict[str, Any], timeout_s: float, emit: Emit | None) -> Exchange:
        return self._access.call(lambda headers, _: self._post_with(headers, body, timeout_s, emit))

    def _post_with(
        self, headers: dict[str, str], body: dict[str, Any], timeout_s: float, emit: Emit | None
    ) -> Exchange:
        try:
            client = self._idle_clients.pop()
        except IndexError:
            client = self._new_client()
        try:
            timeout = httpx2.Timeout(timeout_s, connect=min(timeout_s, 10.0))
            request = client.build_request(
                "POST", self._url, content=json.dumps(body).encode(), headers=headers, timeout=timeout
            )
            with closing(client.send(request, stream=True)) as reply:
                # An endpoint that does not stream sends the whole reply as JSON.
                if emit and reply.is_success and "json" not in reply.headers.get("content-type", ""):
                    self._relay(reply, emit)
                    return None, reply.headers
                reply.read()
            completion = self._whole(reply.raise_for_status())
        except httpx2.HTTPError as error:
            raise client_error(error, self._key) from None
        finally:
            self._idle_clients.append(client)
        if emit:
            emit(completion)
        return completion, reply.headers

    def _relay(self, reply: httpx2.Response, emit: Emit) -> None:
        reply.headers["content-type"] = "text/event-stream"  # some servers label their events as plain text
        try:
            for event in httpx2.EventSource(reply, max_event_size=None):
                if event.data.startswith("[DONE]"):
                    return
                chunk = json.loads(event.data) if event.data else {}
                if error := error_in(chunk, reply.headers, self._key):
                    raise error
                emit(chunk)
        except (ValueError, RecursionError, httpx2.SSEError):
            raise ProviderError("unavailable", "the stream is not a chat completion", maybe_billed=True) from None

    def _whole(self, reply: httpx2.Response) -> Any:
        try:
            completion = json.loads(reply.text)
        except (ValueError, RecursionError):
            return None
        if error := error_in(completion, reply.headers, self._key):
            raise error
        return completion

    def _new_client(self) -> httpx2.Client:
        return httpx2.Client(headers=self._headers, verify=self._tls, follow_redirects=True)


def login_headers(key: str) -> dict[str, str]:
    account = {name: value for name, source in _ACCOUNT_HEADERS.items() if (value := os.environ.get(source))}
    return account | ({"Authorization": f"Bearer {key}"} if key else {})


def chat_url(base_url: str, api_version: object) -> httpx2.URL:
    base, mark, query = base_url.partition("?")
    url = httpx2.URL(f"{base.rstrip('/').removesuffix('/chat/completions')}/chat/completions{mark}{query}")
    return url.copy_set_param("api-version", str(api_version)) if api_version else url
