"""The rule-based planner: analyse, decompose, allocate."""

from __future__ import annotations

from collections.abc import Sequence

from orchestra.knowledge.base import KnowledgeBase
from orchestra.planning.analysis import analyze_ranking
from orchestra.planning.budget import InvestmentScheduler
from orchestra.planning.decomposition import decompose_ranking
from orchestra.scenario.model import AgentRole, CapabilityProfile, ControllerPolicy
from orchestra.schemas import Plan


def plan_question(
    question: str,
    knowledge: KnowledgeBase,
    roles: Sequence[AgentRole],
    profiles: Sequence[CapabilityProfile],
    policy: ControllerPolicy,
) -> Plan:
    """A funded plan with its evidence. It has no sub-tasks when no record is relevant and no role has tools."""
    ranking = knowledge.rank(question, policy.retrieval_k)
    analysis = analyze_ranking(question, ranking, knowledge, policy.retrieval_k)
    plan = decompose_ranking(analysis, ranking, knowledge, roles, profiles, policy)
    InvestmentScheduler(policy).allocate(plan, knowledge)
    return plan
