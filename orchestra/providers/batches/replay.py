"""Runs a call through the usual client with no network, to get its request or to read its reply.

Each run starts from a client that has learned nothing, and is fed the refusals that the call has had. So it takes the
same turns in any process, and a reply always meets the form of the request that it answers.
"""

from __future__ import annotations

import copy
import json
import time
from collections.abc import Sequence
from typing import Any, Self

from orchestra.providers.batches.base import Line, Result, SendAgain
from orchestra.providers.chat import Bounds, ChatProvider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.embedded import error_in
from orchestra.providers.failures import ProviderError, http_error, too_large
from orchestra.providers.litellm_provider import LiteLLMProvider, arguments_for
from orchestra.providers.openai_provider import OpenAIProvider
from orchestra.providers.room import largest_reply
from orchestra.providers.streams import Emit, Exchange
from orchestra.providers.wire import answering
from orchestra.schemas.calls import AgentResponse, CompletionRequest

_REFUSAL_CHARS = 2000  # that are kept with the call
_Reply = tuple[int, str]  # a status and a body


class _Unanswered(BaseException):
    """Carries a request out past the clients, which catch every Exception."""

    def __init__(self, line: Line) -> None:
        self.line = line


class Replayer(ChatProvider):
    """A client that only ever lends copies of itself."""

    _replies: list[_Reply]
    _settings_work = False

    def line(self, request: CompletionRequest, tried: str) -> Line:
        outcome = self._fed(json.loads(tried or "[]"))._run(request)
        if not isinstance(outcome, Line):
            raise ValueError("the call has had its reply")
        return outcome

    def read(self, request: CompletionRequest, result: Result, tried: str) -> AgentResponse | SendAgain:
        is_paid = result.status < 300
        if is_paid and len(result.body) > (most := largest_reply(request.max_tokens or 0)):
            raise too_large(most)
        earlier, refusal = json.loads(tried or "[]"), (result.status, _shortened(result.body))
        client = self._fed([*earlier, (result.status, result.body) if is_paid else refusal])
        client._settings_work = result.others_succeeded
        try:
            outcome = client._run(request)
        except ProviderError as error:
            # Unlike a live call's, a line's status always tells: a timeout is free, and an unreadable 200 is not.
            error.maybe_billed = is_paid and (error.maybe_billed or error.kind == "unavailable")
            raise
        return SendAgain(json.dumps([*earlier, refusal])) if isinstance(outcome, Line) else outcome

    def _fed(self, replies: Sequence[_Reply]) -> Self:
        client = copy.copy(self)
        ChatProvider.__init__(client, self.config)
        client._replies = list(replies)
        return client

    def _run(self, request: CompletionRequest) -> AgentResponse | Line:
        if not request.max_tokens:  # else one run could need several paid replies
            raise ValueError("a call in a batch must name its max_tokens")
        try:
            with answering(self._answer_http):
                return self.complete(request.model_copy(update={"on_chunk": None}))
        except _Unanswered as unanswered:
            return unanswered.line

    def _answer(self, line: Line) -> _Reply:
        if not self._replies:
            raise _Unanswered(line)
        return self._replies.pop(0)

    def _answer_http(self, request: Any) -> _Reply:
        endpoint = "/v1/" + request.url.path.rpartition("/")[2]  # messages, or responses
        return self._answer(Line(endpoint, request.read(), request.headers.get("anthropic-beta", "")))

    def _blamed(self, error: ProviderError, request: CompletionRequest, bounds: Bounds) -> ProviderError:
        """A control request would take another batch, and the other lines of this one have said as much."""
        return error if self._settings_work else super()._blamed(error, request, bounds)


class OpenAIReplayer(Replayer, OpenAIProvider):
    def __init__(self, config: ProviderConfig, base_url: str | None) -> None:
        OpenAIProvider.__init__(self, config.model_copy(update={"oauth": None, "token_command": None}), base_url, "")
        self.config = config

    def _post(self, body: dict[str, Any], emit: Emit | None) -> Exchange:
        status, text = self._answer(Line("/v1/chat/completions", json.dumps(body).encode()))
        if status >= 300:
            raise http_error(status, {}, text, now=time.time())
        completion = json.loads(text)
        if error := error_in(completion, {}, ""):
            raise error
        return completion, {}


class AnthropicReplayer(Replayer, LiteLLMProvider):
    def __init__(self, config: ProviderConfig) -> None:
        arguments: dict[str, Any] = {"temperature": None, "api_key": "no-key-is-sent"} | arguments_for(config)
        LiteLLMProvider.__init__(self, config.name, config.model, **arguments)
        self.config = config


def _shortened(body: str) -> str:
    return body if len(body) <= _REFUSAL_CHARS else json.dumps({"error": {"message": body[:_REFUSAL_CHARS]}})
