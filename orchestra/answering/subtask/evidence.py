"""The evidence for one sub-task, and what it inherits from those that it builds on."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from orchestra.answering.approved import searchable
from orchestra.plugins.loading import Plugins
from orchestra.retrieval.search import Search
from orchestra.schemas.calls import AgentResponse, marks
from orchestra.schemas.plans import SubTask

log = logging.getLogger(__name__)


def gather_evidence(subtask: SubTask, earlier: Sequence[AgentResponse], search: Search) -> list[str]:
    """The records to send, best first. Earlier answers say what "it" or "they" means, so they are searched for too."""
    ids = subtask.evidence_ids
    if earlier:
        answers = " ".join(reply.content for reply in earlier)
        found = [hit.id for hit in search.for_part(subtask.query_text or subtask.question, after=answers)]
        ids = [*found, *ids, *(source for reply in earlier for source in reply.sources)]
    log.debug("evidence for %s: %s", subtask.id, ids)
    return searchable(search.question, dict.fromkeys(ids))


def turn_after(replies: Iterable[AgentResponse]) -> int:
    """The turn of the chain in which a call that builds on these is made."""
    return max((marks(reply).turn + 1 for reply in replies), default=0)


def scaffolds_after(replies: Iterable[AgentResponse], plugins: Plugins) -> dict[str, Any]:
    states: dict[str, Any] = {}
    for reply in replies:
        for name, state in marks(reply).scaffolds.items():
            if states.setdefault(name, state) != state:
                read = plugins.scaffolds[name].model_validate
                states[name] = read(states[name]).merge(read(state)).model_dump(mode="json")
    return states
