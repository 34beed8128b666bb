"""A running batch's rate and time left, steady across pauses and when slow calls end in waves."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from orchestra.cluster.ledger.view import BatchView, ClusterView, Milestone
from orchestra.schemas.endings import UNASKED_STATUSES

# The rate is taken over at least this much time, this many rows, and this many times what a row takes.
WINDOW_MS, WINDOW_ROWS, WINDOW_WAVES = 20_000, 10, 6


class Pace(NamedTuple):
    rows_per_s: float = 0.0
    seconds_left: int | None = None


class _Point(NamedTuple):
    ago_ms: float  # before the last row, without the time that the batch stood still
    rows: int


def find_pace(view: ClusterView, batch: BatchView) -> Pace:
    """Unknown until the first calls have ended, and once rows have stopped coming."""
    if batch.state != "running" or not batch.milestones:
        return Pace()
    healths = [view.health(provider) for provider in batch.spec.providers]
    asked = batch.count("done") - sum(batch.count(f"rows:{status}") for status in UNASKED_STATUSES)
    # The first release did not time a batch's calls.
    row_ms = batch.number("latency_ms") / max(asked, 1) or max((each.mean_latency_ms for each in healths), default=0)
    return pace_of(
        batch.milestones,
        starts=[batch.number("started_at"), *map(float, filter(str.isdigit, batch.stored.get("starts", "").split()))],
        now=view.now,
        row_ms=row_ms,
        in_flight=sum(health.count("flying") for health in healths),
        rows_left=batch.count("total") - batch.count("done"),
    )


def pace_of(
    milestones: Sequence[Milestone],
    *,
    starts: Sequence[float],
    now: float,
    row_ms: float,
    in_flight: int,
    rows_left: int,
) -> Pace:
    """`starts` are when the batch was started or resumed, and `row_ms` is how long a row's calls take."""
    window_ms = max(WINDOW_MS, WINDOW_WAVES * row_ms)
    points, longest_gap = [_Point(0, milestones[0].rows)], row_ms
    for later, earlier in pairwise(milestones):
        gap = earlier.next_at - earlier.at
        is_break = any(earlier.at <= start <= earlier.next_at for start in starts)
        worked = min(gap, row_ms) if is_break else gap
        points.append(_Point(points[-1].ago_ms + later.at - earlier.next_at + worked, earlier.rows))
        longest_gap = max(longest_gap, worked)
        if points[-1].ago_ms >= window_ms and points[0].rows - earlier.rows >= WINDOW_ROWS:
            break
    first, idle = points[-1], now - max(milestones[0].at, *starts)
    is_first_wave = points[0].rows < 0.75 * in_flight and first.ago_ms < 2 * row_ms
    overdue = max(idle - 1.5 * longest_gap - 1000, 0)
    if is_first_wave or overdue > window_ms:
        return Pace()

    # A wave that has only begun to land would look like a slump, so the end of the one before counts too.
    ends = [points[0], *[each for each in points[:-1] if each.ago_ms >= row_ms / 2][:1]]
    rate, end = max(((each.rows - first.rows) / max(first.ago_ms - each.ago_ms + overdue, 1000), each) for each in ends)
    if rate <= 0:
        return Pace()
    under_way = min(idle, longest_gap) + end.ago_ms - (points[0].rows - end.rows) / rate
    return Pace(round(1000 * rate, 4), max(round((rows_left / rate - max(under_way, 0)) / 1000), 1))
