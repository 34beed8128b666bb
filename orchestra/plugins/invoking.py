"""One call of a tool or of a scaffold's operation, as values that can pass between processes."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from orchestra.errors import InputError
from orchestra.plugins.messages import with_messages
from orchestra.plugins.scaffolds import operations_of, takes_messages

if TYPE_CHECKING:
    from orchestra.plugins.loading import Plugins


@dataclass(frozen=True)
class Invocation:
    tool: str
    arguments: str | dict[str, Any]  # the model's JSON, or what has been read from it
    timeout_s: float
    room: int  # characters of the result that are of any use
    scaffold: str | None = None
    states: dict[str, Any] = field(default_factory=dict)  # that scaffold's, and of those that take messages


@dataclass(frozen=True)
class Outcome:
    text: str  # the result, or why there is none
    failed: bool = False
    states: dict[str, Any] = field(default_factory=dict)  # afterwards


def invoke(plugins: Plugins, asked: Invocation) -> Outcome:
    """Raises whatever the tool does."""
    scaffolds = {name: plugins.scaffolds[name].model_validate(deepcopy(state)) for name, state in asked.states.items()}
    if asked.scaffold:
        owner = [scaffolds[asked.scaffold]]
        tool = next(each for each in operations_of(type(owner[0])) if each.name == asked.tool)
    else:
        tool, owner = plugins.tools[asked.tool], []
    arguments = tool.read_arguments(asked.arguments) if isinstance(asked.arguments, str) else asked.arguments
    receivers = {name: each.on_message for name, each in scaffolds.items() if takes_messages(type(each))}
    run = partial(tool, *owner, **arguments)
    value = with_messages(run, receivers) if owner else run()
    text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
    return Outcome(text[: asked.room], states={name: each.model_dump(mode="json") for name, each in scaffolds.items()})


def reason_for(error: BaseException) -> str:
    try:
        return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    except Exception:  # its `__str__` is the user's code too
        return type(error).__name__


def too_late(timeout_s: float) -> str:
    return f"no result within {timeout_s:g} s"
