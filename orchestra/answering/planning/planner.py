"""A question's plan: its sub-tasks, each with a role and a cost, and which of them the budget pays for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from orchestra.answering.planning.analysis import QueryAnalysis, analyze_search, intent_of
from orchestra.answering.planning.budget import fund_plan
from orchestra.answering.planning.decomposition import split_by_rules, subtask
from orchestra.answering.planning.model_planner import split_by_model
from orchestra.answering.planning.roles import Roster
from orchestra.retrieval.search import Search
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.scenario import AgentRole, CapabilityProfile, ControllerPolicy


@dataclass
class Planner:
    """Plans the question of `search`. `spent` is the part of the budget that a planning call has used."""

    search: Search
    roster: Roster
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
            _assign_role(task, self.roster, intent_of(text), 0, self.policy.total_budget)
            task.budget = task.cost
            return Plan(query=text, subtasks=[task])
        return self._funded(self.draft)

    def unsearched(self, evidence: list[str]) -> Plan:
        """One sub-task for the whole question, with evidence that no search found."""
        task = subtask(self.search, "q1", self.search.question.question, evidence)
        return self._funded(lambda _, budget: self._plan_of([task], self.roster, 1, budget))

    def by_model(self, reply: AgentResponse | None) -> Plan:
        """The plan in a model's reply. Raises InputError if it holds none."""
        return self._funded(partial(self._draft_by_model, reply))

    def draft(self, most: int, budget: float) -> Plan:
        """The rules' plan of at most so many sub-tasks, not yet funded."""
        # With no relevant record, only a role with tools could find one.
        hits = self.search.whole.hits
        roster = self.roster if hits else self.roster.with_tools()
        tasks = split_by_rules(self.search, self.analysis, most, roster.specialities) if hits or roster.roles else []
        return self._plan_of(tasks, roster, 1 + sum(bool(task.depends_on) for task in tasks), budget)

    def _draft_by_model(self, reply: AgentResponse | None, most: int, budget: float) -> Plan:
        tasks = split_by_model(self.search, reply, most)
        return self._plan_of(tasks, self.roster, len(tasks), budget)

    def _funded(self, draft: Callable[[int, float], Plan]) -> Plan:
        left = self.policy.total_budget - self.spent
        plan = draft(self.policy.max_subtasks, left)
        if self.policy.checker == "model" and plan.subtasks[1:]:  # the check is worth more than a last part
            rest = left - extra_call("check", plan, self.roster.roles, self.roster.profiles).cost
            left = rest if rest >= max(*(task.cost for task in plan.subtasks), self.policy.min_budget) else left
        if self.search.question.fields and plan.subtasks[1:]:
            # One more call will decide the fields. If the budget lacks room for that, the question is not split.
            rest = left - extra_call("write", plan, self.roster.roles, self.roster.profiles).cost
            if rest >= 2 * max(plan.subtasks[0].cost, self.policy.min_budget):
                left = rest
            else:
                plan = draft(1, left)
        fund_plan(plan, self.search.knowledge, self.policy, left)
        return plan

    def _plan_of(self, tasks: list[SubTask], roster: Roster, parts: int, budget: float) -> Plan:
        found = self.analysis
        for task in tasks:
            intent = found.intent if task.query_text == found.query else intent_of(task.query_text)
            _assign_role(task, roster, intent, found.complexity / parts, budget)
        return Plan(
            query=found.query,
            intent=found.intent,
            complexity=found.complexity,
            domains=found.domains,
            entities=found.entity_ids,
            subtasks=tasks,
        )


def _assign_role(task: SubTask, roster: Roster, intent: str, complexity: float, budget: float) -> None:
    role, profile, _ = roster.choose(task.domains, intent)
    task.role, task.cost = role.name, min(round(profile.cost_per_call * (1 + complexity), 4), budget)


def extra_call(id_: str, plan: Plan, roles: Sequence[AgentRole], profiles: Sequence[CapabilityProfile]) -> SubTask:
    """The planner's or the writer's call, which goes to the role of the first sub-task."""
    role = next(role for role in roles if role.name == plan.subtasks[0].role)
    cost = next(profile.cost_per_call for profile in profiles if profile.name == role.profile)
    return SubTask(id=id_, question=plan.query, role=role.name, cost=cost, budget=cost)
