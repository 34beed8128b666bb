"""A question between its rounds: an optional plan, the answers, any refinements, an optional writing and check."""

from __future__ import annotations

import logging
from operator import not_
from typing import Literal

from pydantic import BaseModel, Field, ValidationInfo, field_serializer, field_validator

from orchestra.answering.planning.graph import chains
from orchestra.answering.synthesis.refinement import Aim
from orchestra.schemas.calls import AgentResponse, Transcript
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.questions import Question, as_asked, lone_question
from orchestra.schemas.results import RunResult, SynthesisResult

log = logging.getLogger(__name__)

Stage = Literal["plan", "answer", "refine", "write", "check"]


class Step(BaseModel):
    """Work for one provider worker. `subtask.id` is unique in its round."""

    subtask: SubTask
    profile: str
    aim: Aim = "answer"
    order: list[int] = Field(default_factory=list, exclude_if=not_)  # in which the prompt shows the evidence


class Progress(BaseModel):
    """All that is known of a question between rounds."""

    question: Question
    round: int = 0
    stage: Stage = "answer"
    steps: list[Step]
    plan: Plan
    replies: dict[str, AgentResponse] = Field(default_factory=dict)  # each sub-task's best, from earlier rounds
    tried: list[tuple[str, Aim]] = Field(default_factory=list)
    refinements: int = 0
    spent: float = 0.0  # in the policy's units
    trace: list[str] = Field(default_factory=list)
    transcripts: list[Transcript] = Field(default_factory=list)
    unchecked: SynthesisResult | None = Field(default=None, exclude_if=not_)  # while the checker reads it

    @field_serializer("question")
    def _only_its_text(self, question: Question) -> str:
        """The ledger holds the question already, and gives it back as the context of validation."""
        return question.question

    @field_validator("question", mode="before")
    @classmethod
    def _whole_again(cls, stored: str | Question, info: ValidationInfo) -> Question:
        return lone_question(info.context or stored)

    def chains(self) -> list[list[Step]]:
        """This round's steps as independent chains, each with prerequisites first."""
        steps = {step.subtask.id: step for step in self.steps}
        return [[steps[task.id] for task in chain] for chain in chains([step.subtask for step in self.steps])]

    def responses(self) -> list[AgentResponse]:
        """The replies, in the plan's order."""
        return [self.replies[task.id] for task in self.plan.subtasks if task.id in self.replies]

    def note(self, decision: str) -> None:
        log.info("%s", decision)
        self.trace.append(decision)

    def next_round(self, stage: Stage, steps: list[Step]) -> Progress:
        refinements = self.refinements + (stage == "refine")
        return self.model_copy(
            update={"round": self.round + 1, "stage": stage, "steps": steps, "refinements": refinements}
        )

    def finish(self, result: SynthesisResult) -> RunResult:
        self.note(
            f"synthesise: {result.status} J={result.weighted_score:.3f} constraints_met={result.constraints_met} "
            f"uncertainty={result.uncertainty:.2f} claims={len(result.claims)} refinements={result.refinements}"
        )
        if self.question.library and self.question.library.stale:
            result.review.append(self.question.library.stale)
        plan = self.plan
        allocations = {task.id: task.budget for task in plan.subtasks if not task.skipped}
        if funded := {task.id for task in plan.subtasks if task.skipped and task.id in self.replies}:
            tasks = [
                each.model_copy(update={"skipped": False}) if each.id in funded else each for each in plan.subtasks
            ]
            plan = plan.model_copy(update={"subtasks": tasks})
        return RunResult(
            question=self.question.question,
            asked=as_asked(self.question),
            plan=plan,
            responses=[_without_quotes(reply) for reply in self.responses()],
            synthesis=result,
            allocations=allocations,
            trace=self.trace,
            transcripts=self.transcripts,
        )


def _without_quotes(reply: AgentResponse) -> AgentResponse:
    """A stored result holds each quote once, with its fused claim."""
    return reply.model_copy(update={"claims": [claim.model_copy(update={"quotes": []}) for claim in reply.claims]})
