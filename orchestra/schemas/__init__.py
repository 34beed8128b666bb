"""The values that pass between planning, providers, synthesis and result files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import to_json

from orchestra.schemas.declarations import Declared
from orchestra.schemas.fields import FieldSpec, FieldValue

RowStatus = Literal["answered", "not_found", "partial", "failed", "over_budget", "cancelled"]
Message = dict[str, Any]  # one chat message, in OpenAI's shape
Purpose = Literal["plan", "answer", "write"]  # what a step's prompt asks for


def _is_empty(value: object) -> bool:
    return not value


class Question(BaseModel):
    """One row of a question file, with all that a model is told of it."""

    id: str
    question: str
    expected: str | None = None
    input: dict[str, Any] = Field(default_factory=dict)  # the other columns, `expected` among them
    fields: Declared = Field(default_factory=list, exclude_if=_is_empty)
    context: dict[str, str] = Field(default_factory=dict, exclude_if=_is_empty)  # by heading; searched for too
    instruction: str = Field(default="", exclude_if=_is_empty)


def lone_question(question: str | Question) -> Question:
    """A question that is part of no file."""
    return Question(id="1", question=question) if isinstance(question, str) else question


def is_plain(question: Question) -> bool:
    """Its text is all that a model is told."""
    return not (question.fields or question.context or question.instruction)


def as_asked(question: Question) -> Question | None:
    """What a run keeps of its question, beyond the text, to build its prompts again."""
    return None if is_plain(question) else question.model_copy(update={"input": {}, "expected": None})


class SubTask(BaseModel):
    """One part of a question, with its role, prerequisites and share of the budget."""

    id: str
    question: str
    role: str = ""
    depends_on: list[str] = Field(default_factory=list)
    domains: list[str] = Field(default_factory=list)
    branch_id: str | None = None
    entity_ids: list[str] = Field(default_factory=list)
    query_text: str = ""  # what retrieval searches for; `question` may add a focus label
    expected_gain: float = 0.0
    cost: float = 0.0
    budget: float = 0.0
    skipped: bool = False
    evidence_ids: list[str] = Field(default_factory=list)  # records found while planning, best first


class Plan(BaseModel):
    """What a question is about, and the sub-tasks that answer it."""

    query: str
    intent: str = "factual"
    complexity: float = 0.0
    domains: list[str] = Field(default_factory=list)
    entities: list[str] = Field(default_factory=list)
    subtasks: list[SubTask] = Field(default_factory=list)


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


class Transcript(BaseModel):
    """What one step started from, and its turns. With the scenario, it gives each of the step's prompts."""

    round: int = 0
    step: str
    stage: Purpose = "answer"
    role: str
    part: str = ""  # the sub-task's question, unless it is the whole one
    record_ids: list[str] = Field(default_factory=list)
    findings: list[str] = Field(default_factory=list)
    facts: list[str] = Field(default_factory=list)
    instruction: str = ""
    fills_fields: bool = Field(default=False, exclude_if=_is_empty)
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
    """All that a model is sent, which decides the cache key and the bounds on the call's size and cost."""
    tools = [request.tools, request.must_answer] if request.tools else []
    return to_json([request.messages, request.response_schema, *tools])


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
    reasoning_tokens: int = Field(default=0, exclude_if=_is_empty)  # billed output that is not visible
    found: bool | None = Field(default=None, exclude_if=lambda found: found is None)  # as the reply says, if it does
    fields: dict[str, Any] = Field(default_factory=dict, exclude_if=_is_empty)  # by name, as the model wrote them
    tool_calls: list[ToolCall] = Field(default_factory=list, exclude_if=_is_empty)
    transcript: Transcript | None = Field(default=None, exclude_if=_is_empty)  # until its round ends


class CallRecord(BaseModel):
    """One entry of a question's journal: a call that was paid for or served from the cache."""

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


class SynthesisResult(BaseModel):
    """The fused answer, its scores, and the reasons for a person to look at it."""

    answer: str
    claims: list[Claim] = Field(default_factory=list)
    objective_scores: dict[str, float] = Field(default_factory=dict)
    weighted_score: float = 0.0
    constraints_met: bool = True
    violated: list[str] = Field(default_factory=list)
    uncertainty: float = 0.0
    refinements: int = 0
    status: RowStatus = "answered"
    review: list[str] = Field(default_factory=list)
    fields: dict[str, FieldValue] = Field(default_factory=dict, exclude_if=_is_empty)


