"""The one policy for choosing a provider, in one process and on the cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestra.scenario.model import CapabilityProfile


def route(
    profile: CapabilityProfile, providers: Sequence[str], cooling: Mapping[str, float], load: Mapping[str, float]
) -> list[str]:
    """The providers that may serve a profile, best first. `cooling` holds the time that each has left to wait."""
    if profile.pin_provider and profile.provider in providers:
        return [profile.provider]
    return sorted(
        providers, key=lambda name: (max(0.0, cooling.get(name, 0.0)), name != profile.provider, load.get(name, 0.0))
    )
