"""Where records come from: a scenario's items, or a caller's own memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import cached_property, lru_cache
from operator import attrgetter

from poincare_memory import DecayPolicy, Memory, MemoryRecord

from orchestra.retrieval.names import title
from orchestra.schemas.scenario import DATE_KEY, LOCATION_KEY, KnowledgeItem, memory_fields
from orchestra.text.lines import one_line

KEPT_RECORDS = 2048  # the size of each cache of what was worked out for a record
_MAX_HEADING_LEVELS = 8
_MAX_HEADING_CHARS = 200
_dates_of = attrgetter("date", "days_ago", "valid_from", "valid_from_days_ago", "valid_until", "valid_until_days_ago")


class ScenarioSource:
    """A scenario's items as memory records, made on demand: filling a `Memory` would embed every one."""

    def __init__(self, items: Callable[[], Mapping[str, KnowledgeItem]], now: datetime, decay: DecayPolicy) -> None:
        self._items_by_id = items
        self.now = now
        self._decay = decay
        self.get = lru_cache(KEPT_RECORDS)(self._make)
        self._weights: dict[object, float] = {}  # by dates, which many records share

    @cached_property
    def _items(self) -> Mapping[str, KnowledgeItem]:
        return self._items_by_id()

    def __iter__(self) -> Iterator[MemoryRecord]:
        return map(self._make, self._items)

    def _make(self, id: str) -> MemoryRecord:
        item = self._items[id]
        return MemoryRecord(id=id, text=item.text, parent_id=item.parent, **memory_fields(item, self.now))

    def places(self) -> Iterator[tuple[str, str | None, str]]:
        """Each record's id, parent and location."""
        return ((item.id, item.parent, item.location) for item in self._items.values())

    def parent(self, id: str) -> str | None:
        return self._items[id].parent

    def text(self, id: str) -> str:
        return self._items[id].text

    def has_dated_window(self, id: str) -> bool:
        return bool(self._items[id].valid_from or self._items[id].valid_until)

    def days_ago(self, id: str) -> float | None:
        item = self._items[id]
        return (
            (self.now - datetime.combine(item.date, time.min, UTC)) / timedelta(days=1) if item.date else item.days_ago
        )

    def time_weights(self, ids: Sequence[str]) -> list[float]:
        """The decay policy's weight of each record: 1 when current, towards 0 when old."""
        dates = [_dates_of(self._items[id]) for id in ids]
        if new := {key: id for key, id in zip(dates, ids, strict=True) if key not in self._weights}:
            self._weights.update(zip(new, self._weigh(list(map(self.get, new.values()))), strict=True))
        return [self._weights[key] for key in dates]

    def _weigh(self, records: Sequence[MemoryRecord]) -> list[float]:
        weights: list[float] = self._decay.weight(
            self.now,
            [record.t for record in records],
            [record.access_count for record in records],
            [record.valid_from for record in records],
            [record.valid_until for record in records],
        ).tolist()
        return weights


class MemorySource:
    """The live records of a caller's memory."""

    def __init__(self, memory: Memory, now: datetime) -> None:
        self.memory = memory
        self.now = now

    def __iter__(self) -> Iterator[MemoryRecord]:
        return map(self.memory.get, self.memory.ids)

    def get(self, id: str) -> MemoryRecord:
        return self.memory.get(id)

    def places(self) -> Iterator[tuple[str, str | None, str]]:
        return ((record.id, record.parent_id, record.meta.get(LOCATION_KEY, "")) for record in self)

    def parent(self, id: str) -> str | None:
        return self.memory.get(id).parent_id

    def text(self, id: str) -> str:
        return self.memory.get(id).text

    def has_dated_window(self, id: str) -> bool:
        return False

    def days_ago(self, id: str) -> float | None:
        # A memory stamps an undated record with the time at which it was added.
        record = self.memory.get(id)
        days = (self.now - record.t) / timedelta(days=1)
        return days if abs(days) >= 0.5 or DATE_KEY in record.meta else None

    def time_weights(self, ids: Sequence[str]) -> list[float]:
        """Never kept, since recalling a record can change its weight."""
        weights: list[float] = self.memory.time_weights(ids, self.now).tolist()
        return weights


Source = ScenarioSource | MemorySource


def heading(source: Source, record: MemoryRecord) -> str:
    """The titles above a record and below the root, as many of the nearest as fit; "" if its text opens with them."""
    path, above = "", record.parent_id
    for _ in range(_MAX_HEADING_LEVELS):
        if above is None or (parent := source.get(above)).parent_id is None:
            break
        longer = " > ".join(filter(None, [one_line(title(parent)), path]))
        if len(longer) > _MAX_HEADING_CHARS:
            break
        path, above = longer, parent.parent_id
    return "" if record.text.startswith(path) and not record.text[len(path) :][:1].isalnum() else path


def passage(source: Source, id: str) -> str:
    """A record under its headings, as an embedder or a reranker reads it."""
    record = source.get(id)
    return f"{heading(source, record)}\n{record.text}".lstrip()
