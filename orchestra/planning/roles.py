"""Which role answers a sub-task."""

from __future__ import annotations

from collections.abc import Sequence

from orchestra.errors import InputError
from orchestra.scenario.model import AgentRole, CapabilityProfile

_TRAITS = {"planning": "creativity", "comparison": "reasoning", "explanation": "reasoning", "factual": "reliability"}


def match_role(
    domains: Sequence[str], intent: str, roles: Sequence[AgentRole], profiles: Sequence[CapabilityProfile]
) -> tuple[AgentRole, CapabilityProfile]:
    """The role that knows the domains (the first counts most), then the one that suits the intent, then the cheaper."""
    by_name = {profile.name: profile for profile in profiles}
    candidates = [(role, by_name[role.profile]) for role in roles if role.profile in by_name]
    if not candidates:
        raise InputError("No role can answer: at least one role must name a capability profile that exists.")

    def fit(candidate: tuple[AgentRole, CapabilityProfile]) -> tuple[float, float]:
        role, profile = candidate
        overlap = sum(
            (2 * (domain in role.domains) + 0.5 * (domain in profile.domains)) / 3**place
            for place, domain in enumerate(domains[:5])
        )
        return overlap + getattr(profile, _TRAITS.get(intent, "reliability")), -profile.cost_per_call

    return max(candidates, key=fit)
