"""How many of a batch's rows wait for a reviewer, cheaply enough for a page that refreshes every second."""

from __future__ import annotations

import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from orchestra.cluster.client.history import read_decisions
from orchestra.cluster.ledger.faults import Unreadable
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.transitions import unpack_row
from orchestra.cluster.ledger.view import BatchView
from orchestra.sheets.result_table import needs_review

ROWS_A_CALL = 1000
BATCHES_KEPT = 100


@dataclass(frozen=True)
class Doubts:
    by_status: Counter[str]  # rows that are marked for review and have no verdict
    is_whole: bool  # false while there are finished rows yet to be read


@dataclass
class _Tally:
    lock: threading.Lock = field(default_factory=threading.Lock)
    doubtful: dict[int, str] = field(default_factory=dict)  # index: status
    read_until: float = 0.0
    counted_at: tuple[float, ...] = ()
    by_status: Counter[str] = field(default_factory=Counter)


@lru_cache(maxsize=BATCHES_KEPT)
def _tally(batch_id: str) -> _Tally:
    return _Tally()


def count_doubts(store: Store, batch: BatchView) -> Doubts:
    """Each call reads on from where the last one stopped."""
    tally = _tally(batch.id)
    with tally.lock:
        is_whole = _read_on(store, batch.id, tally)
        version = (tally.read_until, batch.count("changes"), batch.count("decisions"))
        if version != tally.counted_at:
            decisions = read_decisions(store, batch.id, list(tally.doubtful)) if batch.count("decisions") else {}
            judged = {index for index, decision in decisions.items() if decision.verdict}
            tally.by_status = Counter(status for index, status in tally.doubtful.items() if index not in judged)
            tally.counted_at = version
        return Doubts(tally.by_status, is_whole)


def _read_on(store: Store, batch_id: str, tally: _Tally) -> bool:
    finished, after = key("batch", batch_id, "finished"), f"({tally.read_until:.0f}"
    if found := store.redis.zrangebyscore(finished, after, "+inf", 0, ROWS_A_CALL, withscores=True):
        indexes = [int(index) for index, _ in found]
        for index, packed in zip(indexes, store.redis.hmget(key("batch", batch_id, "rows"), indexes), strict=True):
            tally.doubtful.pop(index, None)
            with suppress(Unreadable):
                if needs_review(row := unpack_row(packed or b"")):
                    tally.doubtful[index] = row.status
        tally.read_until = found[-1][1]
    return len(found) < ROWS_A_CALL
