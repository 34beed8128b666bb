"""The request for one sub-task, and the check of what its reply cites."""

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
        query = " ".join([subtask.query_text or subtask.question, *(reply.content for reply in earlier)])
        found = [hit.id for hit in knowledge.search(query, k)]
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
        findings=[reply.content for reply in earlier],
        instruction=instruction,
        budget=subtask.budget,
        response_schema=response_schema(ids),
    )
    request.messages = build_messages(request)
    return request


def check_sources(response: AgentResponse, request: CompletionRequest) -> AgentResponse:
    """The reply, citing only records that were sent. `meta` gains `sent_ids`, and `unsent_ids` if any was dropped."""
    sent = set(request.context_ids)
    cited = dict.fromkeys([*(source for claim in response.claims for source in claim.sources), *response.sources])
    meta = response.meta | {"sent_ids": request.context_ids}
    claims = response.claims
    if unsent := [source for source in cited if source not in sent]:
        meta["unsent_ids"] = unsent
        claims = [claim.model_copy(update={"sources": [s for s in claim.sources if s in sent]}) for claim in claims]
    return response.model_copy(
        update={
            # A reply from the cache may have been written for another question's sub-task.
            "subtask_id": request.subtask.id,
            "role": request.role_name,
            "content": response.content.strip() or " ".join(claim.text for claim in claims),
            "claims": claims,
            "sources": [source for source in cited if source in sent],
            "meta": meta,
        }
    )
