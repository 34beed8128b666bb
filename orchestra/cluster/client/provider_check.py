"""One small call to a provider, and what it shows of the provider's entry."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, cast

from orchestra.cluster.calling.gate import most_tokens
from orchestra.cluster.ledger.spec import NANO, ProviderSpec
from orchestra.context.prompt import build_messages, response_schema
from orchestra.errors import InputError
from orchestra.providers.chat import ChatProvider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from orchestra.providers.room import room_for
from orchestra.providers.tariff import Usage
from orchestra.schemas.calls import AgentResponse, CompletionRequest, marks, sent_bytes
from orchestra.schemas.plans import SubTask

TIMEOUT_S = 120  # where the entry sets none
MOST_CALLS = 2  # some models take a schema and tools only in separate calls
_TOOL = {
    "type": "function",
    "function": {
        "name": "opening_hours",
        "description": "When a depot is open.",
        "parameters": {"type": "object", "properties": {"depot": {"type": "string"}}, "required": ["depot"]},
    },
}
_TOPIC_OF_ERROR = {"bad_key": "key", "no_token": "key", "no_credit": "key", "unknown_model": "model"}
_LIMITS = ("rpm", "tpm", "input_tpm", "output_tpm")


@dataclass(frozen=True)
class Finding:
    topic: str
    level: Literal["ok", "warning", "failed"]
    text: str
    remedy: str = ""


@dataclass
class ProviderCheck:
    """`most_usd` is known beforehand. `run` makes the call, and fills in `findings`."""

    config: ProviderConfig
    findings: list[Finding] = field(default_factory=list)
    paid: list[AgentResponse] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._spec = ProviderSpec.of(self.config)
        self._request = CompletionRequest(
            subtask=SubTask(id="check", question="How many crates does the Arden depot store?", role="check"),
            context=["The Arden depot stores 300 crates."],
            context_ids=["arden"],
            response_schema=response_schema(),
            tools=[_TOOL],
            max_tokens=room_for(self._spec),
        )
        self._request.messages = build_messages(self._request)

    @property
    def most_usd(self) -> float | None:
        most = self._spec.most_cost(most_tokens(self._request, sent_bytes(self._request)), room_for(self._spec))
        return MOST_CALLS * most / NANO if self._spec.is_priced else None

    @property
    def spent_usd(self) -> float | None:
        """As far as the replies state their usage."""
        return sum(self._spec.cost(*Usage.of(reply)) for reply in self.paid) / NANO if self._spec.is_priced else None

    def run(self) -> ProviderCheck:
        if self.config.is_mock:
            self.findings = [Finding("model", "ok", "the offline mock, which quotes records and calls no model")]
            return self
        try:
            self.findings = list(self._try_calls())
        except InputError as error:
            self.findings = [
                Finding("setup", "failed", str(error).removeprefix(f"provider {self.config.name!r}").lstrip(": "))
            ]
        except ProviderError as error:
            self.findings = [Finding(_TOPIC_OF_ERROR.get(error.kind, "call"), "failed", str(error), error.advice)]
        self.findings.append(self._price())
        return self

    def _call(self, request: CompletionRequest) -> tuple[AgentResponse, ProviderError | None]:
        """The reply, and why its schema had to be left out. A new client has learned nothing from another call."""
        config = self.config.model_copy(update={"timeout_s": self.config.timeout_s or TIMEOUT_S})
        provider = cast(ChatProvider, build_provider(config))
        try:
            self.paid.append(provider.complete(request))
        except ProviderError as error:
            self.paid += filter(None, [error.control])
            raise
        return self.paid[-1], provider.schemas.rejection

    def _try_calls(self) -> Iterator[Finding]:
        tools, reply, rejection = Finding("tools", "ok", "accepted"), None, None
        try:
            reply, rejection = self._call(self._request)
        except ProviderError as error:
            if error.kind != "bad_request":
                raise
            tools = Finding("tools", "warning", error.detail, "This matters only to roles that have tools")
        if reply is None or rejection:
            reply, rejection = self._call(self._request.model_copy(update={"tools": []}))
        yield Finding("key", "ok", "accepted")
        yield self._model(reply)
        yield _schema(reply, rejection)
        yield tools
        yield self._reasoning(reply)
        yield self._limits(marks(reply).limits)

    def _model(self, reply: AgentResponse) -> Finding:
        if marks(reply).cut_prompt:
            return Finding("model", "failed", marks(reply).cut_prompt)
        if reply.refused and not (reply.tool_calls or marks(reply).starved_at):
            return Finding(
                "model",
                "failed",
                f"it gave no answer ({reply.content[:160] or 'no text'})",
                "Check that it is a chat model",
            )
        if reply.input_tokens is None or reply.output_tokens is None:
            return Finding(
                "model",
                "warning",
                "it states no usage",
                "Each call is booked at its worst cost: allow for that in a cap",
            )
        tokens = f"{reply.input_tokens:,} tokens in, {reply.output_tokens:,} out"
        return Finding("model", "ok", f"answered in {reply.latency_s:.1f} s ({tokens})")

    def _reasoning(self, reply: AgentResponse) -> Finding:
        if (room := marks(reply).starved_at) and self.config.max_tokens:
            return Finding(
                "reasoning", "failed", f"it thought through all {room:,} tokens", "Remove max_tokens, or raise it"
            )
        if room:
            return Finding("reasoning", "ok", f"it thinks for over {room:,} tokens, so a batch will give it more room")
        return Finding(
            "reasoning", "ok", f"{reply.reasoning_tokens:,} tokens" if reply.reasoning_tokens else "none in this call"
        )

    def _limits(self, stated: dict[str, int]) -> Finding:
        declared = {name: value for name in (*_LIMITS, "max_concurrency") if (value := getattr(self.config, name))}
        text = "; ".join(
            f"{source} {', '.join(f'{name} {value:,.0f}' for name, value in limits.items()) or 'none'}"
            for source, limits in (("the file sets", declared), ("the provider states", stated))
        )
        if above := [name for name in _LIMITS if name in stated and declared.get(name, 0) > stated[name]]:
            return Finding("limits", "warning", text, f"Lower {' and '.join(above)}, or leave it to the provider")
        return Finding("limits", "ok", text if declared or stated else f"{text}; a rate is learned from 429s")

    def _price(self) -> Finding:
        remedy = "Set input_usd_per_mtok and output_usd_per_mtok"
        if not self._spec.is_priced:
            return Finding("price", "warning", "unknown, so --max-cost is refused", f"{remedy}, or base_model")
        rates = self._spec.tariff[0]
        source = "LiteLLM's list" if self.config.input_usd_per_mtok is None else "the file"
        text = f"${rates.input:g} in and ${rates.output:g} out for a million tokens, from {source}"
        if self._spec.price_warning:
            return Finding("price", "failed", f"{text}. That is {self._spec.price_warning}", remedy)
        return Finding("price", "ok", text)


def _schema(reply: AgentResponse, rejection: ProviderError | None) -> Finding:
    remedy = "The prompt still asks for JSON, but a reply in prose has no sources or fields: try a few rows first"
    if rejection:
        return Finding("schema", "warning", f"rejected ({rejection.detail})", remedy)
    if reply.tool_calls or reply.refused or reply.form == "cut":
        return Finding("schema", "ok", "accepted")
    if reply.form != "json":
        return Finding("schema", "warning", "accepted, but the reply was not JSON", remedy)
    return Finding("schema", "ok", "accepted and followed")
