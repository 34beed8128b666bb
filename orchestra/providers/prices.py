"""Model prices from the list that LiteLLM ships, read without the seconds that importing it takes."""

from __future__ import annotations

import json
from functools import cache
from importlib.metadata import distribution
from pathlib import Path


@cache
def listed_prices(model: str) -> tuple[float, float] | None:
    """Dollars for a million input and output tokens of a LiteLLM model string; None if it is not listed."""
    path = Path(str(distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")))
    listing = json.loads(path.read_text(encoding="utf-8"))
    entry = listing.get(model)
    if entry is None:
        # Some vendors' models are listed bare. A namesake served by another vendor has another price.
        vendor, _, bare = model.partition("/")
        entry = listing.get(bare, {})
        if not entry.get("litellm_provider", "").startswith(vendor):
            return None
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    return round(entry["input_cost_per_token"] * 1e6, 9), round(entry["output_cost_per_token"] * 1e6, 9)


def call_cost_usd(model: str, prices: tuple[float | None, float | None], tokens: tuple[int, int]) -> float | None:
    """What (input, output) tokens cost at prices for a million. None when unpriced, which is not the same as free."""
    if model == "mock":
        return 0.0
    input_price, output_price = prices
    if input_price is None or output_price is None:
        return None
    return (tokens[0] * input_price + tokens[1] * output_price) / 1e6
