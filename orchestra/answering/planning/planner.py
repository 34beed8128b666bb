"""The rule-based planner: analyse, decompose, allocate."""

from __future__ import annotations

from collections.abc import Sequence

from orchestra.answering.planning.analysis import analyze_search
from orchestra.answering.planning.budget import InvestmentScheduler
from orchestra.answering.planning.decomposition import decompose_search
from orchestra.answering.planning.roles import assign_role
from orchestra.retrieval.search import Search
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.scenario import AgentRole, CapabilityProfile, ControllerPolicy


def plan_question(
    search: Search, roles: Sequence[AgentRole], profiles: Sequence[CapabilityProfile], policy: ControllerPolicy
) -> Plan:
    """A funded plan with its evidence. It has no sub-tasks when no record is relevant and no role has tools."""
    if policy.evidence == "row":
        text = search.question.question
        task = SubTask(id="q1", question=text, query_text=text)
        assign_role(task, 0, roles, profiles, policy.total_budget)
        task.budget = task.cost
        return Plan(query=text, subtasks=[task])
    plan = decompose_search(analyze_search(search), search, roles, profiles, policy)
    InvestmentScheduler(policy).allocate(plan, search.knowledge)
    return plan
