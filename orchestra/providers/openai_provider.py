"""OpenAI and every endpoint that speaks its protocol, through the OpenAI SDK."""

from __future__ import annotations

import json
import time
from typing import Any

import httpx2
import openai

from orchestra.providers.chat import ChatProvider, Exchange
from orchestra.providers.config import ProviderConfig
from orchestra.providers.failures import ProviderError, client_error, http_error
from orchestra.schemas import Message


class OpenAIProvider(ChatProvider):
    """Calls an `openai/...` model. `base_url` None means OpenAI itself; `key` is empty where none is needed."""

    def __init__(self, config: ProviderConfig, base_url: str | None, key: str) -> None:
        super().__init__(config)
        self._base_url = base_url
        self._key = key
        # OpenAI's reasoning models take only the new name; many other servers know only the old one.
        self._length_parameter = "max_tokens" if base_url else "max_completion_tokens"
        self._tls = httpx2.create_ssl_context()
        # A shared pool walks all its connections twice a call, so each call in flight has a client to itself.
        self._idle_clients = [self._new_client()]

    def _send(self, messages: list[Message], options: dict[str, Any]) -> Exchange:
        body = {"model": self.config.model.removeprefix("openai/"), "messages": messages, **options}
        parameter = self._length_parameter
        try:
            return self._post(body | {parameter: self.config.max_tokens})
        except ProviderError as error:
            if parameter != "max_tokens" or "max_completion_tokens" not in error.detail:
                raise
        exchange = self._post(body | {"max_completion_tokens": self.config.max_tokens})
        self._length_parameter = "max_completion_tokens"
        return exchange

    def _post(self, body: dict[str, Any]) -> Exchange:
        try:
            client = self._idle_clients.pop()
        except IndexError:
            client = self._new_client()
        try:
            # The typed `chat.completions.create` spends CPU on converting both the request and the reply.
            reply = client.post("/chat/completions", cast_to=httpx2.Response, content=json.dumps(body).encode())
        except openai.OpenAIError as error:
            raise client_error(error, self._key) from None
        finally:
            self._idle_clients.append(client)
        try:
            completion = json.loads(reply.text)
        except (ValueError, RecursionError):
            completion = None
        # Gateways that have already sent a 200 put the upstream failure, and its status, in the body.
        if isinstance(completion, dict) and not completion.get("choices") and (failure := completion.get("error")):
            code = failure.get("code") if isinstance(failure, dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else 502
            raise http_error(status, reply.headers, reply.text, now=time.time(), key=self._key)
        return completion, reply.headers

    def _new_client(self) -> openai.OpenAI:
        return openai.OpenAI(
            api_key=self._key or "none",  # the SDK insists on a key
            base_url=self._base_url,
            timeout=httpx2.Timeout(self.config.timeout_s, connect=min(self.config.timeout_s, 10.0)),
            max_retries=0,
            http_client=openai.DefaultHttpxClient(verify=self._tls),
        )
