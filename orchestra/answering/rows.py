"""From a question's run to its row."""

from __future__ import annotations

from typing import NamedTuple

from orchestra.answering.grading import grade_answer
from orchestra.answering.replies import NOT_FOUND
from orchestra.schemas.endings import UNASKED_STATUSES
from orchestra.schemas.plans import Plan
from orchestra.schemas.questions import Question, as_asked
from orchestra.schemas.results import Origin, Row, RowStatus, RunResult, SynthesisResult


class Found(NamedTuple):
    """A question as it enters a batch."""

    question: Question
    row: Row | None = None  # if it needs no model


def unanswered(question: Question, status: RowStatus, reason: str) -> RunResult:
    """The result of a question that was never planned."""
    result = SynthesisResult(
        answer="", constraints_met=False, uncertainty=1.0, status=status, review=[f"error: {reason}"]
    )
    result.fields = {field.name: None for field in question.fields}
    text, trace = question.question, [f"abandon: {reason}"]
    return RunResult(question=text, asked=as_asked(question), plan=Plan(query=text), synthesis=result, trace=trace)


def is_unanswerable(question: Question) -> bool:
    """Whether `expected` says that the records hold no answer."""
    return (question.expected or "").strip() in ("not_found", NOT_FOUND)


def make_row(question: Question, run: RunResult, origin: Origin = "model") -> Row:
    """The row of a result file for `run`. Its cost is None if any call was unpriced."""
    result = run.synthesis
    costs = [call.cost_usd for call in run.calls if call.outcome != "cached"]
    correct = None
    if question.expected and question.expected.strip() and result.status not in UNASKED_STATUSES:
        if result.status == "not_found":
            correct = is_unanswerable(question)
        else:
            correct = not is_unanswerable(question) and grade_answer(result.answer, question.expected)
    return Row(
        id=question.id,
        question=question.question,
        input=question.input,
        status=result.status,
        answer=result.answer,
        fields=result.fields,
        sources=list(dict.fromkeys(source for claim in result.claims for source in claim.sources)),
        review=result.review,
        confidence=round(1 - result.uncertainty, 2) if result.answer and result.claims else None,
        correct=correct,
        cost_usd=None if None in costs else sum(cost or 0.0 for cost in costs),
        calls=len(costs),
        origin=origin,
        run=run,
    )
