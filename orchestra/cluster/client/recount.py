"""Gives a batch that an earlier release stored the counts of rows for review, and of rows never asked."""

from __future__ import annotations

import json
import zlib
from contextlib import suppress

from orchestra.cluster.ledger.faults import Unreadable, reading
from orchestra.cluster.ledger.store import Store, key

ROWS_AT_ONCE = 500


def recount(store: Store, batch_id: str) -> None:
    """Safe while rows finish or are decided. It reads every row, so the result is stored."""
    finished, after = key("batch", batch_id, "finished"), 0.0
    while found := store.redis.zrangebyscore(finished, f"({after:.0f}", "+inf", 0, ROWS_AT_ONCE, withscores=True):
        packed = store.redis.hmget(key("batch", batch_id, "rows"), [index for index, _ in found])
        rows = [
            (index.decode(), f"{at:.0f}", _is_doubtful(row)) for (index, at), row in zip(found, packed, strict=True)
        ]
        store.run("recount", batch=batch_id, rows=rows, is_last=False)
        after = found[-1][1]
    store.run("recount", batch=batch_id, rows=[], is_last=True)


def _is_doubtful(packed: bytes | None) -> bool:
    """As `needs_review`, without the cost of building a Row."""
    with suppress(Unreadable), reading("rows"):
        row = json.loads(zlib.decompress(packed or b""))
        return bool(row.get("review")) or row["status"] not in ("answered", "not_found")
    return False
