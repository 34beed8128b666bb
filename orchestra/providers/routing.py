"""The one policy for choosing a provider, in one process and on the cluster."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from orchestra.providers.room import Sized, room_kept

if TYPE_CHECKING:
    from orchestra.schemas.scenario import CapabilityProfile


def prompt_window(providers: Iterable[Sized]) -> int | None:
    """The tokens that a prompt may take. It is built before it is routed, so it must fit every one of them."""
    return min((size - room_kept(each, size) for each in providers if (size := each.context_window)), default=None)


def route(
    profile: CapabilityProfile,
    providers: Sequence[str],
    cooling: Mapping[str, float],
    load: Mapping[str, float],
    avoid: Collection[str] = (),
) -> list[str]:
    """The providers that may serve a profile, best first. `cooling` holds the time that each has left to wait.

    Those in `avoid` serve only if there is no other.
    """
    if profile.pin_provider and profile.provider in providers:
        return [profile.provider]
    providers = [name for name in providers if name not in avoid] or providers
    return sorted(
        providers, key=lambda name: (max(0.0, cooling.get(name, 0.0)), name != profile.provider, load.get(name, 0.0))
    )
