"""Rates, as commands and pages print them."""

from __future__ import annotations


def rate(per_second: float) -> str:
    """Slow calls must not read as a standstill."""
    return f"{per_second:.2g}" if 0 < per_second < 0.95 else f"{per_second:,.1f}"