class RunResult(BaseModel):
    """Everything that answering one question produced."""

    format_version: Literal[1] = 1
    question: str
    plan: Plan
    responses: list[AgentResponse] = Field(default_factory=list)
    synthesis: SynthesisResult
    allocations: dict[str, float] = Field(default_factory=dict)
    throttle_events: list[ThrottleEvent] = Field(default_factory=list)
    trace: list[str] = Field(default_factory=list)
    calls: list[CallRecord] = Field(default_factory=list)
    transcripts: list[Transcript] = Field(default_factory=list)  # by round, in plan order
    elapsed_s: float = 0.0
    asked: Question | None = Field(default=None, exclude_if=_is_empty)  # if it had fields, context or an instruction

    @property
    def fields(self) -> dict[str, FieldValue]:
        """The value of each field, or None."""
        return self.synthesis.fields

    def to_json(self, indent: int | None = 2) -> str:
        """The whole result as JSON text."""
        return self.model_dump_json(indent=indent)

    @classmethod
    def from_json(cls, text: str) -> RunResult:
        """The result that `to_json` wrote."""
        return cls.model_validate_json(text)

    def explain(self) -> str:
        """The run for a person to read: plan, replies, throttle events, scores, answer, sources and review."""
        plan, result = self.plan, self.synthesis
        lines = [
            f"Question: {self.question}",
            f"Intent: {plan.intent}  complexity={plan.complexity:.2f}  domains={plan.domains}  "
            f"entities={plan.entities}",
        ]
        for task in plan.subtasks:
            notes = (f" after {task.depends_on}" if task.depends_on else "") + " SKIPPED (budget)" * task.skipped
            lines.append(
                f"  [{task.id}] role={task.role} gain={task.expected_gain:.2f} cost={task.cost:.2f} "
                f"budget={task.budget:.2f}{notes}  {task.question}"
            )
        lines += [
            f"  <- {reply.subtask_id} via {reply.provider or 'no call'} ({reply.latency_s:.2f}s, {reply.tokens} tok, "
            f"conf {reply.confidence:.2f}){' REFUSED' * reply.refused}{' CUT' * (reply.form == 'cut')}"
            for reply in self.responses
        ]
        lines += [
            f"  -> {transcript.step} called {call.name}({call.arguments}): {result.content[:200]}"
            for transcript in self.transcripts
            for turn in transcript.turns
            for call, result in zip(turn.tool_calls, turn.tool_results, strict=False)
        ]
        lines += [f"  !! throttling on {event.provider}: {', '.join(event.reasons)}" for event in self.throttle_events]
        scores = ", ".join(f"{name}={score:.2f}" for name, score in result.objective_scores.items())
        lines += [
            f"Scores: {scores}  J={result.weighted_score:.3f}  constraints_met={result.constraints_met} "
            f"uncertainty={result.uncertainty:.2f} refinements={result.refinements}",
            f"Status: {result.status}",
            "Answer:",
            result.answer,
            *(f"{name}: {to_json(value).decode()}" for name, value in result.fields.items()),
        ]
        if result.claims:
            lines.append("Claims:")
        for claim in result.claims:
            mark = "" if claim.supported else " UNSUPPORTED"
            lines.append(f"- ({claim.confidence:.2f}) {claim.text} [{', '.join(claim.sources)}]{mark}")
            lines += [
                f'    {", ".join(filter(None, [q.source, q.location, q.date]))}: "{q.text}"' for q in claim.quotes
            ]
        lines += [f"Review: {reason}" for reason in result.review]
        return "\n".join(lines)


class Row(BaseModel):
    """One row of a result file."""

    format_version: Literal[1] = 1
    id: str
    question: str
    input: dict[str, Any] = Field(default_factory=dict)
    status: RowStatus
    answer: str = ""
    fields: dict[str, FieldValue] = Field(default_factory=dict)
    sources: list[str] = Field(default_factory=list)
    review: list[str] = Field(default_factory=list)
    correct: bool | None = None
    cost_usd: float | None = 0.0  # None is unpriced, never free
    calls: int = 0
    run: RunResult
