"""A context tree for a person to read."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from orchestra.context.rendering import speaker
from orchestra.schemas.components import Component, Placed
from orchestra.text.lines import one_line

_PREVIEW_CHARS = 110
_DEPTHS = {-1: "header", 0: "active"}


def tree_lines(shown: Sequence[Placed]) -> Iterator[str]:
    for depth, group in groupby(shown, key=lambda placed: placed.at.depth):
        yield f"d{depth} {_DEPTHS.get(depth, 'history')}"
        for at, component in group:
            text = one_line(_text(component))
            preview = text if len(text) <= _PREVIEW_CHARS else text[: _PREVIEW_CHARS - 1] + "…"
            yield f"  {at!s:<9} {_label(component)}  {preview}"


def text_lines(shown: Sequence[Placed]) -> Iterator[str]:
    for role, group in groupby(shown, key=speaker):
        yield f"--- {role} ---"
        yield from (one_line(each.text) if each.type == "record" else _text(each) for _, each in group)


def _label(component: Component) -> str:
    terms = [f".{component.type}", *([f"#{component.key}"] if component.key else [])]
    terms += [f"+{tag}" for tag in component.tags]
    if component.lifetime != "permanent":
        counts = {"ttl": component.ttl, "cadence": component.cadence}
        terms.append(f"({', '.join([component.lifetime, *(f'{name} {n}' for name, n in counts.items() if n)])})")
    return " ".join(terms)


def _text(component: Component) -> str:
    calls = (f"{call.name}({call.arguments})" for call in component.tool_calls)
    return "\n".join(filter(None, (component.text, *calls)))


def as_json(value: object) -> str:
    """Letters stay readable, and what could steer a terminal is escaped."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)
