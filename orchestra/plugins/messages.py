"""Messages between the scaffolds of one role. Each is handled within the operation that led to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from orchestra.errors import InputError

MAX_MESSAGES = 32  # for one operation, with all that its receivers send on
T = TypeVar("T")
_unhandled: ContextVar[deque[tuple[str, str, Any]]] = ContextVar("unhandled")


def post(sender: str, receiver: str, body: Any) -> None:
    if (queue := _unhandled.get(None)) is None:
        raise InputError("a scaffold can send a message only from an operation or from on_message")
    queue.append((sender, receiver, to_jsonable_python(body)))  # a copy, so that no two states share a value


def with_messages(operate: Callable[[], T], receivers: Mapping[str, Callable[[str, Any], None]]) -> T:
    """What `operate` returns, once every message has been handled, in the order of sending."""
    queue: deque[tuple[str, str, Any]] = deque()
    token = _unhandled.set(queue)
    try:
        value, handled = operate(), 0
        while queue:
            sender, receiver, body = queue.popleft()
            if receiver not in receivers:
                raise InputError(f"{sender} sent to {receiver}, and the role has no such scaffold with an on_message")
            if (handled := handled + 1) > MAX_MESSAGES:
                raise InputError(f"an operation may lead to {MAX_MESSAGES} messages; {sender} sent {receiver} one more")
            receivers[receiver](sender, body)
        return value
    finally:
        _unhandled.reset(token)
