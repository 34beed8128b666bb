"""Records as their documents have them: what lies beside a hit, how much a prompt holds, and in which order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile, zip_longest

import numpy as np
from numpy.typing import NDArray

from orchestra.retrieval.index import Index
from orchestra.retrieval.ranking import Hit

_NEIGHBOUR_SHARE = 0.2  # of the better neighbour's score
_WEAKEST = 0.15  # of the best score
_TELLING_HITS = 10  # that decide which documents are the best


@dataclass(frozen=True)
class Reading:
    index: Index
    eligible: NDArray[np.bool_]
    size: Callable[[str], int]  # a record's characters in a prompt
    document: Callable[[str], str]

    def with_neighbours(self, hits: Sequence[Hit]) -> list[Hit]:
        """`hits`, which are best first, and the records beside them in a section, raised by their better neighbours."""
        own = {self.index.position[hit.id]: hit.score for hit in hits}
        scores, eligible, ids = own.copy(), self.eligible.data, self.index.ids
        least = _WEAKEST * max(own.values(), default=0.0)
        for position, score in reversed(own.items()):  # so the better neighbour has the last word
            share = _NEIGHBOUR_SHARE * score
            for at in (position - 1, position + 1):
                if at in own:
                    scores[at] = own[at] + share
                elif share > least and 0 <= at < len(ids) and eligible[at]:
                    scores[at] = share
        return [Hit(ids[at], scores[at]) for at in sorted(scores, key=scores.__getitem__, reverse=True)]

    def fitting(self, ids: Iterable[str], chars: int) -> list[str]:
        """The first of `ids` that fit in so many characters, without repeats. The very first always does."""
        taken: dict[str, None] = {}
        for id in ids:
            if id not in taken:
                chars -= self.size(id)
                if chars < 0 and taken:
                    break
                taken[id] = None
        return list(taken)

    def everything(self) -> Iterator[str]:
        return map(self.index.ids.__getitem__, np.flatnonzero(self.eligible))

    def all_fits(self, chars: int) -> bool:
        return len(self.fitting(self.everything(), chars)) == np.count_nonzero(self.eligible)

    def best_documents(self, hits: Sequence[Hit]) -> Iterator[str]:
        """One document after another: its hits, and then the rest of it, outwards from the best."""
        weights: dict[str, float] = defaultdict(float)
        for place, hit in enumerate(hits[:_TELLING_HITS], start=1):
            weights[self.document(hit.id)] += hit.score / place
        for document in sorted(weights, key=weights.__getitem__, reverse=True):
            own = [hit.id for hit in hits if self.document(hit.id) == document]
            start = self.index.position[own[0]]
            yield from own
            after, before = range(start + 1, len(self.eligible)), range(start - 1, -1, -1)
            yield from in_turn(self._within(document, after), self._within(document, before))

    def order(self, ids: Sequence[str]) -> list[int]:
        """Places in `ids`, which are best first, with each run of neighbours in reading order. Empty if that is all."""
        positions = [self.index.position[id] for id in ids]
        runs: list[list[int]] = []
        last, bare = -1, self.index.bare.data
        for place in sorted(range(len(ids)), key=positions.__getitem__):
            if not runs or not all(bare[last + 1 : positions[place]]):
                runs.append([])
            runs[-1].append(place)
            last = positions[place]
        order = list(chain.from_iterable(sorted(runs, key=min)))
        return [] if order == sorted(order) else order

    def _within(self, document: str, positions: Iterable[int]) -> Iterator[str]:
        ids = (self.index.ids[at] for at in positions if self.eligible[at])
        return takewhile(lambda id: self.document(id) == document, ids)


def in_turn(*lists: Iterable[str]) -> Iterator[str]:
    """One from each, for as long as any lasts."""
    return filter(None, chain.from_iterable(zip_longest(*lists)))
