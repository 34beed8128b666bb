"""Which role answers a sub-task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from orchestra.errors import InputError
from orchestra.schemas.scenario import AgentRole, CapabilityProfile

_TRAITS = {"planning": "creativity", "comparison": "reasoning", "explanation": "reasoning", "factual": "reliability"}
_TELLING_DOMAINS = 5


class Candidate(NamedTuple):
    role: AgentRole
    profile: CapabilityProfile
    knows: dict[str, float]  # how well, by domain

    def fit(self, domains: Sequence[str], trait: str) -> tuple[float, float]:
        overlap = 0.0
        for place, domain in enumerate(domains):
            overlap += self.knows.get(domain, 0) / 3**place
        return overlap + getattr(self.profile, trait), -self.profile.cost_per_call


class Roster:
    """Roles, with the tables that choosing among them needs. It serves every question of a scenario."""

    def __init__(self, roles: Sequence[AgentRole], profiles: Sequence[CapabilityProfile]) -> None:
        self.roles, self.profiles = roles, profiles
        self.specialities = frozenset(domain for role in roles for domain in role.domains)
        by_name = {profile.name: profile for profile in profiles}
        self._candidates = [_candidate(role, by_name[role.profile]) for role in roles if role.profile in by_name]

    def with_tools(self) -> Roster:
        return Roster([role for role in self.roles if role.tools], self.profiles)

    def choose(self, domains: Sequence[str], intent: str) -> Candidate:
        """The role that knows the domains (the first counts most), then suits the intent, then is the cheaper."""
        if not self._candidates:
            raise InputError("No role can answer: at least one role must name a capability profile that exists.")
        telling, trait = domains[:_TELLING_DOMAINS], _TRAITS[intent]
        return max(self._candidates, key=lambda candidate: candidate.fit(telling, trait))


def _candidate(role: AgentRole, profile: CapabilityProfile) -> Candidate:
    knows = dict.fromkeys(profile.domains, 0.5)
    return Candidate(role, profile, knows | {domain: 2 + knows.get(domain, 0) for domain in role.domains})
