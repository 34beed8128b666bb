"""Decides which sub-tasks are worth another paid call, and whether that call's reply is the better one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from orchestra.answering.replies import has_answer, is_settled
from orchestra.answering.synthesis.objectives import density, recency
from orchestra.schemas.calls import AgentResponse, marks
from orchestra.schemas.plans import SubTask
from orchestra.schemas.results import SynthesisResult

# What a step is for. A sub-task is asked once for each aim, and each aim has its own prompt.
Aim = Literal["answer", "look", "retry", "shorten", "density", "recency", "agreement"]

INSTRUCTIONS: dict[Aim, str] = {
    "answer": "",
    "look": "These records come from a wider search. Some or all of them may not bear on the question.",
    "retry": "Say as much of the answer as these records support.",
    "shorten": "Keep the reply short: at most two sentences and three brief claims.",
    "density": "Be brief, and give each fact that the answer rests on as a claim of its own.",
    "recency": "Check the records' dates, and rest the answer on the newest records that bear on it.",
    "agreement": "Check the earlier answers against the records, and cite every record that supports your answer.",
}


def wanted_refinements(
    subtasks: Sequence[SubTask],
    replies: Mapping[str, AgentResponse],
    violated: Collection[str],
    recency_weights: Mapping[str, float],
    constraints: Mapping[str, float],
    tried: Collection[tuple[str, Aim]],
) -> list[tuple[SubTask, Aim]]:
    """The calls that could mend a violated constraint, most needed first, and one at most for each sub-task.

    What is unanswered comes first. A reply without claims is not asked again here, nor is one of a second look.
    """
    wanted: dict[str, tuple[SubTask, Aim]] = {}

    def want(task: SubTask, aim: Aim) -> None:
        if (task.id, aim) not in tried and (task.id, "look") not in tried:
            wanted.setdefault(task.id, (task, aim))

    if "coverage" in violated:
        for task in subtasks:
            if task.id not in replies:
                want(task, "answer")
            elif not is_settled(replies[task.id]):
                want(task, "shorten" if replies[task.id].form == "cut" else "retry")
    answered = [(task, reply) for task in subtasks if (reply := replies.get(task.id)) and reply.claims]
    if "density" in violated:
        for task, reply in sorted(answered, key=lambda pair: density([pair[1]])):
            if density([reply]) < constraints["density"]:
                want(task, "density")
    if "recency" in violated:
        for task, reply in answered:
            newest = max((recency_weights[id_] for id_ in marks(reply).sent_ids), default=0.0)
            if recency(reply.sources, recency_weights) < min(newest - 1e-9, constraints["recency"]):
                want(task, "recency")
    if "agreement" in violated and len(answered) > 1:
        want(min(answered, key=lambda pair: pair[1].confidence)[0], "agreement")
    return list(wanted.values())


def reply_rank(reply: AgentResponse) -> tuple[bool, bool, bool, bool]:
    """Orders replies to one sub-task: an answer, then a whole one, then one with sources, then nothing invented."""
    answers = has_answer(reply)
    invents = marks(reply).unsent_ids or marks(reply).unstated_numbers
    is_sound = not invents and all(claim.supported for claim in reply.claims)
    return answers, answers and is_settled(reply), bool(reply.sources), is_sound


def shortfall(result: SynthesisResult, constraints: Mapping[str, float]) -> float:
    """How far a result is from meeting every constraint."""
    return sum(constraints[name] - result.objective_scores[name] for name in result.violated)
