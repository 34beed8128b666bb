"""How a question's fields are asked for, in words and in the reply's schema, and found again in the reply."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from orchestra.schemas.fields import FieldSpec
from orchestra.schemas.reply_schemas import fits_an_enum

_NOT_IN_A_KEY = re.compile(r"[^A-Za-z0-9_.-]+")  # Anthropic refuses any other character in a property's name
_KEY_CHARS = 64
_MOST_ENUM_VALUES = 250  # past this, OpenAI's strict mode limits their length too
_MOST_CHOICES = 1000  # in all the enums of one schema, at OpenAI
_MOST_CHOICE_CHARS = 100_000  # OpenAI takes 120,000, with the properties' names
_MOST_UNIONS = 16  # in one schema, at Anthropic
_MOST_WRITTEN_CHARS = 100_000
_KINDS = {
    "text": "text",
    "boolean": "true or false",
    "number": "a number",
    "integer": "a whole number",
    "date": "a date, as YYYY-MM-DD",
}


def keyed(fields: Sequence[FieldSpec]) -> dict[str, FieldSpec]:
    """Each field by its key in the reply: its name, in the characters that every provider takes."""
    keys: dict[str, FieldSpec] = {}
    for number, field in enumerate(fields, start=1):
        key = _NOT_IN_A_KEY.sub("_", field.name).strip("_")[:_KEY_CHARS]
        while not key or key.lower() in map(str.lower, keys):
            key = f"{key[: _KEY_CHARS // 2] or 'field'}_{number}"
        keys[key] = field
    return keys


def wanted(field: FieldSpec) -> str:
    """A field's type in words, such as `one of "low", "high"`."""
    kind = _KINDS[field.type]
    if field.choices:
        listed = (choice if field.is_numeric else json.dumps(choice, ensure_ascii=False) for choice in field.choices)
        kind = f"one of {', '.join(listed)}"
    bounds = {"at least": field.minimum, "at most": field.maximum}
    kind += "".join(f", {words} {bound:.15g}" for words, bound in bounds.items() if bound is not None)
    return f"a list, each item {kind}" if field.many else kind


def field_lines(fields: Sequence[FieldSpec]) -> str:
    lines = []
    for key, field in keyed(fields).items():
        name = "" if key == field.name.replace(" ", "_") else f" ({field.name})"
        lines.append(" ".join(f'- "{key}"{name}: {wanted(field)}. {field.description}'.split()))
    return "\n".join(lines)


def takes_nulls(fields: Sequence[FieldSpec]) -> bool:
    """A value that may be null is a union. With too many for that, each is a list, which is empty in place of null."""
    return len(fields) <= _MOST_UNIONS


def field_schemas(fields: Sequence[FieldSpec]) -> dict[str, dict[str, Any]]:
    """Bounds are left out, as Anthropic refuses them, and so are choices past OpenAI's limits.

    The prompt states both, and every value is checked afterwards.
    """
    schemas: dict[str, dict[str, Any]] = {}
    listed: list[str] = []
    for key, field in keyed(fields).items():
        value: dict[str, Any] = {"type": "string" if field.type in ("text", "date") else field.type}
        if field.type == "date":
            value["description"] = _KINDS["date"]
        if field.type == "text" and _has_room(field.choices, listed):
            value["enum"] = list(field.choices)
            listed += field.choices
        if field.many or not takes_nulls(fields):
            value = {"type": "array", "items": value}
        schemas[key] = {"anyOf": [value, {"type": "null"}]} if takes_nulls(fields) else value
    return schemas


def written_values(fields: Sequence[FieldSpec], reply: Mapping[str, Any]) -> dict[str, Any]:
    """What a reply gives for each field that it mentions, by name and unchecked."""
    if not fields:
        return {}
    loosely = {key.casefold(): value for key, value in reply.items()}
    values = {}
    for key, field in keyed(fields).items():
        if spelling := next((each for each in (key.casefold(), field.name.casefold()) if each in loosely), None):
            written = loosely[spelling]
            values[field.name] = None if written == [] and not takes_nulls(fields) else _storable(written)
    return values


def _has_room(choices: Sequence[str], listed: Sequence[str]) -> bool:
    if len(choices) > _MOST_ENUM_VALUES or not fits_an_enum(choices):
        return False
    every = [*listed, *choices]
    return len(every) <= _MOST_CHOICES and sum(map(len, every)) <= _MOST_CHOICE_CHARS


def _storable(value: Any, *, in_list: bool = False) -> Any:
    """Deep nesting, NaN and half a surrogate pair would not survive the trip through Redis."""
    if isinstance(value, list) and not in_list:
        return [_storable(item, in_list=True) for item in value]
    if isinstance(value, list | dict):
        return {}  # of no field's type
    if value is None or (isinstance(value, int | float) and abs(value) < 1e300):
        return value
    return str(value)[:_MOST_WRITTEN_CHARS].encode(errors="replace").decode()
