"""The evidence and the request for one sub-task."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from orchestra.context.prompt import build_messages, response_schema
from orchestra.knowledge.base import KnowledgeBase, Record
from orchestra.scenario.model import AgentRole
from orchestra.schemas import AgentResponse, CompletionRequest, SubTask

log = logging.getLogger(__name__)


def gather_evidence(
    subtask: SubTask, earlier: Sequence[AgentResponse], knowledge: KnowledgeBase, k: int
) -> list[Record]:
    """The records to send, best first. Earlier answers say what "it" or "they" means, so they are searched for too."""
    ids = subtask.evidence_ids
    if earlier:
        answers = " ".join(reply.content for reply in earlier)
        found = [hit.id for hit in knowledge.rank(subtask.query_text or subtask.question, k, context=answers).top(k)]
        ids = [*found, *ids, *(source for reply in earlier for source in reply.sources)]
    records = [knowledge.record(id_) for id_ in dict.fromkeys(ids)]
    log.debug("evidence for %s: %s", subtask.id, [record.id for record in records])
    return records


def build_request(
    question: str,
    subtask: SubTask,
    role: AgentRole,
    records: Sequence[Record],
    earlier: Sequence[AgentResponse],
    instruction: str,
) -> CompletionRequest:
    """A request with its messages and reply schema in place."""
    ids = [record.id for record in records]
    request = CompletionRequest(
        question=question,
        subtask=subtask,
        role_name=role.name,
        system_prompt=role.system_prompt,
        context=[record.text for record in records],
        context_ids=ids,
        context_weights=[record.weight for record in records],
        context_dates=[record.date for record in records],
        context_headings=[record.heading for record in records],
        context_locations=[record.location for record in records],
        findings=[reply.content for reply in earlier],
        instruction=instruction,
        budget=subtask.budget,
        response_schema=response_schema(ids),
    )
    request.messages = build_messages(request)
    return request
