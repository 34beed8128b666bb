"""Functions that are told of context changes, model calls, tool calls and streamed chunks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from orchestra.context.tree import ContextTree
from orchestra.errors import InputError
from orchestra.schemas.calls import AgentResponse

Event = Literal[
    "before_change",
    "after_change",
    "before_model_call",
    "after_model_call",
    "before_tool_call",
    "after_tool_call",
    "chunk",
]


@dataclass(frozen=True, eq=False)
class Hook:
    event: Event
    function: Callable[[Any], object]

    def __call__(self, happening: Any) -> object:
        return self.function(happening)


def hook(event: Event) -> Callable[[Callable[[Any], object]], Hook]:
    """Make a function of one argument a hook. Hooks run in the order that they are loaded."""
    if event not in get_args(Event):
        raise InputError(f"@hook takes the name of an event: {', '.join(get_args(Event))}")
    return lambda function: Hook(event, function)


@dataclass
class ModelCall:
    """Before the call, what is done to `context` changes what is sent. After it, `reply` may be edited."""

    question: str
    step: str
    role: str
    context: ContextTree
    reply: AgentResponse | None = None


@dataclass
class ToolUse:
    """Before the call, `arguments` may be edited; after it, `result`."""

    name: str
    arguments: dict[str, Any]
    result: str | None = None


@dataclass(frozen=True)
class Chunk:
    """A piece of a reply, as it arrives. If a provider fails midway, the next one starts the reply again."""

    step: str
    turn: int
    provider: str
    text: str
