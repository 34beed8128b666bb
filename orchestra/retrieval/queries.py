"""A text as an index reads it: its terms, how rare each is, and how many of them some records hold."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence

import numpy as np

from orchestra.retrieval.index import Index
from orchestra.text.terms import query_terms


class Query:
    def __init__(self, index: Index, text: str) -> None:
        self._index = index
        self.forms = query_terms(text, index.languages, index) if text else {}
        self._holders = {term: index.holders(forms) for term, forms in self.forms.items()}
        self.rarities = {term: index.rarity_of(len(holders)) for term, holders in self._holders.items()}
        self.total_rarity = sum(self.rarities.values())

    def shared_terms(self, ids: Iterable[str]) -> list[str]:
        """The terms that the records hold between them."""
        positions = list(map(self._index.position.__getitem__, ids))
        return [term for term, holders in self._holders.items() if _has_any(holders, positions)]

    def coverage(self, ids: Iterable[str]) -> float:
        """The share of the terms, weighted by rarity, that the records hold between them."""
        return sum(map(self.rarities.__getitem__, self.shared_terms(ids))) / (self.total_rarity or 1.0)

    def coverage_bound(self, leave_out: Iterable[str]) -> float:
        """No single record, other than these, has a higher coverage."""
        holders = self._holders.values()
        positions = np.frombuffer(b"".join(holders), dtype=self._index.postings.dtype)
        rarities = np.array(list(self.rarities.values())).repeat(list(map(len, holders)))
        held = np.bincount(positions, rarities, minlength=len(self._index.ids))
        held[list(map(self._index.position.__getitem__, leave_out))] = 0
        return float(held.max(initial=0)) / (self.total_rarity or 1.0) + 1e-9  # the sums may be rounded differently


def _has_any(ascending: Sequence[int], wanted: Iterable[int]) -> bool:
    """For a few records, bisect is quicker than numpy."""
    for each in wanted:
        at = bisect_left(ascending, each)
        if at < len(ascending) and ascending[at] == each:
            return True
    return False
