"""What the two real clients share: the prompt, the reply's schema, tools, room, timing and errors."""

from __future__ import annotations

import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import cached_property, partial
from typing import Any, NamedTuple

from orchestra.context.prompt import build_messages
from orchestra.providers.config import ProviderConfig
from orchestra.providers.cut_prompts import note_cut_prompt, with_true_finish
from orchestra.providers.failures import ProviderError, is_about_room, is_about_tools, may_be_general, tools_rejected
from orchestra.providers.prompt_cache import PromptCache
from orchestra.providers.rejections import OwnFaults, SchemaSupport, control_for
from orchestra.providers.responses import read_completion
from orchestra.providers.room import (
    CEILING,
    GROWTH,
    PLAIN_ROOM,
    THINKING_ROOM,
    can_grow,
    largest_reply,
    largest_stream,
    most_room,
    room_for,
    room_taught,
    timeout_for,
)
from orchestra.providers.routes import Route, Routes
from orchestra.providers.signatures import for_model, note_signer
from orchestra.providers.streams import Emit, Exchange, gather
from orchestra.providers.wire import limited
from orchestra.schemas.calls import AgentResponse, CompletionRequest, Message, marks, sent_bytes
from orchestra.schemas.reply_schemas import with_id_enum

log = logging.getLogger(__name__)

_WITH_USAGE = {"stream_options": {"include_usage": True}}
_USUAL_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}


class Bounds(NamedTuple):
    """The limits of one HTTP call. One that is sent again in another form keeps its deadline."""

    max_tokens: int
    timeout_s: float
    deadline: float  # by time.monotonic


