"""Reads of the ledger that stay quick at any size: pages of batches and rows, throughput and totals."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice

from orchestra.cluster.client.review import unpack_decision
from orchestra.cluster.client.status import STATUSES
from orchestra.cluster.ledger.faults import Unreadable
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.transitions import salvage_question, unpack_row
from orchestra.cluster.ledger.view import BatchView
from orchestra.schemas.decisions import Decision
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row

BARS = 60
LIVE_SPAN_MS = 600_000
STATUSES_AT_ONCE = 2000
OPENING_CHARS = 300
FOR_REVIEW = "for_review"  # rows that are marked for review and have no verdict


@dataclass(frozen=True)
class Throughput:
    bar_s: int
    rows_per_s: list[float]  # one for each bar, oldest first


@dataclass(frozen=True)
class Entry:
    """A question of a batch, with its row, as its reviewer left it, once it has one."""

    index: int
    question: Question
    status: str  # a row's, or `in_progress` or `waiting`
    row: Row | None


def batch_ids(store: Store) -> list[str]:
    """Unfinished batches first, then the newest first."""
    unfinished = store.redis.smembers(key("unfinished"))
    newest_first = store.redis.zrevrange(key("batches"), 0, -1)
    return [name.decode() for name in sorted(newest_first, key=lambda name: name not in unfinished)]


def throughput(store: Store, batch: BatchView, now: float) -> Throughput:
    """A finished batch's whole run, or the last ten minutes of another. Rows that were never asked are left out."""
    start, finished_at = batch.count("submitted_at"), batch.count("finished_at")
    span_ms = finished_at - start + 1 if finished_at else min(now - start, LIVE_SPAN_MS)
    bar_ms = 1000 * max(math.ceil(span_ms / BARS / 1000), 1)
    # A bar that is still filling would look like a slump.
    bars = math.ceil(span_ms / bar_ms) if finished_at else int(now - start) // bar_ms
    reads = store.redis.pipeline(transaction=False)
    for bar in range(max(bars - BARS, 0), bars):
        from_us = (start + bar * bar_ms) * 1000
        for part in ("finished", "unasked"):
            reads.zcount(key("batch", batch.id, part), from_us, f"({from_us + bar_ms * 1000}")
    counts = reads.execute()
    asked = (finished - unasked for finished, unasked in zip(counts[::2], counts[1::2], strict=True))
    return Throughput(bar_ms // 1000, [count * 1000 / bar_ms for count in asked])


def find_rows(store: Store, batch: BatchView, among: range, count: int, status: str = "") -> list[int]:
    """The first `count` of these indexes, of rows with this status, or FOR_REVIEW, if one is given."""
    if not status:
        return list(among[:count])
    chunks = (list(among[at : at + STATUSES_AT_ONCE]) for at in range(0, len(among), STATUSES_AT_ONCE))
    if status == FOR_REVIEW:
        matching = (index for chunk in chunks for index in _for_review(store, batch.id, chunk))
        return list(islice(matching, min(count, sum(batch.count(f"doubts:{each}") for each in STATUSES))))
    wanted, statuses = status.encode(), key("batch", batch.id, "statuses")
    matching = (
        index
        for chunk in chunks
        for index, found in zip(chunk, store.redis.hmget(statuses, chunk), strict=True)
        if found == wanted
    )
    return list(islice(matching, min(count, batch.count(f"rows:{status}"))))


def _for_review(store: Store, batch_id: str, indexes: list[int]) -> list[int]:
    marked = list(compress(indexes, store.redis.smismember(key("batch", batch_id, "doubts"), indexes)))
    judged = {index for index, decision in read_decisions(store, batch_id, marked).items() if decision.verdict}
    return [index for index in marked if index not in judged]


def read_entries(store: Store, batch_id: str, indexes: list[int]) -> list[Entry]:
    if not indexes:
        return []
    reads = store.redis.pipeline(transaction=False)
    reads.hmget(key("batch", batch_id, "questions"), indexes)
    reads.smismember(key("batch", batch_id, "open"), indexes)
    for part in ("statuses", "rows"):
        reads.hmget(key("batch", batch_id, part), indexes)
    decisions, entries = read_decisions(store, batch_id, indexes), []
    for index, question, is_open, ended_as, packed in zip(indexes, *reads.execute(), strict=True):
        if question:
            row = None
            with suppress(Unreadable):
                row = unpack_row(packed).decided(decisions.get(index)) if ended_as else None
            status = ended_as.decode() if ended_as else "in_progress" if is_open else "waiting"
            entries.append(Entry(index, salvage_question(question, index), status, row))
    return entries


def read_decisions(store: Store, batch_id: str, indexes: list[int]) -> dict[int, Decision]:
    """Of those rows that have one, without revisions."""
    stored = store.redis.hmget(key("batch", batch_id, "decisions"), indexes) if indexes else []
    found = ((index, unpack_decision(text, None)) for index, text in zip(indexes, stored, strict=True))
    return {index: decision for index, decision in found if decision}


def question_openings(store: Store, batch: BatchView) -> list[tuple[str, str]]:
    """How each question's id and text begin, in input order."""
    total, openings = batch.count("total"), []
    for first in range(0, total, STATUSES_AT_ONCE):
        indexes = list(range(first, min(first + STATUSES_AT_ONCE, total)))
        for index, stored in zip(indexes, store.redis.hmget(key("batch", batch.id, "questions"), indexes), strict=True):
            question = salvage_question(stored or b"", index)
            openings.append((question.id[:OPENING_CHARS], question.question[:OPENING_CHARS]))
    return openings


def rows_by_status(store: Store) -> dict[str, int]:
    """Over every batch that is still kept."""
    reads = store.redis.pipeline(transaction=False)
    for batch_id in batch_ids(store):
        reads.hmget(key("batch", batch_id), [f"rows:{status}" for status in STATUSES])
    batches = reads.execute()
    return {status: sum(int(counts[at] or 0) for counts in batches) for at, status in enumerate(STATUSES)}
