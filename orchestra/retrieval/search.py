"""The searches that one question makes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from orchestra.retrieval.base import Hit, KnowledgeBase, Ranking
from orchestra.retrieval.reading import in_turn
from orchestra.schemas.questions import Question

_WIDER_K = 32
_SHOWN_AGAIN = 2  # of the best records, since a new one may answer only beside them


@dataclass(frozen=True)
class Search:
    """Each finds `chars` characters of records, or else `k` records. The words of the question's context count too."""

    question: Question
    knowledge: KnowledgeBase
    k: int
    chars: int | None = None

    @cached_property
    def whole(self) -> Ranking:
        """The ranking for the question's own text."""
        return self._rank(self.question.question, "", self.k)

    def best(self) -> list[Hit]:
        return self._best

    def for_part(self, part: str, *, after: str = "") -> list[Hit]:
        """A part is read beside the earlier answers that it comes `after`, or else beside the whole question."""
        return self._cut(self._rank(part, after or self.question.question, self.k))

    def order(self, ids: Sequence[str]) -> list[int]:
        """In which a prompt shows these records; empty if it is best first."""
        return self.knowledge.reading().order(ids) if self.chars and ids else []

    def wider(
        self, part: str, words: Sequence[str], seen: Sequence[str], chars: int, leads: Iterable[Sequence[str]] = ()
    ) -> list[str]:
        """The records for a second look, best first; none if all were `seen`. `leads` are other searches' records."""
        reading, whole, old = self.knowledge.reading(), self.question.question, set(seen)
        hits = reading.with_neighbours(self._rank(part, "" if part == whole else whole, _WIDER_K).hits)
        named = reading.with_neighbours(self._rank(" ".join(words), part, _WIDER_K).hits) if words else []
        found = [(hit.id for hit in named), *leads, (hit.id for hit in hits), reading.best_documents(hits or named)]
        fits = reading.all_fits(chars)
        rest = reading.everything() if self.question.scope or fits else ()
        new = chain(in_turn(*((id for id in ids if id not in old) for ids in found)), (x for x in rest if x not in old))
        if not (first := list(islice(new, 1))):
            return []
        return reading.fitting(chain(first, seen[:_SHOWN_AGAIN], new, seen if fits else ()), chars)

    @cached_property
    def _best(self) -> list[Hit]:
        return self._cut(self.whole)

    def _cut(self, ranking: Ranking) -> list[Hit]:
        """Required records come first in the count, but leave at least half of the room to the best."""
        if self.chars is None:
            return ranking.top(self.k)
        reading = self.knowledge.reading()
        hits = reading.with_neighbours(ranking.hits)
        room = max(self.chars - sum(map(reading.size, ranking.required)), self.chars // 2)
        chosen = ranking.required.union(reading.fitting((x.id for x in hits if x.id not in ranking.required), room))
        return [hit for hit in hits if hit.id in chosen]

    def _rank(self, query: str, context: str, k: int) -> Ranking:
        background = "\n".join(self.question.context.values())
        return self.knowledge.rank(query, k, context=context, background=background)
