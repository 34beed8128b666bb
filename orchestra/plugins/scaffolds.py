"""State that a model keeps through its tools, and sees in every turn."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self, TypeVar, overload

from pydantic import BaseModel, Field
from pydantic.alias_generators import to_snake

from orchestra.errors import InputError
from orchestra.plugins.messages import post
from orchestra.plugins.tools import Tool, describe
from orchestra.schemas.components import ATTACHMENT

Method = TypeVar("Method", bound=Callable[..., Any])
OPERATION_TIMEOUT_S = 120.0
MAX_FINDINGS = 20
MAX_FINDING_CHARS = 500


@overload
def operation(method: Method) -> Method: ...
@overload
def operation(*, timeout_s: float) -> Callable[[Method], Method]: ...
def operation(
    method: Method | None = None, *, timeout_s: float = OPERATION_TIMEOUT_S
) -> Method | Callable[[Method], Method]:
    """Offer a scaffold's method to the model as a tool. A worker stops it after `timeout_s`."""

    def mark(method: Method) -> Method:
        vars(method).update(is_operation=True, timeout_s=timeout_s)
        return method

    return mark(method) if method else mark


class Scaffold(BaseModel):
    """Its fields, which all need defaults, are its state. A role names it by its class's name in snake case."""

    position: ClassVar[str] = ATTACHMENT

    def render(self) -> str:
        """What the model is shown; nothing if this is empty."""
        return self.model_dump_json()

    def merge(self, other: Self) -> Self:
        """The state for a sub-task that builds on two others. By default, the later one's."""
        return other

    def send_message(self, to: str, body: Any) -> None:
        """From an operation or `on_message`, send anything that JSON can carry to another scaffold of the role."""
        post(name_of(type(self)), to, body)

    def on_message(self, sender: str, body: Any) -> None:
        """Handle a message. Only a scaffold that defines this can be sent one."""


class SharedScaffold(Scaffold):
    """Its state belongs to the batch, or to NAME if a role lists it as `scaffold:NAME`."""

    def seen_with(self, prompt: str) -> Self:
        """The part of the state that a turn with this text renders, and that is saved with it. By default, all."""
        return self


def takes_messages(scaffold: type[Scaffold]) -> bool:
    return getattr(scaffold, "on_message", None) is not Scaffold.on_message


def name_of(scaffold: type[Scaffold]) -> str:
    return to_snake(scaffold.__name__)


@cache
def operations_of(scaffold: type[Scaffold]) -> list[Tool]:
    """Each takes the scaffold as its first argument."""
    methods = (inspect.getattr_static(scaffold, name, None) for name in dir(scaffold))
    marked: list[Any] = [method for method in methods if getattr(method, "is_operation", False) is True]
    return [describe(method, timeout_s=method.timeout_s, skip=1) for method in marked]


class Findings(Scaffold):
    """What the model has found so far, passed down a chain of sub-tasks."""

    found: list[str] = Field(default_factory=list)

    @operation
    def note_finding(self, text: str) -> str:
        """Keep a short fact, with the id of its record, for the later parts of this question."""
        if len(text) > MAX_FINDING_CHARS or len(self.found) >= MAX_FINDINGS:
            raise InputError(f"at most {MAX_FINDINGS} findings of {MAX_FINDING_CHARS} characters are kept")
        self.found = list(dict.fromkeys([*self.found, " ".join(text.split())]))
        return "Noted."

    def render(self) -> str:
        return "\n- ".join(["Findings so far:", *self.found]) if self.found else ""

    def merge(self, other: Self) -> Self:
        return type(self)(found=list(dict.fromkeys(self.found + other.found)))
