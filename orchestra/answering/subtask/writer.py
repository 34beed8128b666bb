"""What a model is given to write one answer from several, and the check of what it wrote."""

from __future__ import annotations

from collections.abc import Sequence

from orchestra.answering.replies import has_answer, why_unusable
from orchestra.answering.synthesis.fusion import fuse_claims
from orchestra.context.prompt import dated_fact
from orchestra.schemas.calls import AgentResponse
from orchestra.text.numbers import unstated_numbers


def writing_material(replies: Sequence[AgentResponse]) -> tuple[list[str], list[str]]:
    """The checked facts, and the answers to the question's parts."""
    facts = [dated_fact(claim) for claim in fuse_claims(list(replies)) if claim.supported]
    return facts, [reply.content for reply in replies if has_answer(reply)]


def writing_fault(written: AgentResponse, question: str, replies: Sequence[AgentResponse]) -> str | None:
    """Why this reply cannot be the answer, if it cannot."""
    if fault := why_unusable(written):
        return fault
    if not has_answer(written):
        return "the reply holds no answer"
    facts, findings = writing_material(replies)
    if numbers := unstated_numbers(written.content, [*facts, *findings, question]):
        return f"the reply has numbers that it was not given: {', '.join(numbers[:10])}"
    return None
