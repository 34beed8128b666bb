"""A question's plan: its sub-tasks, each with a role and a cost, and which of them the budget pays for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from orchestra.answering.planning.analysis import QueryAnalysis, analyze_search, intent_of
from orchestra.answering.planning.budget import fund_plan
from orchestra.answering.planning.decomposition import split_by_rules, subtask
from orchestra.answering.planning.model_planner import split_by_model
from orchestra.errors import InputError
from orchestra.retrieval.search import Search
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.scenario import AgentRole, CapabilityProfile, ControllerPolicy

_TRAITS = {"planning": "creativity", "comparison": "reasoning", "explanation": "reasoning", "factual": "reliability"}


@dataclass
class Planner:
    """Plans the question of `search`. `spent` is the part of the budget that a planning call has used."""

    search: Search
    roles: Sequence[AgentRole]
    profiles: Sequence[CapabilityProfile]
    policy: ControllerPolicy
    spent: float = 0

    @cached_property
    def analysis(self) -> QueryAnalysis:
        return analyze_search(self.search)

    def by_rules(self) -> Plan:
        """It has no sub-tasks when no record is relevant and no role has tools."""
        if self.policy.evidence == "row":
            text = self.search.question.question
            task = SubTask(id="q1", question=text, query_text=text)
            self._assign_role(task, self.roles, 0, self.policy.total_budget)
            task.budget = task.cost
            return Plan(query=text, subtasks=[task])
        return self._funded(self.draft)

    def unsearched(self, evidence: list[str]) -> Plan:
        """One sub-task for the whole question, with evidence that no search found."""
        task = subtask(self.search, "q1", self.search.question.question, evidence)
        return self._funded(lambda _, budget: self._plan_of([task], self.roles, 1, budget))

    def by_model(self, reply: AgentResponse | None) -> Plan:
        """The plan in a model's reply. Raises InputError if it holds none."""
        return self._funded(partial(self._draft_by_model, reply))

    def draft(self, most: int, budget: float) -> Plan:
        """The rules' plan of at most so many sub-tasks, not yet funded."""
        # With no relevant record, only a role with tools could find one.
        roles = self.roles if self.search.whole.hits else [role for role in self.roles if role.tools]
        specialities = {domain for role in roles for domain in role.domains}
        tasks = (
            split_by_rules(self.search, self.analysis, most, specialities) if self.search.whole.hits or roles else []
        )
        return self._plan_of(tasks, roles, 1 + sum(bool(task.depends_on) for task in tasks), budget)

    def _draft_by_model(self, reply: AgentResponse | None, most: int, budget: float) -> Plan:
        tasks = split_by_model(self.search, reply, most)
        return self._plan_of(tasks, self.roles, len(tasks), budget)

    def _funded(self, draft: Callable[[int, float], Plan]) -> Plan:
        left = self.policy.total_budget - self.spent
        plan = draft(self.policy.max_subtasks, left)
        if self.policy.checker == "model" and plan.subtasks[1:]:  # the check is worth more than a last part
            rest = left - extra_call("check", plan, self.roles, self.profiles).cost
            left = rest if rest >= max(*(task.cost for task in plan.subtasks), self.policy.min_budget) else left
        if self.search.question.fields and plan.subtasks[1:]:
            # One more call will decide the fields. If the budget lacks room for that, the question is not split.
            rest = left - extra_call("write", plan, self.roles, self.profiles).cost
            if rest >= 2 * max(plan.subtasks[0].cost, self.policy.min_budget):
                left = rest
            else:
                plan = draft(1, left)
        fund_plan(plan, self.search.knowledge, self.policy, left)
        return plan

    def _plan_of(self, tasks: list[SubTask], roles: Sequence[AgentRole], parts: int, budget: float) -> Plan:
        found = self.analysis
        for task in tasks:
            self._assign_role(task, roles, found.complexity / parts, budget)
        return Plan(
            query=found.query,
            intent=found.intent,
            complexity=found.complexity,
            domains=found.domains,
            entities=found.entity_ids,
            subtasks=tasks,
        )

    def _assign_role(self, task: SubTask, roles: Sequence[AgentRole], complexity: float, budget: float) -> None:
        """The role that knows the domains (the first counts most), then suits the intent, then is the cheaper."""
        by_name = {profile.name: profile for profile in self.profiles}
        trait = _TRAITS[intent_of(task.query_text)]

        def fit(role: AgentRole) -> tuple[float, float]:
            profile = by_name[role.profile]
            overlap = sum(
                (2 * (domain in role.domains) + 0.5 * (domain in profile.domains)) / 3**place
                for place, domain in enumerate(task.domains[:5])
            )
            return overlap + getattr(profile, trait), -profile.cost_per_call

        if not (role := max((role for role in roles if role.profile in by_name), key=fit, default=None)):
            raise InputError("No role can answer: at least one role must name a capability profile that exists.")
        task.role, task.cost = role.name, min(round(by_name[role.profile].cost_per_call * (1 + complexity), 4), budget)


def extra_call(id_: str, plan: Plan, roles: Sequence[AgentRole], profiles: Sequence[CapabilityProfile]) -> SubTask:
    """The planner's or the writer's call, which goes to the role of the first sub-task."""
    role = next(role for role in roles if role.name == plan.subtasks[0].role)
    cost = next(profile.cost_per_call for profile in profiles if profile.name == role.profile)
    return SubTask(id=id_, question=plan.query, role=role.name, cost=cost, budget=cost)