class ChatProvider(ABC):
    """A provider reached through a chat-completions client."""

    def __init__(self, config: ProviderConfig) -> None:
        self.name = config.name
        self.config = config
        self.schemas = SchemaSupport()
        self._own_faults = OwnFaults()
        self._takes_stream_options = True
        self._takes_room = CEILING
        self._routes = Routes()
        self.learned_room: int | None = None  # None until the first reply; zero while none has shown thinking

    @cached_property
    def _prompt_cache(self) -> PromptCache:
        return PromptCache(self.config)

    @staticmethod
    def build_messages(request: CompletionRequest) -> list[Message]:
        """The messages that are sent for a request."""
        return request.messages or build_messages(request)

    def complete(self, request: CompletionRequest) -> AgentResponse:
        """Get one reply. Raises ProviderError.

        Unless the request names its room, a reply that was all thinking is asked for again, and its tokens are added.
        """
        if self.config.id_enum:
            schema = with_id_enum(request.response_schema, request.context_ids)
            request = request.model_copy(update={"response_schema": schema})
        try:
            for sized in attempts(self, request, replies := list[AgentResponse]()):
                replies.append(self._within_accepted_room(sized))
        except ProviderError as error:
            error.credential = credential_of(self.config) or error.credential
            raise
        *earlier, reply = replies
        for spent in earlier:
            reply.latency_s += spent.latency_s
            reply.reasoning_tokens += spent.output_tokens or 0
            if reply.input_tokens is not None and reply.output_tokens is not None:
                reply.input_tokens += spent.input_tokens or 0
                reply.output_tokens += spent.output_tokens or 0
                marks(reply).cache_read += marks(spent).cache_read
                marks(reply).cache_write += marks(spent).cache_write
        return reply

    def _within_accepted_room(self, request: CompletionRequest) -> AgentResponse:
        """An unlisted model's limits are unknown, so a room that Orchestra chose is halved until it is accepted."""
        room, is_model_limit = request.max_tokens or PLAIN_ROOM, False
        if not self.config.max_tokens:
            room = min(room, self._takes_room)
        timeout_s = self.timeout_s(room)
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                reply = self._with_schema(request, Bounds(room, timeout_s, deadline))
                break
            except ProviderError as error:
                if self.config.max_tokens or room <= PLAIN_ROOM or error.maybe_billed or not is_about_room(error):
                    raise self._blamed(error, request, Bounds(room, timeout_s, deadline)) from None
                # What the window leaves differs from prompt to prompt, so it is not remembered.
                room, is_model_limit = max(room // 2, PLAIN_ROOM), error.kind != "too_long"
        if is_model_limit:
            self._takes_room = room
        self.learned_room = max(self.learned_room or 0, room_taught(reply))
        return reply

    def _blamed(self, error: ProviderError, request: CompletionRequest, bounds: Bounds) -> ProviderError:
        """A 400's wording does not say whether every request would get it. A control request does."""
        if not may_be_general(error) or error in self._own_faults:
            return error
        try:
            error.control = self._complete(control_for(request), {}, bounds)
        except ProviderError as again:
            return ProviderError("bad_settings", again.detail) if may_be_general(again) else again
        self._own_faults.add(error)
        return error

    def timeout_s(self, room: int) -> float:
        """How long a call with this room may take in all."""
        may_think = not self.config.max_tokens and self.learned_room != 0
        return self.config.timeout_s or timeout_for(max(room, THINKING_ROOM) if may_think else room)

    def _with_schema(self, request: CompletionRequest, bounds: Bounds) -> AgentResponse:
        if request.response_schema is None or not self.schemas.is_on:
            return self._complete(request, {}, bounds)
        sent_at = time.monotonic()
        try:
            response = self._complete(request, {"response_format": _response_format(request.response_schema)}, bounds)
        except ProviderError as error:
            if error.kind != "bad_request" or error.maybe_billed:
                raise
            rejection = error
        else:
            self.schemas.note_accepted()
            return response
        response = self._complete(request, {}, bounds)
        if self.schemas.is_on:
            self.schemas.note_rejected(rejection, sent_at)
            log.info("%s took a request only without its JSON schema: %s", self.name, rejection.detail)
        return response

    def _complete(self, request: CompletionRequest, options: dict[str, Any], bounds: Bounds) -> AgentResponse:
        messages = for_model(self.build_messages(request), self.config.model)
        if request.tools:
            options = options | {"tools": request.tools} | ({"tool_choice": "none"} if request.must_answer else {})
        start = time.monotonic()
        try:
            if request.on_chunk:
                send = partial(self._stream, messages, options | {"stream": True}, bounds)
                show = _in_this_context(partial(request.on_chunk, self.name))  # a hook's own traffic is not limited
                with limited(bounds.deadline, largest_stream(bounds.max_tokens)):
                    completion, headers = gather(send, show, largest_reply(bounds.max_tokens))
            else:
                with limited(bounds.deadline, largest_reply(bounds.max_tokens)):
                    completion, headers = self._routed(messages, options, bounds)
        except ProviderError as error:
            if request.tools and is_about_tools(error):
                raise tools_rejected(error.detail) from None
            raise
        if self.config.vendor.hides_cut_replies:
            completion = with_true_finish(completion, bounds.max_tokens)
        reply = read_completion(
            request, self.name, completion, headers, time.monotonic() - start, bounds.max_tokens, self.config.vendor
        )
        note_signer(reply.tool_calls, self.config.model)
        note_cut_prompt(reply, messages, completion, self.config)
        return reply

    def _routed(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None = None
    ) -> Exchange:
        def send(route: Route) -> Exchange:
            if route == "responses":
                return self._send_to_responses(messages, options, bounds, emit)
            effort = {"reasoning_effort": "none"} if route == "chat without thinking" else {}
            return self._prompt_cache.send(self._send, messages, options | effort, bounds, emit)

        return self._routes.call(self.config, send, has_tools="tools" in options)

    @abstractmethod
    def _send_to_responses(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None
    ) -> Exchange:
        """As `_send`, to the endpoint's /responses."""

    def _stream(self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit) -> Exchange:
        if self._takes_stream_options:
            try:
                return self._routed(messages, options | _WITH_USAGE, bounds, emit)
            except ProviderError as error:
                if error.kind != "bad_request" or not re.search("stream_options|include_usage", error.detail):
                    raise
        exchange = self._routed(messages, options, bounds, emit)
        self._takes_stream_options = False
        return exchange

    @abstractmethod
    def _send(
        self, messages: list[Message], options: dict[str, Any], bounds: Bounds, emit: Emit | None = None
    ) -> Exchange:
        """Make the HTTP call. With `emit`, the reply goes there in chunks, and only its headers are returned.

        Raises ProviderError.
        """


def attempts(
    provider: ChatProvider, request: CompletionRequest, replies: list[AgentResponse]
) -> Iterator[CompletionRequest]:
    """The request with its room, then with more for as long as the last of `replies` needs it."""
    if request.max_tokens:
        yield request
        return
    model = provider.config.priced()
    size = len(sent_bytes(request.model_copy(update={"messages": provider.build_messages(request)})))
    room, most = room_for(model, size, provider.learned_room or 0), most_room(model, size)
    yield request.model_copy(update={"max_tokens": room})
    while can_grow(replies[-1], room, most):
        room = room_for(model, size, max(GROWTH * room, provider.learned_room or 0))
        yield request.model_copy(update={"max_tokens": room})


def credential_of(config: ProviderConfig) -> str | None:
    if config.uses_tokens:
        return "its oauth or token_command"
    vendor = config.model.partition("/")[0]
    if vendor == "openai" and config.api_base and not config.api_key_env:
        return "its key (the variable that api_key_env names)"
    return config.api_key_env or _USUAL_KEYS.get(vendor)


def _in_this_context(show: Callable[[str], None]) -> Callable[[str], None]:
    context = copy_context()
    return lambda text: context.run(show, text)


def _response_format(schema: dict[str, Any]) -> dict[str, Any]:
    strict = schema.get("additionalProperties") is False  # OpenAI enforces only closed schemas
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, "strict": strict}}
