"""Where records come from: a scenario's items, or a caller's own memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property

from poincare_memory import DecayPolicy, Memory, MemoryRecord

from orchestra.knowledge.geometry import Floats
from orchestra.knowledge.names import title
from orchestra.scenario.model import DATE_KEY, KnowledgeItem, Scenario

_MAX_HEADING_LEVELS = 8
_MAX_HEADING_CHARS = 200


class ScenarioSource:
    """A scenario's items as memory records, made on demand: filling a `Memory` would embed every one."""

    def __init__(self, scenario: Scenario, now: datetime, decay: DecayPolicy) -> None:
        self._scenario = scenario
        self.now = now
        self.decay = decay

    @cached_property
    def _items(self) -> dict[str, KnowledgeItem]:
        return {item.id: item for item in self._scenario.knowledge}

    def __iter__(self) -> Iterator[MemoryRecord]:
        return map(self.get, self._items)

    def get(self, id: str) -> MemoryRecord:
        item = self._items[id]
        return MemoryRecord(id=id, text=item.text, parent_id=item.parent, **item.memory_fields(self.now))

    def days_ago(self, id: str) -> float | None:
        item = self._items[id]
        return (self.now - self.get(id).t) / timedelta(days=1) if item.date else item.days_ago


class MemorySource:
    """The live records of a caller's memory."""

    def __init__(self, memory: Memory, now: datetime) -> None:
        self.memory = memory
        self.now = now
        self.decay = memory.decay

    def __iter__(self) -> Iterator[MemoryRecord]:
        return map(self.memory.get, self.memory.ids)

    def get(self, id: str) -> MemoryRecord:
        return self.memory.get(id)

    def days_ago(self, id: str) -> float | None:
        # A memory stamps an undated record with the time at which it was added.
        record = self.memory.get(id)
        days = (self.now - record.t) / timedelta(days=1)
        return days if abs(days) >= 0.5 or DATE_KEY in record.meta else None


Source = ScenarioSource | MemorySource


def heading(source: Source, record: MemoryRecord) -> str:
    """The titles above a record and below the root, as many of the nearest as fit; "" if its text opens with them."""
    path, above = "", record.parent_id
    for _ in range(_MAX_HEADING_LEVELS):
        if above is None or (parent := source.get(above)).parent_id is None:
            break
        longer = " > ".join(filter(None, [" ".join(title(parent).split()), path]))
        if len(longer) > _MAX_HEADING_CHARS:
            break
        path, above = longer, parent.parent_id
    return "" if record.text.startswith(path) and not record.text[len(path) :][:1].isalnum() else path


def passage(source: Source, id: str) -> str:
    """A record under its headings, as an embedder or a reranker reads it."""
    record = source.get(id)
    return f"{heading(source, record)}\n{record.text}".lstrip()


def time_weights(source: Source, ids: Iterable[str]) -> Floats:
    """The decay policy's weight of each record: 1 when current, towards 0 when old."""
    records = [source.get(id) for id in ids]
    return source.decay.weight(
        source.now,
        [record.t for record in records],
        [record.access_count for record in records],
        [record.valid_from for record in records],
        [record.valid_until for record in records],
    )
