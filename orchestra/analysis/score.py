"""What graded rows got right, and at what price. Every report of that comes from here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestra.schemas.calls import CallRecord
    from orchestra.schemas.results import Row

# Whole numbers, so that taking a retried row out of a sum leaves no trace. As in cluster/ledger/common.lua.
COUNTERS = ("rows", "correct", "nanodollars", "unpriced", "microjoules", "undeclared")


def energy_of(calls: Iterable[CallRecord]) -> float | None:
    """In joules. None if any call went to a provider that declares no energy."""
    joules = [call.energy_joules for call in calls if call.outcome != "cached"]
    return None if None in joules else sum(each or 0.0 for each in joules)


def intelligence_per_joule(correct: int, joules: float | None) -> float | None:
    return correct / joules if joules else None


def counts_of(row: Row) -> dict[str, int]:
    """What a row adds to each counter: nothing, if it is ungraded."""
    if row.correct is None:
        return {}
    cost, joules = row.cost_usd, energy_of(row.run.calls)
    counts = (1, row.correct, (cost or 0) * 1e9, cost is None, (joules or 0) * 1e6, joules is None)
    return dict(zip(COUNTERS, map(round, counts), strict=True))


def score(counts: Mapping[str, int]) -> dict[str, Any] | None:
    """The figures for a sum of rows' counts, or None if no row was graded."""
    if not counts.get("rows"):
        return None
    correct = counts["correct"]
    joules = None if counts["undeclared"] else counts["microjoules"] / 1e6 or None
    return {
        "graded": counts["rows"],
        "correct": correct,
        "accuracy": correct / counts["rows"],
        "usd_per_correct": counts["nanodollars"] / 1e9 / correct if correct and not counts["unpriced"] else None,
        "estimated_joules": joules,
        "estimated_ipj": intelligence_per_joule(correct, joules),
    }


def yields(grade: Mapping[str, Any]) -> list[str]:
    """What the correct answers took, in words. A figure that is unknown or zero is left out."""
    wording = {
        "usd_per_correct": "${:.6f} for each correct answer",
        "estimated_ipj": "intelligence per joule {:.3g} (an estimate)",
    }
    return [words.format(grade[name]) for name, words in wording.items() if grade[name]]
