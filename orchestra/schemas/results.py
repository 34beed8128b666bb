"""What answering a question produces, as result files store it."""

from __future__ import annotations

from operator import not_
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic_core import to_json

from orchestra.schemas.calls import AgentResponse, CallRecord, Claim, ThrottleEvent, Transcript
from orchestra.schemas.decisions import Decision
from orchestra.schemas.fields import FieldValue
from orchestra.schemas.plans import Plan
from orchestra.schemas.questions import Question

RowStatus = Literal["answered", "not_found", "partial", "failed", "over_budget", "cancelled"]
REJECTED = "rejected: a reviewer turned the answer down"
NOT_APPROVED = "not approved: no reviewer has approved the answer"
Origin = Literal["model", "library"]


class SynthesisResult(BaseModel):
    """The fused answer, its scores, and the reasons for a person to look at it."""

    answer: str
    claims: list[Claim] = Field(default_factory=list)
    objective_scores: dict[str, float] = Field(default_factory=dict)
    weighted_score: float = 0.0
    constraints_met: bool = True
    violated: list[str] = Field(default_factory=list)
    uncertainty: float = 0.0
    refinements: int = 0
    status: RowStatus = "answered"
    review: list[str] = Field(default_factory=list)
    fields: dict[str, FieldValue] = Field(default_factory=dict, exclude_if=not_)


class RunResult(BaseModel):
    """Everything that answering one question produced."""

    format_version: Literal[1] = 1
    question: str
    plan: Plan
    responses: list[AgentResponse] = Field(default_factory=list)
    synthesis: SynthesisResult
    allocations: dict[str, float] = Field(default_factory=dict)
    throttle_events: list[ThrottleEvent] = Field(default_factory=list)
    trace: list[str] = Field(default_factory=list)
    calls: list[CallRecord] = Field(default_factory=list)
    transcripts: list[Transcript] = Field(default_factory=list)  # by round, in plan order
    elapsed_s: float = 0.0
    asked: Question | None = Field(default=None, exclude_if=not_)  # if it had more than its text

    @property
    def fields(self) -> dict[str, FieldValue]:
        """The value of each field, or None."""
        return self.synthesis.fields

    def to_json(self, indent: int | None = 2) -> str:
        """The whole result as JSON text."""
        return self.model_dump_json(indent=indent)

    @classmethod
    def from_json(cls, text: str) -> RunResult:
        """The result that `to_json` wrote."""
        return cls.model_validate_json(text)

    def explain(self) -> str:
        """The run for a person to read: plan, replies, throttle events, scores, answer, sources and review."""
        plan, result = self.plan, self.synthesis
        lines = [
            f"Question: {self.question}",
            f"Intent: {plan.intent}  complexity={plan.complexity:.2f}  domains={plan.domains}  "
            f"entities={plan.entities}",
        ]
        for task in plan.subtasks:
            notes = (f" after {task.depends_on}" if task.depends_on else "") + " SKIPPED (budget)" * task.skipped
            lines.append(
                f"  [{task.id}] role={task.role} gain={task.expected_gain:.2f} cost={task.cost:.2f} "
                f"budget={task.budget:.2f}{notes}  {task.question}"
            )
        lines += [
            f"  <- {reply.subtask_id} via {reply.provider or 'no call'} ({reply.latency_s:.2f}s, {reply.tokens} tok, "
            f"conf {reply.confidence:.2f}){' REFUSED' * reply.refused}{' CUT' * (reply.form == 'cut')}"
            for reply in self.responses
        ]
        lines += [
            f"  -> {transcript.step} called {call.name}({call.arguments}): {result.content[:200]}"
            for transcript in self.transcripts
            for turn in transcript.turns
            for call, result in zip(turn.tool_calls, turn.tool_results, strict=False)
        ]
        lines += [f"  !! throttling on {event.provider}: {', '.join(event.reasons)}" for event in self.throttle_events]
        scores = ", ".join(f"{name}={score:.2f}" for name, score in result.objective_scores.items())
        lines += [
            f"Scores: {scores}  J={result.weighted_score:.3f}  constraints_met={result.constraints_met} "
            f"uncertainty={result.uncertainty:.2f} refinements={result.refinements}",
            f"Status: {result.status}",
            "Answer:",
            result.answer,
            *(f"{name}: {to_json(value).decode()}" for name, value in result.fields.items()),
        ]
        if result.claims:
            lines.append("Claims:")
        for claim in result.claims:
            mark = "" if claim.supported else " UNSUPPORTED"
            lines.append(f"- ({claim.confidence:.2f}) {claim.text} [{', '.join(claim.sources)}]{mark}")
            lines += [
                f'    {", ".join(filter(None, [q.source, q.location, q.date]))}: "{q.text}"' for q in claim.quotes
            ]
        lines += [f"Review: {reason}" for reason in result.review]
        return "\n".join(lines)


class Row(BaseModel):
    """One row of a result file."""

    format_version: Literal[1] = 1
    id: str
    question: str
    input: dict[str, Any] = Field(default_factory=dict)
    status: RowStatus
    answer: str = ""
    fields: dict[str, FieldValue] = Field(default_factory=dict)
    sources: list[str] = Field(default_factory=list)
    review: list[str] = Field(default_factory=list)
    confidence: float | None = None  # from 0 to 1; None without an answer that has claims
    correct: bool | None = None
    cost_usd: float | None = 0.0  # None is unpriced, never free
    calls: int = 0
    origin: Origin = "model"
    run: RunResult
    decision: Decision | None = Field(default=None, exclude_if=not_)

    def decided(self, decision: Decision | None) -> Row:
        """The row as its reviewer left it. The model's answer, fields and doubts stay in `run`."""
        if decision is None:
            return self
        row = self.model_copy(update={"decision": decision})
        if decision.verdict == "rejected":
            return row.withheld(REJECTED)
        if decision.is_edit:
            row.answer = self.answer if decision.answer is None else decision.answer
            row.fields, row.confidence = self.fields | (decision.fields or {}), None
            if row.answer.strip() or any(value is not None for value in row.fields.values()):
                row.status = "answered"
        if decision.verdict == "approved":
            row.review = []
        return row

    @property
    def is_withheld(self) -> bool:
        return REJECTED in self.review or NOT_APPROVED in self.review

    def withheld(self, reason: str) -> Row:
        """The row with no answer."""
        empty: dict[str, Any] = {"answer": "", "fields": dict.fromkeys(self.fields), "sources": [], "confidence": None}
        return self.model_copy(update=empty | {"review": [reason]})
