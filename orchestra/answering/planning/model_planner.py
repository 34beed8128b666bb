"""A question's sub-tasks, as a model's reply proposes them."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from orchestra.answering.planning.decomposition import subtask
from orchestra.answering.planning.graph import check_graph
from orchestra.answering.replies import why_unusable
from orchestra.errors import InputError
from orchestra.retrieval.search import Search
from orchestra.schemas.calls import AgentResponse
from orchestra.schemas.plans import SubTask

_MAX_PART_CHARS = 2000


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str = Field(max_length=100)
    question: str = Field(pattern=r"\w", max_length=_MAX_PART_CHARS)
    depends_on: list[str] | None = None


class _Proposal(BaseModel):
    subtasks: list[_Part] = Field(min_length=1)


def split_by_model(search: Search, reply: AgentResponse | None, most: int) -> list[SubTask]:
    """Each with its evidence. Raises InputError if the reply is no plan."""
    if reply is None:
        raise InputError("there is no reply")
    parts, whole, best = _proposed(reply, most), search.question.question, search.best()
    if len(parts) == 1:  # the user's own words are the safest
        parts[0].question = whole
    found = [[hit.id for hit in (part.question != whole and search.for_part(part.question)) or best] for part in parts]
    # A record that the question names reaches a prompt, however the model has reworded it.
    sent = {id_ for evidence in found for id_ in evidence}
    found[0] += [hit.id for hit in best if hit.id in search.whole.required and hit.id not in sent]
    return [
        subtask(search, part.id, part.question, evidence).model_copy(update={"depends_on": part.depends_on})
        for part, evidence in zip(parts, found, strict=True)
    ]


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
