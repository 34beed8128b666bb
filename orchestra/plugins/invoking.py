"""One call of a tool or of a scaffold's operation, as values that can pass between processes."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from orchestra.errors import InputError
from orchestra.plugins.scaffolds import operations_of

if TYPE_CHECKING:
    from orchestra.plugins.loading import Plugins


@dataclass(frozen=True)
class Invocation:
    tool: str
    arguments: str | dict[str, Any]  # the model's JSON, or what has been read from it
    timeout_s: float
    room: int  # characters of the result that are of any use
    scaffold: str | None = None
    state: Any = None  # the scaffold's


@dataclass(frozen=True)
class Outcome:
    text: str  # the result, or why there is none
    failed: bool = False
    state: Any = None  # the scaffold's


def invoke(plugins: Plugins, asked: Invocation) -> Outcome:
    """Raises whatever the tool does."""
    if asked.scaffold:
        kind = plugins.scaffolds[asked.scaffold]
        tool = next(each for each in operations_of(kind) if each.name == asked.tool)
        owner = [kind.model_validate(deepcopy(asked.state))]
    else:
        tool, owner = plugins.tools[asked.tool], []
    arguments = tool.read_arguments(asked.arguments) if isinstance(asked.arguments, str) else asked.arguments
    value = tool(*owner, **arguments)
    text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
    return Outcome(text[: asked.room], state=owner[0].model_dump(mode="json") if owner else None)


def reason_for(error: BaseException) -> str:
    try:
        return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    except Exception:  # its `__str__` is the user's code too
        return type(error).__name__


def too_late(timeout_s: float) -> str:
    return f"no result within {timeout_s:g} s"
