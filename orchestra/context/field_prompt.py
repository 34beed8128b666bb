"""How a question's fields are asked for, in words and in the reply's schema, and found again in the reply."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from orchestra.schemas.fields import FieldSpec

_NOT_IN_A_KEY = re.compile(r"[^A-Za-z0-9_.-]+")  # Anthropic refuses any other character in a property's name
_KEY_CHARS = 64
_MOST_ENUM_VALUES = 250  # past this, OpenAI's strict mode limits their length too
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


def field_schemas(fields: Sequence[FieldSpec]) -> dict[str, dict[str, Any]]:
    """Bounds are left out, as Anthropic refuses them. Every value is checked afterwards anyway."""
    return {key: {"anyOf": [_value_schema(field), {"type": "null"}]} for key, field in keyed(fields).items()}


def fits_an_enum(values: Sequence[str]) -> bool:
    """Strict mode refuses an empty enum, and literals that need escaping."""
    return bool(values) and all(value.isprintable() and '"' not in value and "\\" not in value for value in values)


def written_values(fields: Sequence[FieldSpec], reply: Mapping[str, Any]) -> dict[str, Any]:
    """What a reply gives for each field that it mentions, by name and unchecked."""
    if not fields:
        return {}
    loosely = {key.casefold(): value for key, value in reply.items()}
    values = {}
    for key, field in keyed(fields).items():
        if spelling := next((each for each in (key.casefold(), field.name.casefold()) if each in loosely), None):
            values[field.name] = _storable(loosely[spelling])
    return values


def _value_schema(field: FieldSpec) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "string" if field.type in ("text", "date") else field.type}
    if field.type == "date":
        schema["description"] = _KINDS["date"]
    if field.type == "text" and len(field.choices) <= _MOST_ENUM_VALUES and fits_an_enum(field.choices):
        schema["enum"] = list(field.choices)
    return {"type": "array", "items": schema} if field.many else schema


def _storable(value: Any, *, in_list: bool = False) -> Any:
    """Deep nesting, NaN and half a surrogate pair would not survive the trip through Redis."""
    if isinstance(value, list) and not in_list:
        return [_storable(item, in_list=True) for item in value]
    if isinstance(value, list | dict):
        return {}  # of no field's type
    if value is None or (isinstance(value, int | float) and abs(value) < 1e300):
        return value
    return str(value)[:_MOST_WRITTEN_CHARS].encode(errors="replace").decode()
