"""What a model is sent, what it replies, and the record of each call."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import eq, is_, not_
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import to_json

from orchestra.schemas.fields import FieldSpec
from orchestra.schemas.marks import Marks
from orchestra.schemas.plans import SubTask
from orchestra.schemas.reply_schemas import with_id_enum

Message = dict[str, Any]  # one chat message, in OpenAI's shape
Purpose = Literal["plan", "answer", "write", "check"]  # what a step's prompt asks for


def json_bytes(model: BaseModel) -> bytes:
    """As `model_dump_json`, which decodes these bytes only for them to be encoded again."""
    return model.__pydantic_serializer__.to_json(model)


class Quote(BaseModel):
    """The sentence of a record that is closest to a claim, verbatim. Orchestra picks it, not the model."""

    source: str
    text: str
    date: str = ""  # as the prompt gave it; "" if undated
    location: str = ""  # where an ingested record came from: its file and headings


class Claim(BaseModel):
    """One statement of an answer, and the ids of the records that it rests on."""

    text: str
    confidence: float = 0.5
    sources: list[str] = Field(default_factory=list)
    quotes: list[Quote] = Field(default_factory=list)  # one for each source
    supported: bool = True  # false once a check finds no source, or a number that is in none


class ToolCall(BaseModel):
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str = "{}"  # JSON, as the model wrote it
    extra: dict[str, Any] = Field(default_factory=dict)  # what the provider wants back with the call, as it is


class ToolResult(BaseModel):
    content: str
    failed: bool = False
    record_ids: list[str] = Field(default_factory=list)  # what a search found, best first
    latency_s: float = 0.0


class Turn(BaseModel):
    """One model call, and the tools that were run for it."""

    checksum: int  # of the messages that were sent
    dropped: list[str] = Field(default_factory=list)  # records that went, for the prompt to fit the window
    reply: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    tool_results: list[ToolResult] = Field(default_factory=list)  # one for each call, if they were run
    scaffolds: dict[str, Any] = Field(default_factory=dict)  # their states afterwards
    # What it was shown of each shared scaffold, unless the step's last turn was shown the same.
    shared: dict[str, Any] = Field(default_factory=dict, exclude_if=not_)


class Transcript(BaseModel):
    """What one step started from, and its turns. With the scenario, it gives each of the step's prompts."""

    round: int = 0
    step: str
    stage: Purpose = "answer"
    role: str
    part: str = ""  # the sub-task's question, unless it is the whole one
    record_ids: list[str] = Field(default_factory=list)
    order: list[int] = Field(default_factory=list, exclude_if=not_)  # places in `record_ids`, if not shown best first
    findings: list[str] = Field(default_factory=list)
    facts: list[str] = Field(default_factory=list)
    instruction: str = ""
    fills_fields: bool = Field(default=False, exclude_if=not_)
    wording: int = Field(default=1, exclude_if=partial(eq, 1))  # see context/prompt.py
    first_turn: int = 0  # in its chain
    scaffolds: dict[str, Any] = Field(default_factory=dict)
    turns: list[Turn] = Field(default_factory=list)


class CompletionRequest(BaseModel):
    """One model call. `context`, `context_ids` and `context_weights` describe the same records, best first."""

    subtask: SubTask
    role_name: str = ""
    system_prompt: str = ""
    context: list[str] = Field(default_factory=list)
    context_ids: list[str] = Field(default_factory=list)
    context_weights: list[float] = Field(default_factory=list)
    budget: float = 0.0
    messages: list[Message] = Field(default_factory=list)  # what the model is sent
    response_schema: dict[str, Any] | None = None  # JSON schema of the reply, for models that take one
    turn: int = 0  # position among the calls of one step
    question: str = ""  # the user's whole question, of which `subtask.question` may be a part
    context_dates: list[str] = Field(default_factory=list)  # for each record of `context`; "" if undated
    findings: list[str] = Field(default_factory=list)  # the answers of the sub-tasks that this one builds on
    instruction: str = ""  # what a refinement asks for
    context_headings: list[str] = Field(default_factory=list)  # for each record of `context`; "" if it has none
    context_locations: list[str] = Field(default_factory=list)  # for each record's quotes; not sent to the model
    raw: bool = False  # the reply is no answer object: its text is kept whole, as `content`
    tools: list[dict[str, Any]] = Field(default_factory=list)  # in OpenAI's shape
    must_answer: bool = False  # the turns are used up, so none of `tools` may be called
    fields: list[FieldSpec] = Field(default_factory=list)  # that this reply must fill
    background: dict[str, str] = Field(default_factory=dict)  # the question's `context`
    needs_sources: bool = True  # false where the question's own row is the evidence
    max_tokens: int | None = None  # room for this one reply, in place of the provider's
    # If set, the reply is streamed, and this is given the provider's name and each piece of text.
    on_chunk: SkipJsonSchema[Callable[[str, str], None] | None] = Field(default=None, exclude=True)


def sent_bytes(request: CompletionRequest) -> bytes:
    """The most that any model is sent, which decides the cache key and the bounds on the call's size and cost.

    That includes the enum of ids, which only a provider with `id_enum` gets.
    """
    tools = [request.tools, request.must_answer] if request.tools else []
    return to_json([request.messages, with_id_enum(request.response_schema, request.context_ids), *tools])


class AgentResponse(BaseModel):
    """A provider's reply. `refused` marks one that cannot be used: an error, a refusal or no text."""

    subtask_id: str
    role: str
    provider: str
    content: str
    claims: list[Claim] = Field(default_factory=list)
    confidence: float = 0.0
    sources: list[str] = Field(default_factory=list)
    latency_s: float = 0.0
    tokens: int = 0  # visible completion tokens
    refused: bool = False
    meta: dict[str, Any] = Field(default_factory=dict)
    form: Literal["json", "plain", "cut"] = "json"  # how the reply was written; "cut" hit the token limit
    input_tokens: int | None = None  # as billed; None when the provider reported no usage
    output_tokens: int | None = None
    reasoning_tokens: int = Field(default=0, exclude_if=not_)  # billed output that is not visible
    found: bool | None = Field(default=None, exclude_if=partial(is_, None))  # as the reply says, if it does
    look_for: list[str] = Field(default_factory=list, exclude_if=not_)  # words to search for, if it found nothing
    fields: dict[str, Any] = Field(default_factory=dict, exclude_if=not_)  # by name, as the model wrote them
    tool_calls: list[ToolCall] = Field(default_factory=list, exclude_if=not_)
    transcript: Transcript | None = Field(default=None, exclude_if=not_)  # until its round ends


def marks(reply: AgentResponse) -> Marks:
    return Marks(reply.meta)


def changed(reply: AgentResponse, **fields: Any) -> AgentResponse:
    """A copy with these fields, whose marks are its own."""
    return reply.model_copy(update={"meta": dict(reply.meta), **fields})


class CallRecord(BaseModel):
    """One entry of a question's call log: a call that was paid for or served from the cache."""

    round: int
    step: str
    turn: int = 0
    attempt: int = 0
    provider: str
    model: str = ""
    outcome: Literal["used", "discarded", "lost", "cached"] = "used"  # "lost": timed out, or its worker died
    input_tokens: int = 0
    output_tokens: int = 0
    latency_s: float = 0.0
    cost_usd: float | None = None  # None is unpriced, never free
    energy_joules: float | None = None  # estimates, from what the provider declares
    power_watts: float | None = None


class ThrottleEvent(BaseModel):
    """A provider failed (`error: <type>`) or its replies degraded."""

    provider: str
    reasons: list[str]
    latency_s: float = 0.0
    tokens: int = 0
    density: float = 0.0
