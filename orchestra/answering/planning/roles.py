"""Which role answers a sub-task, and at what cost."""

from __future__ import annotations

from collections.abc import Sequence

from orchestra.answering.planning.analysis import intent_of
from orchestra.errors import InputError
from orchestra.schemas.plans import SubTask
from orchestra.schemas.scenario import AgentRole, CapabilityProfile

_TRAITS = {"planning": "creativity", "comparison": "reasoning", "explanation": "reasoning", "factual": "reliability"}


def assign_role(
    task: SubTask, complexity: float, roles: Sequence[AgentRole], profiles: Sequence[CapabilityProfile], budget: float
) -> None:
    """Set the task's role and cost. `complexity` is its share of the question's. No call costs more than `budget`."""
    role, profile = _match_role(task.domains, intent_of(task.query_text), roles, profiles)
    task.role, task.cost = role.name, min(round(profile.cost_per_call * (1 + complexity), 4), budget)


def _match_role(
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
