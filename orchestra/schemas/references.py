"""Problems between a scenario's entries. They are sought in the raw input, so a bad field does not hide them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from orchestra.schemas.config_files import Problem, spelling_hint

MAX_LEVELS = 50
MAX_HINTS = 20
MAX_COMPARISONS = 20_000  # a hint compares one name with every other


def as_text(value: Any) -> Any:
    """`id: 7` and `text: true` mean the text that was typed."""
    return json.dumps(value) if isinstance(value, int | float) else value


def reference_problems(scenario: Mapping[str, Any]) -> Iterator[Problem]:
    for section, key in (("knowledge", "id"), ("profiles", "name"), ("roles", "name")):
        yield from _duplicates(scenario, section, key)
    yield from _lack_of_knowledge(scenario)
    yield from _parent_problems(scenario)
    yield from _tasks_without_facets(scenario)
    yield from _notes_for_unknown_roles(scenario)
    yield from _unknown_names(scenario, "roles", "profile", _first_uses(_column(scenario, "profiles", "name")))
    yield from _unknown_names(scenario, "knowledge", "parent", _first_uses(_column(scenario, "knowledge", "id")))


def _lack_of_knowledge(scenario: Mapping[str, Any]) -> Iterator[Problem]:
    policy = scenario.get("policy")
    evidence = policy.get("evidence") if isinstance(policy, Mapping) else getattr(policy, "evidence", None)
    if scenario.get("knowledge") in ([], ()) and evidence != "row":
        yield Problem(
            ("knowledge",), "there must be at least 1 record, unless the policy has `evidence: row`", "too_short"
        )


def _values(scenario: Mapping[str, Any], section: str, key: str) -> Iterator[Any]:
    entries = scenario.get(section)
    for entry in entries if isinstance(entries, list | tuple) else ():
        yield entry.get(key) if isinstance(entry, Mapping) else getattr(entry, key, None)


def _column(scenario: Mapping[str, Any], section: str, key: str) -> dict[int, str]:
    """The text under `key` in each entry of a section that has any, by the entry's index."""
    values = map(as_text, _values(scenario, section, key))
    return {index: value for index, value in enumerate(values) if isinstance(value, str)}


def _first_uses(column: Mapping[int, str]) -> dict[str, int]:
    first: dict[str, int] = {}
    for index, name in column.items():
        first.setdefault(name, index)
    return first


def _duplicates(scenario: Mapping[str, Any], section: str, key: str) -> Iterator[Problem]:
    first: dict[str, int] = {}
    for index, name in _column(scenario, section, key).items():
        if first.setdefault(name, index) != index:
            yield Problem((section, index, key), f"duplicate {key} {name!r}, first used by {section}[{first[name]}]")


def _unknown_names(scenario: Mapping[str, Any], section: str, key: str, known: Mapping[str, int]) -> Iterator[Problem]:
    unknown = ((index, name) for index, name in _column(scenario, section, key).items() if name not in known)
    for count, (index, name) in enumerate(unknown):
        yield Problem((section, index, key), f"unknown {key} {name!r}{_hint(name, known, count)}")


def _hint(name: str, known: Mapping[str, int], earlier: int) -> str:
    is_affordable = earlier < MAX_HINTS and 0 < (earlier + 1) * len(known) <= MAX_COMPARISONS
    return f"; {spelling_hint(name, known)}" if is_affordable else ""


def _parent_problems(scenario: Mapping[str, Any]) -> Iterator[Problem]:
    first = _first_uses(_column(scenario, "knowledge", "id"))
    levels: dict[int, int] = {}
    for index, parent in _column(scenario, "knowledge", "parent").items():
        if parent not in first:
            continue
        position = ("knowledge", index, "parent")
        levels[index] = levels.get(first[parent], 1) + 1
        if first[parent] == index:
            yield Problem(position, "a record cannot be its own parent")
        elif first[parent] > index:
            yield Problem(position, f"parent {parent!r} is knowledge[{first[parent]}]; list it before its children")
        elif levels[index] == MAX_LEVELS + 1:
            yield Problem(position, f"the hierarchy is more than {MAX_LEVELS} levels deep")


def _notes_for_unknown_roles(scenario: Mapping[str, Any]) -> Iterator[Problem]:
    known = _first_uses(_column(scenario, "roles", "name"))
    earlier = 0
    for index, roles in enumerate(_values(scenario, "notes", "roles")):
        for role in map(as_text, roles if isinstance(roles, list) else ()):
            if known and isinstance(role, str) and role not in known:
                yield Problem(("notes", index, "roles"), f"unknown role {role!r}{_hint(role, known, earlier)}")
                earlier += 1


def _tasks_without_facets(scenario: Mapping[str, Any]) -> Iterator[Problem]:
    for index, facets in enumerate(_values(scenario, "tasks", "expected_facets")):
        if not facets:
            yield Problem(("tasks", index, "expected_facets"), "a task needs at least one expected facet")
