"""Decay specs, such as `half_life:2160+validity`: how a record's age sets its weight."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from orchestra.errors import InputError
from orchestra.schemas.config_files import spelling_hint

if TYPE_CHECKING:
    from poincare_memory import DecayPolicy

DECAY_KINDS = ("none", "half_life", "ebbinghaus", "validity")
DEFAULT_HOURS = {"half_life": 720.0, "ebbinghaus": 168.0}


def parse_decay(spec: str) -> DecayPolicy:
    """The memory's policy for `none`, `half_life[:HOURS]`, `ebbinghaus[:HOURS]` or `validity`; `+` multiplies them."""
    from poincare_memory import Ebbinghaus, HalfLife, NoDecay, Product, ValidityWindow

    kinds = {"none": NoDecay, "half_life": HalfLife, "ebbinghaus": Ebbinghaus, "validity": ValidityWindow}
    policies: list[DecayPolicy] = [kinds[kind](hours) if hours else kinds[kind]() for kind, hours in decay_terms(spec)]
    return policies[0] if len(policies) == 1 else Product(*policies)


def decay_terms(spec: str) -> list[tuple[str, float | None]]:
    """Each kind in a spec, with its hours if it has any. Raises InputError, and loads no numerical library."""
    return [_term(term) for term in spec.lower().split("+")]


def _term(term: str) -> tuple[str, float | None]:
    kind, _, typed = (part.strip() for part in term.partition(":"))
    if kind not in DECAY_KINDS:
        raise InputError(f"unknown decay kind {kind!r}; {spelling_hint(kind, DECAY_KINDS)}")
    if not typed:
        return kind, DEFAULT_HOURS.get(kind)
    if kind not in DEFAULT_HOURS:
        raise InputError(f"the decay kind {kind!r} takes no hours")
    try:
        hours = float(typed)
    except ValueError:
        hours = math.nan
    if not 0 < hours < math.inf:
        raise InputError(f"{kind} takes a positive number of hours, not {typed!r}")
    return kind, hours
