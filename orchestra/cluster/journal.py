"""Finished rows and spend, on disk, for a private cluster whose stand-in for Redis keeps nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, ValidationError

from orchestra.cluster.batch import RowFeed
from orchestra.cluster.local_stack import STATE
from orchestra.cluster.status import GOOD_STATUSES
from orchestra.schemas import Row


class Entry(BaseModel):
    """One line: a finished row, or the most that had been spent by then."""

    format_version: Literal[1] = 1
    index: int | None = None
    row: Row | None = None
    spent_usd: float | None = None


class Journal:
    def __init__(self, fingerprint: str) -> None:
        self._path = STATE / "journal" / f"{fingerprint}.jsonl"
        self._path.parent.mkdir(exist_ok=True)
        self._known: set[int] = set()
        self.spent_usd = 0.0
        for entry in self._entries():
            if entry.spent_usd is not None:
                self.spent_usd = entry.spent_usd

    def finished(self) -> Iterator[tuple[int, Row]]:
        for entry in self._entries():
            if entry.row and entry.index is not None:
                self._known.add(entry.index)
                yield entry.index, entry.row

    def record(self, feed: RowFeed, spent_usd: float) -> None:
        """Add the rows that need no second run."""
        with self._path.open("a", encoding="utf-8") as file:
            # Each entry starts its own line, so one that a kill cut short spoils no other.
            if spent_usd != self.spent_usd:
                self.spent_usd = spent_usd
                file.write("\n" + Entry(spent_usd=spent_usd).model_dump_json())
            for index, row in feed.new_rows():
                if row.status in GOOD_STATUSES and index not in self._known:
                    file.write("\n" + Entry(index=index, row=row).model_dump_json())

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _entries(self) -> Iterator[Entry]:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            for line in file:
                try:
                    yield Entry.model_validate_json(line)
                except ValidationError:
                    continue
