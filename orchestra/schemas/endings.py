"""How a finished batch ended, told from its rows alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

Ending = Literal["complete", "capped", "cancelled", "failed"]
UNASKED_STATUSES = ("over_budget", "cancelled")  # as in cluster/ledger/common.lua


def ending_of(rows: Mapping[str, int]) -> Ending:
    """`rows` counts them by status. A batch has failed only if all of them have."""
    if rows.get("cancelled"):
        return "cancelled"
    if rows.get("over_budget"):
        return "capped"
    return "failed" if 0 < rows.get("failed", 0) == sum(rows.values()) else "complete"
