"""The context tree, from which every prompt is rendered."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from orchestra.context.rendering import render, render_excerpt
from orchestra.context.selectors import parse_selector
from orchestra.schemas.calls import Message
from orchestra.schemas.components import HEADER_DEPTH, Component, Placed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """What a context hook is told. `component` is the new one, or the one to be deleted."""

    operation: Literal["insert", "update", "delete"]
    component: Component
    previous: Component | None = None  # what an update replaces


Watcher = Callable[[Change], object]


class ContextTree:
    """Components by depth, position and offset. Those that share a coordinate keep the order of insertion.

    `before` and `after` are told of each change. If one of `before` raises, that change is not made.
    """

    def __init__(self, *, before: Sequence[Watcher] = (), after: Sequence[Watcher] = ()) -> None:
        self.turn = 0
        self._components: list[Component] = []
        self._before, self._after = before, after

    def insert(self, component: Component) -> Component | None:
        """Add a component, whose age counts from this turn. Returns it as stored, or None if a hook cancelled that."""
        if component.created != self.turn:
            component = replace(component, created=self.turn)
        if not (self._before or self._after):
            self._components.append(component)
            return component
        return component if self._apply(Change("insert", component)) else None

    def update(self, target: str | Component, **fields: Any) -> int:
        """Change fields of a component, or of all that a selector matches. Returns how many were changed."""
        return sum(self._apply(Change("update", replace(old, **fields), old)) for old in self._targets(target))

    def delete(self, target: str | Component) -> int:
        """Remove a component, or all that a selector matches. Returns how many were removed."""
        return sum(self._apply(Change("delete", old)) for old in self._targets(target))

    def end_turn(self) -> None:
        """Seal the active message at depth 1, and push the history deeper."""
        self.turn += 1

    def select(self, selector: str = "*") -> list[Component]:
        """The matching components that this turn shows, in the order that they are sent."""
        return [component for _, component in self.placed(selector)]

    def placed(self, selector: str = "*") -> list[Placed]:
        """As `select`, in (coordinate, component) pairs."""
        shown = [Placed(at, component) for component in self._components if (at := component.place(self.turn))]
        shown.sort(key=lambda each: (each.at.depth != HEADER_DEPTH, -each.at.depth, each.at.position, each.at.offset))
        if selector == "*":
            return shown
        matches = parse_selector(selector)
        return [each for each in shown if matches(each, self.turn)]

    def messages(self, selector: str = "*") -> list[Message]:
        """What a provider is sent, in OpenAI's shape; or the part of it that a selector matches."""
        return (render if selector == "*" else render_excerpt)(self.placed(selector))

    def copy(self) -> ContextTree:
        """This tree as it stands, without its hooks."""
        twin = ContextTree()
        twin.turn, twin._components = self.turn, list(self._components)
        return twin

    def _targets(self, target: str | Component) -> Iterable[Component]:
        return self.select(target) if isinstance(target, str) else [target] * (target in self._components)

    def _apply(self, change: Change) -> bool:
        try:
            for watch in self._before:
                watch(change)
        except Exception as objection:
            log.warning("a hook cancelled the %s of a %s: %r", change.operation, change.component.type, objection)
            return False
        if change.previous:
            self._components[self._components.index(change.previous)] = change.component
        elif change.operation == "insert":
            self._components.append(change.component)
        else:
            self._components.remove(change.component)
        for watch in self._after:
            watch(change)
        return True
