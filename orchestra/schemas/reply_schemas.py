"""What an enum of a reply's schema may hold, and the enum of the ids that a call was sent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_CITED_ID = ("properties", "claims", "items", "properties", "sources", "items")


def fits_an_enum(values: Sequence[str]) -> bool:
    """Strict mode refuses an empty enum, and literals that need escaping."""
    return bool(values) and all(value.isprintable() and '"' not in value and "\\" not in value for value in values)


def with_id_enum(schema: dict[str, Any] | None, record_ids: Sequence[str]) -> dict[str, Any] | None:
    """A copy of `schema` whose claims, if it has any, may cite only `record_ids`."""
    return _with_enum(schema, _CITED_ID, record_ids) if schema and fits_an_enum(record_ids) else schema


def _with_enum(schema: dict[str, Any], path: Sequence[str], values: Sequence[str]) -> dict[str, Any]:
    if not path:
        return schema | {"enum": list(values)}
    inner = schema.get(path[0])
    return schema | {path[0]: _with_enum(inner, path[1:], values)} if isinstance(inner, dict) else schema
