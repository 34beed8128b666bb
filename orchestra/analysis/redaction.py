"""Takes out of an episode what the `redact` plugin takes out of a prompt. A row keeps the original text."""

from __future__ import annotations

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from orchestra.plugins.redact import without_contacts

T = TypeVar("T")


def redacted(value: T) -> T:
    """A copy with no contact detail in any text, so that a field added later cannot be forgotten."""
    copy: Any = value
    if isinstance(value, str):
        copy = without_contacts(value)
    elif isinstance(value, list | tuple):
        copy = [redacted(each) for each in value]
    elif isinstance(value, dict):
        copy = {}
        for key, each in value.items():
            name = wanted = redacted(key)
            if name in copy:  # two columns, each headed by an address
                name = f"{wanted} ({len(copy) + 1})"
            copy[name] = redacted(each)
    elif is_dataclass(value) and not isinstance(value, type):
        copy = replace(value, **{field.name: redacted(getattr(value, field.name)) for field in fields(value)})
    return cast(T, copy)
