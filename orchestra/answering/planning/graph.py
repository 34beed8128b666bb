"""The order that `depends_on` puts sub-tasks in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from orchestra.errors import InputError
from orchestra.schemas.plans import SubTask


def chains(subtasks: Sequence[SubTask]) -> list[list[SubTask]]:
    """Each connected part of the graph, prerequisites first. Dependencies on ids outside the list are ignored."""
    by_id = {subtask.id: subtask for subtask in subtasks}
    if not any(subtask.depends_on for subtask in subtasks):
        return [[subtask] for subtask in by_id.values()]
    needs = {subtask.id: [id for id in subtask.depends_on if id in by_id] for subtask in subtasks}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise InputError(f"Sub-tasks depend on each other in a cycle: {' -> '.join(error.args[1])}") from None

    part_of = {id: frozenset([id]) for id in by_id}
    for id, prerequisites in needs.items():
        joined = part_of[id].union(*(part_of[prerequisite] for prerequisite in prerequisites))
        part_of |= dict.fromkeys(joined, joined)
    parts: dict[frozenset[str], list[SubTask]] = {part_of[id]: [] for id in by_id}
    for id in order:
        parts[part_of[id]].append(by_id[id])
    return list(parts.values())


def check_graph(subtasks: Sequence[SubTask]) -> None:
    """Refuse a repeated id, a dependency on an unknown id, or a cycle."""
    uses = Counter(subtask.id for subtask in subtasks)
    problems = [f"Sub-task id {id!r} is used {count} times" for id, count in uses.items() if count > 1]
    problems += [
        f"Sub-task {subtask.id!r} depends on unknown {id!r}"
        for subtask in subtasks
        for id in subtask.depends_on
        if id not in uses
    ]
    if problems:
        raise InputError("; ".join(problems))
    chains(subtasks)
