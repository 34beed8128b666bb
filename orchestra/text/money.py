"""Dollars, as commands and pages print them."""

from __future__ import annotations

import math


def dollars(amount: float | None) -> str:
    """To the cent from $10 up. Below that, up to four decimals, or as many as two digits need. None is unpriced."""
    if amount is None:
        return "unpriced"
    places = min(max(4, 1 - math.floor(math.log10(amount))), 9) if 0 < amount < 10 else 2
    whole, _, decimals = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{decimals.rstrip('0'):0<2}"
