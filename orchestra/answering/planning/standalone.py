"""Planning piece by piece, on a poincare-memory `Memory`. These are public; the pipeline itself uses `Planner`."""

from __future__ import annotations

import math

from poincare_memory import HashingEmbedder, Memory

from orchestra.answering.planning import budget
from orchestra.answering.planning.analysis import QueryAnalysis, analyze_search
from orchestra.answering.planning.graph import check_graph
from orchestra.answering.planning.planner import Planner
from orchestra.answering.planning.roles import Roster
from orchestra.retrieval.base import KnowledgeBase
from orchestra.retrieval.search import Search
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.questions import lone_question
from orchestra.schemas.scenario import AgentRole, CapabilityProfile, ControllerPolicy


def analyze(query: str, memory: Memory, k: int = 5) -> QueryAnalysis:
    """Analyse a question against a memory, from its best `k` records."""
    return analyze_search(Search(lone_question(query), _knowledge(memory), k))


def find_entities(query: str, memory: Memory) -> list[str]:
    """The records that a question names, by id or by leading phrase ("Ticket 4411: ...")."""
    return analyze(query, memory).entity_ids


def branch_of(memory: Memory, id: str) -> str:
    """A record's ancestor one level below the root, or the record itself."""
    return _knowledge(memory).branch(id)


def decompose(
    analysis: QueryAnalysis,
    memory: Memory,
    roles: list[AgentRole],
    profiles: list[CapabilityProfile],
    policy: ControllerPolicy,
) -> Plan:
    """Split an analysed question into sub-tasks, and give each a role and a cost."""
    search = Search(lone_question(analysis.query), _knowledge(memory), policy.retrieval_k)
    planner = Planner(search, Roster(roles, profiles), policy)
    planner.analysis = analysis
    return planner.draft(policy.max_subtasks, policy.total_budget)


class InvestmentScheduler:
    """Funds sub-tasks as the pipeline does, and then shares what is left among them by gain per cost.

    `embedder` is accepted for callers of poincare-orchestra; novelty here is overlap of evidence, which needs none.
    """

    def __init__(self, policy: ControllerPolicy, embedder: HashingEmbedder | None = None) -> None:
        self.policy = policy

    def expected_gain(self, plan: Plan, memory: Memory | KnowledgeBase) -> dict[str, float]:
        """Each sub-task's gain, from 0 to 1."""
        return budget.expected_gains(plan, _knowledge(memory), self.policy.retrieval_k)

    def allocate(self, plan: Plan, memory: Memory | KnowledgeBase) -> dict[str, float]:
        """Set each sub-task's gain, budget and `skipped`, and return the budgets of those that are kept."""
        check_graph(plan.subtasks)
        total = self.policy.total_budget
        tasks = self._within_total(plan.subtasks)
        funded = budget.fund_plan(plan.model_copy(update={"subtasks": tasks}), _knowledge(memory), self.policy, total)
        budgets = _with_shares(funded, tasks, total)
        for task, twin in zip(plan.subtasks, tasks, strict=True):
            task.expected_gain, task.skipped, task.budget = twin.expected_gain, twin.skipped, budgets.get(task.id, 0.0)
        return budgets

    @staticmethod
    def measure_yield(response: AgentResponse) -> float:
        """Distinct claims for each 100 tokens."""
        if response.refused:
            return 0.0
        return 100 * len({claim.text.casefold().strip() for claim in response.claims}) / max(response.tokens, 1)

    def reinvest(
        self, plan: Plan, responses: list[AgentResponse], spent: float, *, wanted: list[SubTask] | None = None
    ) -> dict[str, float]:
        """Budgets for another round, for those of `wanted` that fit, in order.

        By default the unanswered sub-tasks are wanted or, if there are none, the one with the lowest yield.
        """
        wanted = self._within_total(self._neediest(plan, responses) if wanted is None else wanted)
        funded = budget.fund_round(wanted, (reply.subtask_id for reply in responses), self.policy, spent)
        return _with_shares(funded, wanted, budget.left_for_rounds(self.policy, spent))

    def _within_total(self, tasks: list[SubTask]) -> list[SubTask]:
        return [task.model_copy(update={"cost": min(task.cost, self.policy.total_budget)}) for task in tasks]

    def _neediest(self, plan: Plan, responses: list[AgentResponse]) -> list[SubTask]:
        yields: dict[str, float] = {}
        for response in responses:
            if not response.refused:
                yields[response.subtask_id] = max(self.measure_yield(response), yields.get(response.subtask_id, 0.0))
        unanswered = sorted(
            (task for task in plan.subtasks if task.id not in yields), key=budget.gain_per_cost, reverse=True
        )
        return unanswered or sorted(plan.subtasks, key=lambda task: yields[task.id])[:1]


def _with_shares(funded: dict[str, float], tasks: list[SubTask], available: float) -> dict[str, float]:
    values = {task.id: budget.gain_per_cost(task) for task in tasks if task.id in funded}
    rate = max(available - sum(funded.values()), 0.0) / (sum(values.values()) or 1)
    # Shares are rounded well down, so that their sum stays within the total in floating point too.
    return {id_: price + max(math.ceil(100 * rate * values[id_]) - 1, 0) / 100 for id_, price in funded.items()}


def _knowledge(memory: Memory | KnowledgeBase) -> KnowledgeBase:
    return memory if isinstance(memory, KnowledgeBase) else KnowledgeBase.of_memory(memory)
