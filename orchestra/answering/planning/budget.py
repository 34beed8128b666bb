"""Which sub-tasks the budget pays for, by expected gain per cost."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence

from orchestra.retrieval.base import KnowledgeBase
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.scenario import ControllerPolicy

log = logging.getLogger(__name__)

_MIN_GAIN = 0.05  # a sub-task with no evidence of its own still builds on the one before it
_EPSILON = 1e-9


def fund_plan(plan: Plan, knowledge: KnowledgeBase, policy: ControllerPolicy, available: float) -> dict[str, float]:
    """Set each sub-task's gain, budget and `skipped`. Returns the budgets of those that are kept."""
    gains = expected_gains(plan, knowledge, policy.retrieval_k)
    for task in plan.subtasks:
        task.expected_gain = gains[task.id]
    # The whole question, then its clauses, then single branches.
    wanted = sorted(
        plan.subtasks, key=lambda task: (task.branch_id is not None, task.question != plan.query, -gain_per_cost(task))
    )
    budgets = _fund(wanted, available, min(policy.min_budget, available), done=())
    for task in plan.subtasks:
        task.budget, task.skipped = budgets.get(task.id, 0.0), task.id not in budgets
    log.info("allocate: kept=%s skipped=%s", list(budgets), [task.id for task in plan.subtasks if task.skipped])
    return budgets


def fund_round(
    wanted: Sequence[SubTask], done: Iterable[str], policy: ControllerPolicy, spent: float
) -> dict[str, float]:
    """Budgets for those of `wanted` that fit in a later round. `done` are the sub-tasks that have a reply."""
    return _fund(wanted, left_for_rounds(policy, spent), min(policy.min_budget, policy.total_budget), done)


def left_for_rounds(policy: ControllerPolicy, spent: float) -> float:
    """A constraint on cost can only be kept, never mended, so it lowers the budget."""
    return policy.total_budget * (1 - policy.constraints.get("cost", 0.0)) - spent


def expected_gains(plan: Plan, knowledge: KnowledgeBase, k: int) -> dict[str, float]:
    """How much of each sub-task its evidence covers, less for evidence that an earlier sub-task has."""
    gains = {}
    seen: set[str] = set()
    for task in plan.subtasks:
        query = task.query_text or task.question
        evidence = task.evidence_ids or [hit.id for hit in knowledge.search(query, k, branch_id=task.branch_id)]
        novelty = 1 - 0.5 * len(seen.intersection(evidence)) / max(len(evidence), 1)
        gains[task.id] = round(max(knowledge.coverage(query, evidence) * novelty, _MIN_GAIN), 4)
        seen.update(evidence)
    return gains


def gain_per_cost(task: SubTask) -> float:
    return max(task.expected_gain, _MIN_GAIN) / max(task.cost, _EPSILON)


def _fund(wanted: Sequence[SubTask], available: float, least: float, done: Iterable[str]) -> dict[str, float]:
    """Take sub-tasks in order while they fit, never before their prerequisites."""
    waiting, settled, budgets = list(wanted), set(done), {}
    while ready := next((task for task in waiting if settled.issuperset(task.depends_on)), None):
        waiting.remove(ready)
        if (price := max(ready.cost, least)) <= available + _EPSILON:
            available -= price
            budgets[ready.id] = price
            settled.add(ready.id)
    return budgets
