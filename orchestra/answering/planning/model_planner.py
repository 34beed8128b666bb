"""The plan that a model's reply amounts to."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from orchestra.answering.planning.budget import InvestmentScheduler
from orchestra.answering.planning.graph import check_graph
from orchestra.answering.planning.roles import assign_role
from orchestra.answering.replies import why_unusable
from orchestra.errors import InputError
from orchestra.retrieval.search import Search
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.scenario import AgentRole, CapabilityProfile, ControllerPolicy

_MAX_PART_CHARS = 2000


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str = Field(max_length=100)
    question: str = Field(pattern=r"\w", max_length=_MAX_PART_CHARS)
    depends_on: list[str] | None = None


class _Proposal(BaseModel):
    subtasks: list[_Part] = Field(min_length=1)


def read_plan(
    reply: AgentResponse,
    analysed: Plan,
    search: Search,
    roles: Sequence[AgentRole],
    profiles: Sequence[CapabilityProfile],
    policy: ControllerPolicy,
) -> Plan:
    """`analysed` with the reply's sub-tasks, each given evidence, a role and a budget. Raises InputError."""
    subtasks = _proposed(reply, policy.max_subtasks)
    question, knowledge, best = analysed.query, search.knowledge, search.best()
    if len(subtasks) == 1:  # the user's own words are the safest
        subtasks[0].question = question
    for task in subtasks:
        hits = [] if task.question == question else search.for_part(task.question)
        task.evidence_ids = [hit.id for hit in hits or best]
    # A record that the question names reaches a prompt, however the model has reworded it.
    sent = {id_ for task in subtasks for id_ in task.evidence_ids}
    subtasks[0].evidence_ids += [hit.id for hit in best if hit.id in search.whole.required and hit.id not in sent]
    for task in subtasks:
        task.query_text = task.question
        task.domains = list(dict.fromkeys(map(knowledge.domain, task.evidence_ids)))
        task.entity_ids = [id_ for id_ in analysed.entities if id_ in task.evidence_ids]
        assign_role(task, analysed.complexity / len(subtasks), roles, profiles, policy.total_budget)
    plan = analysed.model_copy(update={"subtasks": subtasks})
    InvestmentScheduler(policy).allocate(plan, knowledge)
    return plan


def _proposed(reply: AgentResponse, most: int) -> list[SubTask]:
    if fault := why_unusable(reply):
        raise InputError(fault)
    text = reply.content
    try:
        parts = _Proposal.model_validate_json(text[text.find("{") : text.rfind("}") + 1]).subtasks
    except ValidationError:
        raise InputError("the reply is not a plan") from None
    if len(parts) > most:
        raise InputError(f"the plan has {len(parts)} sub-tasks, and max_subtasks is {most}")
    subtasks = [SubTask(id=part.id, question=part.question, depends_on=part.depends_on or []) for part in parts]
    check_graph(subtasks)
    # Ids go into keys and messages, so they are ours.
    ids = {task.id: f"q{number}" for number, task in enumerate(subtasks, 1)}
    for task in subtasks:
        task.id, task.depends_on = ids[task.id], [ids[id_] for id_ in dict.fromkeys(task.depends_on)]
    return subtasks
