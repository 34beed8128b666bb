"""Decides which sub-tasks are worth another paid call, and whether that call's reply is the better one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from orchestra.scenario.model import ControllerPolicy
from orchestra.schemas import AgentResponse, SubTask, SynthesisResult
from orchestra.synthesis.objectives import density, recency
from orchestra.synthesis.replies import has_answer, is_settled

# What a step is for. A sub-task is asked once for each aim, and each aim has its own prompt.
Aim = Literal["answer", "retry", "shorten", "density", "recency", "agreement"]

INSTRUCTIONS: dict[Aim, str] = {
    "answer": "",
    "retry": "Say as much of the answer as these records support.",
    "shorten": "Keep the reply short: at most two sentences and three brief claims.",
    "density": "Be brief, and give each fact that the answer rests on as a claim of its own.",
    "recency": "Check the records' dates, and rest the answer on the newest records that bear on it.",
    "agreement": "Check the earlier answers against the records, and cite every record that supports your answer.",
}


def choose_refinements(
    subtasks: Sequence[SubTask],
    replies: Mapping[str, AgentResponse],
    violated: Collection[str],
    recency_weights: Mapping[str, float],
    policy: ControllerPolicy,
    spent: float,
    tried: Collection[tuple[str, Aim]],
) -> list[tuple[SubTask, Aim]]:
    """The calls that could mend a violated constraint and fit the budget. `subtasks` has prerequisites first."""
    # A constraint on cost can only be kept, never mended, so it lowers the budget.
    left = policy.total_budget * (1 - policy.constraints.get("cost", 0.0)) - spent
    chosen: dict[str, tuple[SubTask, Aim]] = {}
    for task, aim in _candidates(subtasks, replies, violated, recency_weights, policy.constraints):
        ready = all(id_ in replies or id_ in chosen for id_ in task.depends_on)
        if ready and task.id not in chosen and (task.id, aim) not in tried and task.cost <= left + 1e-9:
            chosen[task.id] = task, aim
            left -= task.cost
    return list(chosen.values())


def _candidates(
    subtasks: Sequence[SubTask],
    replies: Mapping[str, AgentResponse],
    violated: Collection[str],
    weights: Mapping[str, float],
    constraints: Mapping[str, float],
) -> Iterator[tuple[SubTask, Aim]]:
    """What is unanswered comes first. A reply without claims, whether plain or "not found", is never asked again."""
    if "coverage" in violated:
        for task in subtasks:
            if task.id not in replies:
                yield task, "answer"
            elif not is_settled(replies[task.id]):
                yield task, "shorten" if replies[task.id].form == "cut" else "retry"
    answered = [(task, reply) for task in subtasks if (reply := replies.get(task.id)) and reply.claims]
    if "density" in violated:
        for task, reply in sorted(answered, key=lambda pair: density([pair[1]])):
            if density([reply]) < constraints["density"]:
                yield task, "density"
    if "recency" in violated:
        for task, reply in answered:
            newest = max((weights[id_] for id_ in reply.meta.get("sent_ids", ())), default=0.0)
            if recency(reply.sources, weights) < min(newest - 1e-9, constraints["recency"]):
                yield task, "recency"
    if "agreement" in violated and len(answered) > 1:
        yield min(answered, key=lambda pair: pair[1].confidence)[0], "agreement"


def reply_rank(reply: AgentResponse) -> tuple[bool, bool, bool, bool]:
    """Orders replies to one sub-task: an answer, then a whole one, then one with sources, then none invented."""
    answers = has_answer(reply)
    return answers, answers and is_settled(reply), bool(reply.sources), not reply.meta.get("unsent_ids")


def shortfall(result: SynthesisResult, constraints: Mapping[str, float]) -> float:
    """How far a result is from meeting every constraint."""
    return sum(constraints[name] - result.objective_scores[name] for name in result.violated)
