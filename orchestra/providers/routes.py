"""Which way a call goes to a model that does not take it as a plain chat completion."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from typing import Literal, TypeVar

from orchestra.providers.config import ProviderConfig
from orchestra.providers.failures import ProviderError
from orchestra.providers.prices import listed_entry
from orchestra.providers.vendors import WITH_RESPONSES

log = logging.getLogger(__name__)

Route = Literal["chat", "chat without thinking", "responses"]
T = TypeVar("T")

_VERSION = re.compile(r"\bgpt-(\d)(?:\.(\d+))?(?![\do])")
_NOT_WHILE_THINKING = re.compile(r"tool.{0,80}reasoning.effort|reasoning.effort.{0,80}tool", re.IGNORECASE)
_NOT_ON_CHAT = re.compile(
    r"v1/responses|responses (?:api|endpoint)|not a chat model|chatcompletion operation does not work"
    r"|(?:not |un)supported.{0,60}chat/completions|requested operation is unsupported",
    re.IGNORECASE,
)


class Routes:
    """A provider's routes for calls with tools and without: as listed at first, and then as its errors teach."""

    def __init__(self) -> None:
        self._learned: dict[bool, Route] = {}

    def call(self, config: ProviderConfig, send: Callable[[Route], T], *, has_tools: bool) -> T:
        """A call that is refused on one route, and so not billed, is sent on the next."""
        if not config.model.startswith(WITH_RESPONSES):
            return send("chat")
        route = self._learned.get(has_tools) or listed_route(config, has_tools=has_tools)
        refusals: dict[Route, ProviderError] = {}
        while True:
            try:
                outcome = send(route)
            except ProviderError as error:
                if error.maybe_billed or error.kind not in ("bad_request", "unknown_model"):
                    raise
                refusals[route] = error
                others = [each for each in _next_routes(config, route, error, has_tools) if each not in refusals]
                if not others:
                    raise _most_telling(refusals, error) from None
                route = others[0]
            else:
                if refusals:
                    self._learned[has_tools] = route
                    log.info("%s takes calls %s tools by %s", config.name, "with" if has_tools else "without", route)
                return outcome


def listed_route(config: ProviderConfig, *, has_tools: bool) -> Route:
    if not config.model.startswith(WITH_RESPONSES):
        return "chat"
    entry, effort = listed_entry(config.listed_model), config.params.get("reasoning_effort")
    if entry.get("mode") == "responses" or config.model.partition("/")[2].startswith("responses/"):
        return "responses"
    if not (has_tools and entry.get("supports_reasoning")) or effort == "none":
        return "chat"
    version = _VERSION.search(config.listed_model)
    since = config.vendor.chat_tools_bar_thinking_since.get("if asked" if effort else "by default")
    if not (version and since and (int(version[1]), int(version[2] or 0)) >= since):
        return "chat"
    return "chat without thinking" if not effort and entry.get("supports_none_reasoning_effort") else "responses"


def _next_routes(config: ProviderConfig, route: Route, error: ProviderError, has_tools: bool) -> list[Route]:
    if route == "responses":
        return ["chat"] if error.kind == "unknown_model" else []  # a gateway may translate, and serve chat alone
    if has_tools and _NOT_WHILE_THINKING.search(error.detail) and "reasoning_effort" not in config.params:
        return ["chat without thinking", "responses"]
    if _NOT_ON_CHAT.search(error.detail) or (has_tools and _NOT_WHILE_THINKING.search(error.detail)):
        return ["responses"]
    return ["responses"] if route == "chat without thinking" and "reasoning" in error.detail.lower() else []


def _most_telling(refusals: dict[Route, ProviderError], last: ProviderError) -> ProviderError:
    """That an endpoint lacks /responses says less than why the call was sent there, and must not park the model."""
    if last is refusals.get("responses") and last.kind == "unknown_model":
        return next(iter(refusals.values()))
    return last
