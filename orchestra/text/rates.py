"""Rates, as commands and pages print them."""

from __future__ import annotations


def rate(per_second: float) -> str:
    """To one decimal, or to two digits for a rate below 1."""
    return f"{per_second:.2g}" if 0 < per_second < 1 else f"{per_second:,.1f}"
