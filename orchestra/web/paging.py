"""Which of a batch's rows a page shows, and where the pages before and after it start."""

from __future__ import annotations

from dataclasses import dataclass

from orchestra.cluster.client import history
from orchestra.cluster.client.status import STATUSES
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import BatchView

ROWS_A_PAGE = 25
FILTERS = (*STATUSES, history.FOR_REVIEW)


@dataclass(frozen=True)
class RowsShown:
    indexes: list[int]
    earlier: int | None  # the number of the row that starts the page before; people count from 1
    later: int | None


def rows_shown(store: Store, batch: BatchView, first: int, wanted: str) -> RowsShown:
    """From the index `first` on. `wanted` is one of FILTERS, or empty for every row."""
    every = range(batch.count("total"))
    before = history.find_rows(store, batch, every[:first][::-1], ROWS_A_PAGE, wanted)
    after = history.find_rows(store, batch, every[first:], ROWS_A_PAGE + 1, wanted)
    later = after.pop() + 1 if len(after) > ROWS_A_PAGE else None
    return RowsShown(after, min(before) + 1 if before else None, later)
