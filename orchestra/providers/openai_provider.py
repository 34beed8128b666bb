"""OpenAI and every endpoint that speaks its protocol, through the OpenAI SDK."""

from __future__ import annotations

import json
from typing import Any

import httpx2
import openai

from orchestra.providers.chat import ChatProvider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.failures import ProviderError, client_error, embedded_error
from orchestra.providers.streams import Emit, Exchange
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

    def _send(self, messages: list[Message], options: dict[str, Any], emit: Emit | None = None) -> Exchange:
        body = {"model": self.config.model.removeprefix("openai/"), "messages": messages, **options}
        parameter = self._length_parameter
        try:
            return self._post(body | {parameter: self.config.max_tokens}, emit)
        except ProviderError as error:
            if parameter != "max_tokens" or "max_completion_tokens" not in error.detail:
                raise
        exchange = self._post(body | {"max_completion_tokens": self.config.max_tokens}, emit)
        self._length_parameter = "max_completion_tokens"
        return exchange

    def _post(self, body: dict[str, Any], emit: Emit | None) -> Exchange:
        try:
            client = self._idle_clients.pop()
        except IndexError:
            client = self._new_client()
        try:
            # The typed `chat.completions.create` spends CPU on converting both the request and the reply.
            reply = client.post(
                "/chat/completions", cast_to=httpx2.Response, content=json.dumps(body).encode(), stream=bool(emit)
            )
            if emit:
                self._relay(client, reply, emit)
                return None, reply.headers
        except openai.OpenAIError as error:
            raise client_error(error, self._key) from None
        finally:
            self._idle_clients.append(client)
        return self._whole(reply), reply.headers

    def _relay(self, client: openai.OpenAI, reply: httpx2.Response, emit: Emit) -> None:
        try:
            if "json" in reply.headers.get("content-type", ""):  # the endpoint does not stream
                reply.read()
                emit(self._whole(reply))
                return
            for chunk in openai.Stream(cast_to=object, response=reply, client=client):
                emit(chunk)
        except openai.APIError as error:
            if error.body:
                raise embedded_error(error.body, reply.headers, self._key) from None
            raise
        except (ValueError, RecursionError):
            raise ProviderError("unavailable", "the stream is not a chat completion", maybe_billed=True) from None
        finally:
            reply.close()

    def _whole(self, reply: httpx2.Response) -> Any:
        try:
            completion = json.loads(reply.text)
        except (ValueError, RecursionError):
            return None
        if isinstance(completion, dict) and not completion.get("choices") and (failure := completion.get("error")):
            raise embedded_error(failure, reply.headers, self._key)
        return completion

    def _new_client(self) -> openai.OpenAI:
        return openai.OpenAI(
            api_key=self._key or "none",  # the SDK insists on a key
            base_url=self._base_url,
            timeout=httpx2.Timeout(self.config.timeout_s, connect=min(self.config.timeout_s, 10.0)),
            max_retries=0,
            http_client=openai.DefaultHttpxClient(verify=self._tls),
        )
