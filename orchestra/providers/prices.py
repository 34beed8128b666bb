"""Model prices and sizes from the list that LiteLLM ships, read without the seconds that importing it takes."""

from __future__ import annotations

import json
import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestra.schemas.calls import CallRecord

_LISTED_AS = {
    "context_window": "max_input_tokens",
    "max_output_tokens": "max_output_tokens",
    "thinks": "supports_reasoning",
}
_ROUTE = re.compile(r"(?<=/)(converse|invoke|responses)/")  # another way to the same model
_FINE_TUNED = re.compile(r"(\bft:[^:]+):.*")  # priced by the model that it was tuned from


@cache
def listed_entry(model: str) -> dict[str, Any]:
    """LiteLLM's entry for a model string; empty if it has none."""
    path = Path(str(distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")))
    listing = path.read_text(encoding="utf-8")
    model = _ROUTE.sub("", model)
    model = _FINE_TUNED.sub(r"\1", model)
    if entry := _entry_in(listing, model):
        return entry
    # Some vendors' models are listed bare. A namesake served by another vendor has another price.
    vendor, _, bare = model.partition("/")
    entry = _entry_in(listing, bare)
    return entry if entry.get("litellm_provider", "").startswith(vendor) else {}


def _entry_in(listing: str, model: str) -> dict[str, Any]:
    """Decodes only this entry, as the whole list takes ten times as long. A name that is listed twice has its last."""
    names = list(re.finditer(re.escape(json.dumps(model, ensure_ascii=False)) + r"\s*:\s*(?=\{)", listing))
    return json.JSONDecoder().raw_decode(listing, names[-1].end())[0] if names else {}


@cache
def listed_terms(model: str) -> dict[str, float]:
    """What is listed of a LiteLLM model string, under ProviderConfig's names."""
    entry = listed_entry(model)
    return {name: entry[listed] for name, listed in _LISTED_AS.items() if entry.get(listed)}


def estimate_energy(call: CallRecord, power_watts: float | None, joules_per_token: float | None) -> None:
    """Fill in a call's energy from what its provider declares. Tokens come first, as latency includes waiting."""
    if call.outcome == "cached":
        call.energy_joules = 0.0 if power_watts or joules_per_token else None
        return
    call.power_watts = power_watts
    if joules_per_token:
        call.energy_joules = joules_per_token * (call.input_tokens + call.output_tokens)
    elif power_watts:
        call.energy_joules = power_watts * call.latency_s
