"""Turns a question's replies into its answer, status, scores and reasons for review."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from orchestra.answering.replies import NOT_FOUND, found_nothing, has_answer, is_over_budget, is_settled
from orchestra.answering.synthesis.disagreement import disagreeing_parts
from orchestra.answering.synthesis.fusion import find_conflicts, fuse_claims
from orchestra.answering.synthesis.objectives import score_objectives, uncertainty, weighted_sum
from orchestra.schemas.calls import AgentResponse, Claim, marks
from orchestra.schemas.plans import Plan
from orchestra.schemas.results import RowStatus, SynthesisResult

_SENTENCE_END = re.compile(r"(?<=[.!?] )|(?<=[\n。])")
_MIN_SENTENCE = 20  # characters; a shorter piece may be "Yes." or "Dr.", which can recur and mean something new
_MAX_QUOTE = 200
_LOW_CONFIDENCE = 0.5  # which is also what a claim that states none is given


def synthesize(
    plan: Plan,
    responses: list[AgentResponse],
    recency_weights: dict[str, float],
    weights: dict[str, float],
    constraints: dict[str, float],
    spent: float,
    budget: float,
    refinements: int = 0,
) -> SynthesisResult:
    """Fuse and score `responses`, which hold one reply for each sub-task that was asked."""
    claims = fuse_claims(responses)
    conflicts = [f"conflict: {_cite(one)} against {_cite(other)}" for one, other in find_conflicts(claims)]
    conflicts = conflicts or [
        f'conflict: one part answers "{_short(one.content)}" and another "{_short(other.content)}"'
        for one, other in disagreeing_parts(plan, responses)
    ]
    scores = vars(score_objectives(plan, responses, claims, recency_weights, spent, budget))
    weighted_score, constraints_met, violated = weighted_sum(scores, weights, constraints)
    status = _status(plan, responses)
    review = [*conflicts, *_source_problems(claims, responses), *_own_doubts(responses), *_gaps(plan, responses)]
    return SynthesisResult(
        answer=NOT_FOUND if status == "not_found" else compose_answer(plan, claims, responses),
        claims=claims,
        objective_scores=scores,
        weighted_score=weighted_score,
        constraints_met=constraints_met,
        violated=violated,
        uncertainty=uncertainty(claims, responses, bool(conflicts)),
        refinements=refinements,
        status=status,
        review=list(dict.fromkeys(review)),
    )


def compose_answer(plan: Plan, claims: list[Claim], responses: list[AgentResponse]) -> str:
    """The replies' own prose, without what an earlier one already said; failing that, the claims."""
    answers = list(filter(has_answer, responses))
    if len(answers) == 1 and (prose := answers[0].content.strip()):
        return prose
    searched = {task.id: task.query_text or task.question for task in plan.subtasks}
    said: set[str] = set()
    parts: dict[tuple[str | None, str], str] = {}
    for reply in answers:
        sentences = _SENTENCE_END.split(reply.content)
        new = "".join(sentence for sentence in sentences if sentence.strip() not in said).strip()
        said.update(sentence.strip() for sentence in sentences if len(sentence) >= _MIN_SENTENCE)
        if new:
            parts.setdefault((searched.get(reply.subtask_id), new), new)
    return "\n".join(parts.values()) or " ".join(claim.text for claim in claims)


def _status(plan: Plan, responses: Sequence[AgentResponse]) -> RowStatus:
    if any(map(is_over_budget, responses)):
        return "over_budget"
    replied = {reply.subtask_id for reply in responses}
    whole = all(map(is_settled, responses)) and all(task.skipped or task.id in replied for task in plan.subtasks)
    if any(map(has_answer, responses)):
        return "answered" if whole else "partial"
    return "not_found" if whole and (responses or not plan.subtasks) else "failed"


def _source_problems(claims: Sequence[Claim], responses: Sequence[AgentResponse]) -> Iterator[str]:
    for reply in responses:
        noted = marks(reply)
        if cut := noted.cut_prompt:
            yield f"error: {cut}"
        if unsent := noted.unsent_ids:
            yield f"unsupported claim: the reply cited {_short(', '.join(unsent))}, which it was not sent"
        if not has_answer(reply):
            continue
        if not (any(claim.sources for claim in reply.claims) or noted.from_row):
            yield "no source: a reply cites no record"
        if numbers := noted.unstated_numbers:
            yield f"unsupported claim: the answer gives {_short(', '.join(numbers))}, which no record sent states"
        for passage in noted.false_quotations:
            yield f'unsupported claim: the reply quotes "{_short(passage)}", which is in no record sent'
    for claim in claims:
        if claim.sources and not claim.supported:
            yield f"unsupported claim: {_cite(claim)} has a number that is not in its sources"
    unsourced = [claim for claim in claims if not claim.sources]
    for claim in unsourced if len(unsourced) < len(claims) else ():
        yield f"unsupported claim: {_cite(claim)} has no source"


def _own_doubts(responses: Sequence[AgentResponse]) -> Iterator[str]:
    for reply in responses:
        if found_nothing(reply) and marks(reply).answers_anyway:
            yield f'conflict: a reply says that it found nothing, yet answers "{_short(reply.content)}"'
        elif has_answer(reply) and reply.claims:
            confidence = fmean([claim.confidence for claim in reply.claims])
            if confidence < _LOW_CONFIDENCE:
                yield f'low confidence: the model gives {confidence:.2f} for "{_short(reply.content)}"'


def _gaps(plan: Plan, responses: Sequence[AgentResponse]) -> Iterator[str]:
    replies = {reply.subtask_id: reply for reply in responses}
    answered = {task.query_text for task in plan.subtasks if task.id in replies and has_answer(replies[task.id])}
    for task in plan.subtasks:
        reply = replies.get(task.id)
        if reply is None:
            yield f"open sub-question: {_short(task.question)}"
        elif found_nothing(reply):
            # One branch that has nothing on a question leaves no gap if another branch answered it.
            if answered and task.query_text not in answered:
                yield f"open sub-question: {_short(task.question)}"
        elif not is_settled(reply):
            cut = reply.form == "cut"
            yield "error: " + ("the reply was cut off; raise max_tokens" if cut else _short(reply.content) or "no text")
            if answered and not has_answer(reply):
                yield f"open sub-question: {_short(task.question)}"


def _cite(claim: Claim) -> str:
    return f'"{_short(claim.text)}"' + (f" [{', '.join(claim.sources)}]" if claim.sources else "")


def _short(text: str) -> str:
    return text if len(text) <= _MAX_QUOTE else text[:_MAX_QUOTE] + "…"
