"""A running batch's rate and time left, steady across pauses and when slow calls end in waves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from orchestra.cluster.ledger.view import BatchView, ClusterView, Milestone
from orchestra.schemas.endings import UNASKED_STATUSES

# The rate is taken over at least this much time, this many rows, and this many times what a row takes.
WINDOW_MS, WINDOW_ROWS, WINDOW_WAVES = 20_000, 10, 6
RAMP = 0.75  # of what a row takes: how long the rate is unsteady on each side of a pause


class Pace(NamedTuple):
    rows_per_s: float = 0.0
    seconds_left: int | None = None


class _Stretch(NamedTuple):
    """From one milestone to the next, without the time that the batch stood still."""

    ms: float
    rows: int
    gap_ms: float  # before its first row
    is_steady: bool  # slots were neither filling after a start nor draining before one


def find_pace(view: ClusterView, batch: BatchView) -> Pace:
    """Unknown until the first calls have ended, and once rows have stopped coming.

    A batch API answers all at once, and does not say when. Its wait counts as a pause, which ends at the deadline.
    """
    if batch.state != "running" or not batch.milestones or view.defers(batch):
        return Pace()
    healths = [view.health(provider) for provider in batch.spec.providers]
    asked = batch.count("done") - sum(batch.count(f"rows:{status}") for status in UNASKED_STATUSES)
    # The first release did not time a batch's calls.
    row_ms = batch.number("latency_ms") / max(asked, 1) or max((each.mean_latency_ms for each in healths), default=0)
    starts = [batch.number("started_at"), *map(float, filter(str.isdigit, batch.stored.get("starts", "").split()))]
    if batch.spec.batch_api and batch.deadline_at:
        starts.append(batch.deadline_at)
    return pace_of(
        batch.milestones,
        starts=starts,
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
    window_ms, stretches = max(WINDOW_MS, WINDOW_WAVES * row_ms), _stretches(milestones, starts, row_ms)
    steady = [each for each in stretches if each.is_steady]
    recent = _latest(steady if _ms(steady) >= max(RAMP * row_ms, 1000) else stretches, window_ms)
    longest_gap = max([row_ms, *(each.gap_ms for each in recent)])
    idle = now - max(milestones[0].at, *starts)
    overdue = max(idle - 1.5 * longest_gap - 1000, 0)
    is_first_wave = milestones[0].rows < 0.75 * in_flight and _ms(stretches) < 2 * row_ms
    if is_first_wave or overdue > window_ms or not _rows(recent):
        return Pace()

    # A wave that has only begun to land would look like a slump, so the rate up to the wave before counts too.
    landing = _latest(recent, row_ms / 2, least_rows=0)
    earlier = recent[len(landing) :]
    spans = [recent, earlier] if _ms(earlier) >= RAMP * row_ms else [recent]
    per_ms = max(_rows(span) / max(_ms(span) + overdue, 1) for span in spans)
    under_way = max(min(idle, longest_gap) + _ms(landing) - _rows(landing) / per_ms, 0)
    return Pace(round(1000 * per_ms, 4), max(round((rows_left / per_ms - under_way) / 1000), 1))


def _stretches(milestones: Sequence[Milestone], starts: Sequence[float], row_ms: float) -> list[_Stretch]:
    pauses = [each for each in milestones if any(each.at <= start <= each.next_at for start in starts)]
    found = []
    for later, earlier in pairwise(milestones):
        gap = min(earlier.next_at - earlier.at, row_ms if earlier in pauses else math.inf)
        is_ramp = any(each.at - RAMP * row_ms <= later.at <= each.next_at + RAMP * row_ms for each in pauses)
        is_steady = not is_ramp and earlier not in pauses
        found.append(_Stretch(gap + later.at - earlier.next_at, later.rows - earlier.rows, gap, is_steady))
    return found


def _latest(stretches: list[_Stretch], least_ms: float, least_rows: int = WINDOW_ROWS) -> list[_Stretch]:
    heads = (stretches[:count] for count in range(1, len(stretches)))
    return next((head for head in heads if _ms(head) >= least_ms and _rows(head) >= least_rows), stretches)


def _ms(stretches: list[_Stretch]) -> float:
    return sum(each.ms for each in stretches)


def _rows(stretches: list[_Stretch]) -> int:
    return sum(each.rows for each in stretches)
