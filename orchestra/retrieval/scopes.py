"""The part of an index that a scope covers, as an index of its own: what lies outside cannot be found in it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from poincare_memory import MemoryRecord

from orchestra.retrieval.geometry import Ints
from orchestra.retrieval.index import Index, idf
from orchestra.retrieval.sources import Source
from orchestra.schemas.documents import Documents


class Scopes:
    """Making one reads the whole index once. After that, a part takes time by its own size."""

    def __init__(self, index: Index, source: Source) -> None:
        self._index, self._source = index, source
        self.documents = Documents(source.places())
        self._by_record = np.argsort(index.postings, kind="stable").astype(np.int32)
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(index.postings, minlength=len(index.ids)))])
        self._windowed = np.zeros(len(index.ids), dtype=np.bool_)
        self._windowed[index.windowed] = True
        self._names: dict[int, list[str]] = defaultdict(list)
        for name, positions in index.names.items():
            for position in positions:
                self._names[position].append(name)

    def part(self, scope: Sequence[str]) -> Index:
        """The scope's records, below headings that hold no words. A word is as rare as it is among these records."""
        index, paths = self._index, list(map(self.documents.path, scope))
        ids = {id for path in paths for file in self.documents.files(path) for id in self.documents.records[file]}
        own = self._positions(ids)
        kept = self._positions(ids | self._above(ids))
        inside = np.isin(kept, own)

        counts = self._starts[own + 1] - self._starts[own]
        runs = np.repeat(self._starts[own] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        taken = np.sort(self._by_record[runs])
        terms, holders = np.unique(np.searchsorted(index.offsets, taken, side="right") - 1, return_counts=True)
        rescale = idf(holders, len(kept)) / idf(index.offsets[terms + 1] - index.offsets[terms], len(index.ids))

        names = defaultdict(list)
        for at in np.flatnonzero(inside | index.bare[kept]).tolist():
            for name in self._names.get(kept.item(at), ()):
                names[name].append(at)
        timeless = self._positions({id for path in paths for id in self._if_out_of_date(path)})
        return replace(
            index,
            ids=[index.ids[position] for position in kept.tolist()],
            vocabulary=[index.vocabulary[term] for term in terms.tolist()],
            names=dict(names),
            offsets=np.concatenate([[0], np.cumsum(holders)]),
            postings=np.searchsorted(kept, index.postings[taken]).astype(np.int32),
            impacts=(index.impacts[taken] * np.repeat(rescale, holders)).astype(np.float32),
            ends=np.searchsorted(kept, index.ends[kept]).astype(np.int32),
            branches=np.searchsorted(kept, index.branches[kept]).astype(np.int32),
            bare=index.bare[kept] | ~inside,
            windowed=np.flatnonzero(self._windowed[kept] & ~np.isin(kept, timeless)).astype(np.int32),
            directions=index.directions[kept],
        )

    def _positions(self, ids: set[str]) -> Ints:
        return np.array(sorted(map(self._index.position.__getitem__, ids)), dtype=np.int32)

    def _above(self, ids: set[str]) -> set[str]:
        above: set[str] = set()
        while ids := {parent for id in ids if (parent := self._source.parent(id)) is not None} - above:
            above |= ids
        return above

    def _if_out_of_date(self, path: str) -> list[str]:
        """The records of a file that has none in force. Whoever names such a file means to read it."""
        ids, position = self.documents.records.get(path, []), self._index.position
        return ids if all(self._windowed[position[id]] and lapse(self._source, id) for id in ids) else []


def lapse(source: Source, id: str) -> str:
    """Why a record is not in force, as a prompt says it; "" if it is."""
    record: MemoryRecord = source.get(id)
    # A window that is counted in days ago has no date to give: it would change the prompt by the day.
    if record.valid_until and record.valid_until < source.now:
        return "expired" + f" on {record.valid_until.date()}" * source.has_dated_window(id)
    if record.valid_from and record.valid_from > source.now:
        return f"not valid until {record.valid_from.date()}" if source.has_dated_window(id) else "not yet valid"
    return ""
