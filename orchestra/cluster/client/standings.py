"""Where every row of a batch stands in its review, for counts and filters."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from orchestra.cluster.client.review import unpack_decision
from orchestra.cluster.ledger.faults import Unreadable
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.transitions import unpack_row
from orchestra.schemas.decisions import Verdict
from orchestra.sheets.result_table import needs_review

ROWS_AT_ONCE = 200
QUESTION_CHARS = 300


class Standing(NamedTuple):
    index: int  # type: ignore[assignment]
    id: str
    question: str  # its beginning
    status: str
    is_doubtful: bool
    confidence: float | None
    verdict: Verdict | None = None
    is_edited: bool = False
    revision: int = 0


@lru_cache(maxsize=8)
def _seen(batch_id: str) -> dict[bytes, tuple[float, Standing]]:
    """By index, with when the row finished: a row is unpacked once, unless it is answered anew."""
    return {}


def read_standings(store: Store, batch_id: str) -> list[Standing]:
    """Of the finished rows that can be read, in input order."""
    reads = store.redis.pipeline().zrange(key("batch", batch_id, "finished"), 0, -1, withscores=True)
    reads.hgetall(key("batch", batch_id, "decisions")).hgetall(key("batch", batch_id, "revisions"))
    finished, decisions, revisions = reads.execute()
    seen = _seen(batch_id)
    new = [(index, at) for index, at in finished if index not in seen or seen[index][0] != at]
    for first in range(0, len(new), ROWS_AT_ONCE):
        chunk = dict(new[first : first + ROWS_AT_ONCE])
        for index, packed in zip(chunk, store.redis.hmget(key("batch", batch_id, "rows"), list(chunk)), strict=True):
            with suppress(Unreadable):
                row = unpack_row(packed or b"")
                facts = (row.id, row.question[:QUESTION_CHARS], row.status, needs_review(row), row.confidence)
                seen[index] = chunk[index], Standing(int(index), *facts)
    standings = []
    for index, _ in finished:
        if index in seen:
            standing = seen[index][1]._replace(revision=int(revisions.get(index, 0)))
            if decision := unpack_decision(decisions.get(index), None):
                standing = standing._replace(verdict=decision.verdict, is_edited=decision.is_edit)
            standings.append(standing)
    return sorted(standings)
