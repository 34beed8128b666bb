"""What the two real clients share: the prompt, the reply's schema, tools, timing and errors."""

from __future__ import annotations

import logging
import time
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from orchestra.context.prompt import build_messages
from orchestra.providers.config import ProviderConfig
from orchestra.providers.failures import ProviderError, is_about_tools, tools_rejected
from orchestra.providers.responses import read_completion
from orchestra.providers.streams import Emit, Exchange, gather
from orchestra.schemas import AgentResponse, CompletionRequest, Message

logger = logging.getLogger(__name__)

_STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


class ChatProvider(ABC):
    """A provider reached through a chat-completions client."""

    def __init__(self, config: ProviderConfig) -> None:
        self.name = config.name
        self.config = config
        self._takes_schema = True

    @staticmethod
    def build_messages(request: CompletionRequest) -> list[Message]:
        """The messages that are sent for a request."""
        return request.messages or build_messages(request)

    def complete(self, request: CompletionRequest) -> AgentResponse:
        """Call the model once. Raises ProviderError."""
        if request.response_schema is None or not self._takes_schema:
            return self._complete(request, {})
        try:
            return self._complete(request, {"response_format": _response_format(request.response_schema)})
        except ProviderError as error:
            if error.kind != "bad_request" or error.maybe_billed:
                raise
        # Endpoints word this rejection in many ways. That the call works without the schema is the proof.
        response = self._complete(request, {})
        if self._takes_schema:
            self._takes_schema = False
            logger.info("%s rejects JSON schemas; its prompts alone will ask for JSON", self.name)
        return response

    def _complete(self, request: CompletionRequest, options: dict[str, Any]) -> AgentResponse:
        messages = self.build_messages(request)
        if request.tools:
            options = options | {"tools": request.tools} | ({"tool_choice": "none"} if request.must_answer else {})
        start = time.monotonic()
        try:
            if request.on_chunk:
                send = partial(self._send, messages, options | _STREAMED)
                completion, headers = gather(send, partial(request.on_chunk, self.name), self.config.timeout_s)
            else:
                completion, headers = self._send(messages, options)
        except ProviderError as error:
            if request.tools and is_about_tools(error):
                raise tools_rejected(error.detail) from None
            raise
        return read_completion(request, self.name, completion, headers, time.monotonic() - start)

    @abstractmethod
    def _send(self, messages: list[Message], options: dict[str, Any], emit: Emit | None = None) -> Exchange:
        """Make the HTTP call. With `emit`, the reply goes there in chunks, and only its headers are returned.

        Raises ProviderError.
        """


def _response_format(schema: dict[str, Any]) -> dict[str, Any]:
    strict = schema.get("additionalProperties") is False  # OpenAI enforces only closed schemas
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, "strict": strict}}
