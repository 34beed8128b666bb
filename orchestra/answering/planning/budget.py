"""Which sub-tasks the budget pays for, by expected gain per cost."""

from __future__ import annotations

import logging
import math

from poincare_memory import HashingEmbedder, Memory

from orchestra.answering.planning.graph import check_graph
from orchestra.retrieval.base import KnowledgeBase
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.scenario import ControllerPolicy

logger = logging.getLogger(__name__)

_MIN_GAIN = 0.05  # a step with no evidence of its own still builds on the one before it
_EPSILON = 1e-9


class InvestmentScheduler:
    """Invests `policy.total_budget` in a plan, and what is left of it in a refinement.

    `embedder` is accepted for callers of poincare-orchestra; novelty here is overlap of evidence, which needs none.
    """

    def __init__(self, policy: ControllerPolicy, embedder: HashingEmbedder | None = None) -> None:
        self.policy = policy

    def expected_gain(self, plan: Plan, memory: Memory | KnowledgeBase) -> dict[str, float]:
        """How much of each sub-task its evidence covers, less for evidence that an earlier sub-task has."""
        knowledge = memory if isinstance(memory, KnowledgeBase) else KnowledgeBase.of_memory(memory)
        gains = {}
        seen: set[str] = set()
        for subtask in plan.subtasks:
            query = subtask.query_text or subtask.question
            evidence = subtask.evidence_ids or [
                hit.id for hit in knowledge.search(query, self.policy.retrieval_k, branch_id=subtask.branch_id)
            ]
            novelty = 1 - 0.5 * len(seen.intersection(evidence)) / max(len(evidence), 1)
            gains[subtask.id] = round(max(knowledge.coverage(query, evidence) * novelty, _MIN_GAIN), 4)
            seen.update(evidence)
        return gains

    def allocate(self, plan: Plan, memory: Memory | KnowledgeBase) -> dict[str, float]:
        """Set each sub-task's gain, budget and `skipped`, and return the budgets of those that are kept."""
        check_graph(plan.subtasks)
        gains = self.expected_gain(plan, memory)
        for subtask in plan.subtasks:
            subtask.expected_gain = gains[subtask.id]
        # The whole question, then its clauses, then single branches.
        wanted = sorted(
            plan.subtasks, key=lambda each: (each.branch_id is not None, each.question != plan.query, -_value(each))
        )
        budgets = self._fund(wanted, self.policy.total_budget, done=set())
        for subtask in plan.subtasks:
            subtask.budget = budgets.get(subtask.id, 0.0)
            subtask.skipped = subtask.id not in budgets
        logger.info("allocate: kept=%s skipped=%s", list(budgets), [each.id for each in plan.subtasks if each.skipped])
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
        if wanted is None:
            wanted = self._neediest(plan, responses)
        # A constraint on cost can only be kept, never mended, so it lowers the budget.
        left = self.policy.total_budget * (1 - self.policy.constraints.get("cost", 0.0)) - spent
        return self._fund(wanted, left, done={response.subtask_id for response in responses})

    def _neediest(self, plan: Plan, responses: list[AgentResponse]) -> list[SubTask]:
        yields: dict[str, float] = {}
        for response in responses:
            if not response.refused:
                yields[response.subtask_id] = max(self.measure_yield(response), yields.get(response.subtask_id, 0.0))
        unanswered = sorted((each for each in plan.subtasks if each.id not in yields), key=_value, reverse=True)
        return unanswered or sorted(plan.subtasks, key=lambda each: yields[each.id])[:1]

    def _fund(self, wanted: list[SubTask], available: float, done: set[str]) -> dict[str, float]:
        """Take sub-tasks in order while they fit, never before their prerequisites; share the rest by gain per cost."""
        waiting = list(wanted)
        kept: list[SubTask] = []
        while ready := next((each for each in waiting if done.issuperset(each.depends_on)), None):
            waiting.remove(ready)
            if self._price(ready) <= available + _EPSILON:
                available -= self._price(ready)
                kept.append(ready)
                done.add(ready.id)
        rate = max(available, 0.0) / sum(map(_value, kept)) if kept else 0.0
        # Shares are rounded well down, so that their sum stays within the total in floating point too.
        shares = {each.id: max(math.ceil(100 * rate * _value(each)) - 1, 0) / 100 for each in kept}
        return {each.id: self._price(each) + shares[each.id] for each in kept}

    def _price(self, subtask: SubTask) -> float:
        return min(max(subtask.cost, self.policy.min_budget), self.policy.total_budget)


def _value(subtask: SubTask) -> float:
    return max(subtask.expected_gain, _MIN_GAIN) / max(subtask.cost, _EPSILON)
