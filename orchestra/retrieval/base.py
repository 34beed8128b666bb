"""The knowledge base that planning and the steps read."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from poincare_memory import Memory
from poincare_memory.temporal import to_utc

from orchestra.retrieval.index import Index, build_index
from orchestra.retrieval.names import leading_phrase, title
from orchestra.retrieval.queries import Query
from orchestra.retrieval.ranking import SHORTLIST, Hit, Ranker, Ranking
from orchestra.retrieval.reading import Reading
from orchestra.retrieval.scopes import Scopes, lapse
from orchestra.retrieval.sources import KEPT_RECORDS, MemorySource, ScenarioSource, Source, heading
from orchestra.schemas.decay import parse_decay
from orchestra.schemas.documents import file_of
from orchestra.schemas.scenario import DATE_KEY, LOCATION_KEY, ControllerPolicy, KnowledgeItem, Scenario

__all__ = ["Aside", "Hit", "KnowledgeBase", "Ranking", "Record", "SharedIndex", "directly"]

Aside = Callable[[Callable[[], Any]], Any]

_MAX_LABEL_CHARS = 60
_KEPT_SCOPES = 64
_LINE_CHARS = 14  # the brackets and labels around a record in a prompt
_memory_indexes: WeakKeyDictionary[Memory, tuple[object, str | None, Index]] = WeakKeyDictionary()


def directly(work: Callable[[], Any]) -> Any:
    return work()


@dataclass(frozen=True)
class SharedIndex:
    """What knowledge bases with the same records and embedder have in common, whatever their policy or clock."""

    items: Mapping[str, KnowledgeItem]  # by id
    get: Callable[[], Index]


@dataclass(frozen=True)
class Record:
    """A record as a prompt shows it."""

    id: str
    text: str
    date: str  # "2025-03-04" or "20 days ago", or "" when undated
    weight: float  # its time weight
    heading: str = ""  # "Storage > Backups": the titles above it, below the root
    location: str = ""  # "security/data.md > Encryption": for citations, not for the prompt


class KnowledgeBase:
    """A scenario's records, or those of `memory`, at the moment `now`.

    `prepare` or the first search builds the index, or gets it from `shared_index`. Set `aside` to run long
    computations elsewhere, such as on a real thread.
    """

    def __init__(
        self,
        scenario: Scenario | None,
        now: datetime,
        *,
        policy: ControllerPolicy | None = None,
        memory: Memory | None = None,
        shared_index: SharedIndex | None = None,
    ) -> None:
        self._source: Source
        if memory is not None:
            self._source = MemorySource(memory, to_utc(now))
        elif scenario is not None:
            self._source = ScenarioSource(
                lambda: shared_index.items if shared_index else {item.id: item for item in scenario.knowledge},
                to_utc(now),
                parse_decay((policy or scenario.policy).decay),
            )
        else:
            raise TypeError("KnowledgeBase needs a scenario or a memory")
        policy = policy or (scenario.policy if scenario else ControllerPolicy())
        self._embedder, self._reranker = policy.embedder, policy.reranker
        self.aside: Aside = directly
        self._shared_index = shared_index
        self._current: Ranker | None = None
        self._lock = threading.Lock()
        self._model_turn = threading.Lock()
        kept = KEPT_RECORDS if memory is None else 0  # a caller may change a memory at any time
        self.record = lru_cache(kept)(self._record)
        self.branch = lru_cache(kept)(self._branch)
        self.domain = lru_cache(kept)(self._domain)
        self._label = lru_cache(kept)(self._branch_label)
        self._size = lru_cache(kept)(self._record_size)
        self._label_size = lru_cache(kept)(self._headings_size)
        self._scopes: tuple[Index, Scopes] | None = None
        self._parts = lru_cache(_KEPT_SCOPES)(self._part)
        self._part_ranker: Ranker | None = None

    @classmethod
    def of_memory(cls, memory: Memory) -> KnowledgeBase:
        """A memory's records, at the time on its own clock."""
        return cls(None, memory.clock(), memory=memory)

    def prepare(self) -> None:
        """Do now the slow work that the first search would do."""
        index = self._ranker().index
        self.aside(index.make_tables)

    def within(self, scope: Sequence[str]) -> KnowledgeBase:
        """The knowledge base of these files and folders alone; this one, if there are none or it is scoped already."""
        return self._parts(tuple(scope), self._ranker().index) if scope and not self._part_ranker else self

    def reading(self) -> Reading:
        """Every record that a search could find, as the documents have them."""
        ranker = self._ranker()
        return Reading(ranker.index, ranker.eligible, self._size, self._document)

    def _record_size(self, id: str) -> int:
        """About the length of its line in a prompt, without the work of making the line."""
        return len(id) + len(self._source.text(id)) + self._label_size(self._source.parent(id))

    def _headings_size(self, parent: str | None) -> int:
        if parent is None or (above := self._source.get(parent)).parent_id is None:
            return _LINE_CHARS
        return _LINE_CHARS + len(title(above)) + len(heading(self._source, above))

    def _document(self, id: str) -> str:
        """A record's file, or else its branch."""
        location = self.record(id).location
        return file_of(location) if location else self.branch(id)

    def _part(self, scope: tuple[str, ...], index: Index) -> KnowledgeBase:
        with self._lock:
            if self._scopes is None or self._scopes[0] is not index:
                self._scopes = index, self.aside(partial(Scopes, index, self._source))
            scopes = self._scopes[1]
        part = copy(self)
        part._part_ranker = self.aside(lambda: self._ranker_of(scopes.part(scope)))
        part.record = self._record_with_lapse  # type: ignore[assignment]
        return part

    def _record_with_lapse(self, id: str) -> Record:
        record, why = self.record(id), lapse(self._source, id)
        return replace(record, date=", ".join(filter(None, (record.date, why)))) if why else record

    def _record(self, id: str) -> Record:
        [weight] = self._source.time_weights([id])
        record = self._source.get(id)
        date = record.meta.get(DATE_KEY) or _date(self._source.days_ago(id))
        return Record(id, record.text, date, weight, heading(self._source, record), record.meta.get(LOCATION_KEY, ""))

    def search(self, query: str, k: int, *, branch_id: str | None = None) -> list[Hit]:
        """The best `k` relevant records, from below `branch_id` if it is given."""
        return self.rank(query, k, branch_id=branch_id).top(k)

    def rank(
        self, query: str, k: int, *, context: str = "", background: str = "", branch_id: str | None = None
    ) -> Ranking:
        """The best `k` records and the runners-up.

        Words of `context` count too, for less than those of `query`. So do those of `background`, which however long
        it is cannot outweigh the query.
        """
        search = partial(self._ranker().rank, query, context, branch_id, max(2 * k, SHORTLIST), background)
        if not (self._embedder or self._reranker):
            return search()
        with self._model_turn:  # waiting here leaves the threads of `aside` free
            ranking: Ranking = self.aside(search)
        return ranking

    def query(self, text: str) -> Query:
        return self._ranker().query(text)

    def coverage(self, query: str, ids: Iterable[str]) -> float:
        """The share of a query's terms, weighted by rarity, that the records hold between them."""
        return self.query(query).coverage(ids)

    def _branch(self, id: str) -> str:
        """A record's ancestor one level below the root, or the record itself."""
        index = self._ranker().index
        return index.ids[index.branches.item(index.position[id])]

    def _domain(self, id: str) -> str:
        """The label of a record's branch."""
        return self._label(self.branch(id))

    def _branch_label(self, id: str) -> str:
        branch = self._source.get(id)
        root = self._source.get(branch.parent_id or branch.id)
        label = branch.meta.get("domain") or root.meta.get("domain")
        return str(label or leading_phrase(branch.text) or branch.text[:_MAX_LABEL_CHARS])

    def _ranker_of(self, index: Index) -> Ranker:
        return Ranker(index, self._source, self._embedder, self._reranker)

    def _ranker(self) -> Ranker:
        if self._part_ranker:
            return self._part_ranker
        if self._current and isinstance(self._source, ScenarioSource):  # its records never change
            return self._current
        with self._lock:
            if isinstance(self._source, MemorySource):
                index = _index_of(self._source, self._embedder)
            else:
                index = self._current.index if self._current else self._load_index()
            if self._current is None or self._current.index is not index:
                self._current = self.aside(partial(self._ranker_of, index))
            return self._current

    def _load_index(self) -> Index:
        if self._shared_index is not None:
            return self._shared_index.get()
        index: Index = self.aside(partial(build_index, self._source, self._embedder))
        return index


def _index_of(source: MemorySource, embedder: str | None) -> Index:
    """A memory's index, built again after a change, which a memory shows by making a new array of points."""
    memory = source.memory
    kept = _memory_indexes.get(memory)
    if kept is None or kept[0] is not memory.points or kept[1] != embedder:
        kept = _memory_indexes[memory] = (memory.points, embedder, build_index(source, embedder))
    return kept[2]


def _date(days_ago: float | None) -> str:
    if days_ago is None:
        return ""
    days = round(abs(days_ago))
    if days == 0:
        return "today"
    span = "1 day" if days == 1 else f"{days} days"
    return f"{span} ago" if days_ago > 0 else f"in {span}"
