"""The request for a model to write one answer from several, and the check of what it wrote."""

from __future__ import annotations

from collections.abc import Sequence

from orchestra.context.numbers import unstated_numbers
from orchestra.context.prompt import WRITER_SCHEMA, writer_messages
from orchestra.scenario.model import AgentRole
from orchestra.schemas import AgentResponse, CompletionRequest, SubTask
from orchestra.synthesis.fusion import fuse_claims
from orchestra.synthesis.replies import has_answer, why_unusable


def writing_request(task: SubTask, role: AgentRole, replies: Sequence[AgentResponse]) -> CompletionRequest:
    """`task.question` is the user's whole question."""
    request = CompletionRequest(
        question=task.question,
        subtask=task,
        role_name=role.name,
        system_prompt=role.system_prompt,
        findings=[reply.content for reply in replies if has_answer(reply)],
        budget=task.budget,
        response_schema=WRITER_SCHEMA,
    )
    request.messages = writer_messages(request, [claim for claim in fuse_claims(list(replies)) if claim.supported])
    return request


def writing_fault(written: AgentResponse, request: CompletionRequest) -> str | None:
    """Why this reply cannot be the answer, if it cannot."""
    if fault := why_unusable(written):
        return fault
    if not has_answer(written):
        return "the reply holds no answer"
    if numbers := unstated_numbers(written.content, [request.messages[-1]["content"]]):
        return f"the reply has numbers that it was not given: {', '.join(numbers[:10])}"
    return None
