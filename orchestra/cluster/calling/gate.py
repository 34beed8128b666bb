"""Before a call, the gate; after it, the settlement. The rules are in gate.lua and settle.lua."""

from __future__ import annotations

import hashlib
import secrets
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from orchestra.cluster.ledger.spec import MOCK, ProviderSpec
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.transitions import Lease
from orchestra.providers.detector import Sample, event_for, sample_of
from orchestra.providers.failures import ProviderError, remedy
from orchestra.providers.room import (
    GROWTH,
    PLAIN_ROOM,
    THINKING_ROOM,
    USUAL_REPLY,
    can_grow,
    most_room,
    room_for,
    room_taught,
)
from orchestra.providers.tariff import Usage
from orchestra.providers.vendors import TOKEN_LIMITS
from orchestra.schemas.calls import AgentResponse, CompletionRequest, ThrottleEvent, marks, sent_bytes

CACHE_S = 30 * 24 * 3600
LONGEST_RETRY_AFTER_S = 24 * 3600
TEMPLATE_TOKENS = 64  # that a provider's chat template may add
TOOL_TEMPLATE_TOKENS = 1000  # and its instructions on calling tools
BYTES_PER_TOKEN = 4  # typically
_SAMPLE = struct.Struct("<fIf?")


def most_tokens(request: CompletionRequest, sent: bytes) -> int:
    """Of its prompt. No tokeniser makes more than one token of a byte."""
    return len(sent) + TEMPLATE_TOKENS + TOOL_TEMPLATE_TOKENS * bool(request.tools)


def cache_digest(provider: ProviderSpec, sent: bytes) -> str:
    return hashlib.sha256(provider.answerer.encode() + b"\0" + sent).hexdigest()[:40]


@dataclass(frozen=True)
class Verdict:
    """One of the answers listed in gate.lua."""

    kind: Literal["go", "cached", "booked", "busy", "closed", "over_cap", "stale"]
    value: bytes = b""
    amount: int = 0  # tokens of room to go with, or milliseconds until a booked start time

    @classmethod
    def parse(cls, reply: list[Any]) -> Verdict:
        return cls(reply[0].decode(), *reply[1:])


@dataclass(frozen=True)
class Settled:
    """What the ledger made of a call."""

    is_final: bool  # this turn is not to be put to the provider again
    history: list[Sample]  # the provider's last replies, from all workers, if this one joined them


class Gate:
    """Asks the gate, and settles the call, for each attempt of one turn."""

    def __init__(
        self, store: Store, lease: Lease, request: CompletionRequest, cached_under: Sequence[ProviderSpec]
    ) -> None:
        self._store = store
        self._lease = lease
        self._turn = request.turn
        self._sent = sent_bytes(request)
        self._most_tokens = most_tokens(request, self._sent)
        self._digests = {each.key: cache_digest(each, self._sent) for each in cached_under if each.model != MOCK}
        self._call = ""
        self._room = 0

    def ask(self, candidates: Sequence[ProviderSpec], longest_wait_s: float, booked: str | None) -> Verdict:
        self._call = secrets.token_hex(6)
        reply = self._store.run(
            "gate",
            **self._lease.proof,
            turn=self._turn,
            call=self._call,
            longest_wait_ms=round(longest_wait_s * 1000),
            lookups=list(self._digests.items()),
            candidates=[self._describe(provider) for provider in candidates],
            booked=booked,
            rooms={"plain": PLAIN_ROOM, "thinking": THINKING_ROOM, "growth": GROWTH, "usual": USUAL_REPLY},
        )
        verdict = Verdict.parse(reply)
        if verdict.kind == "go":
            self._room = verdict.amount
        return verdict

    def settle_reply(
        self, provider: ProviderSpec, reply: AgentResponse, history_size: int, *, is_last: bool = True
    ) -> Settled:
        """Book a reply. `is_last` says that no other provider is left to try."""
        read, written = reply.input_tokens, reply.output_tokens
        usage = {}  # with none reported, the hold stands as the cost
        if read is not None and written is not None:
            counted = provider.vendor.counted(read, written, self._room, marks(reply).cache_read)
            usage = {"cost": provider.cost(*Usage.of(reply)), "counted": counted}
        stated, marks(reply).limits = marks(reply).limits, {}
        result = "unusable" if reply.refused else "usable"
        if can_grow(reply, self._room, most_room(provider, len(self._sent))):
            result = "starved"
        is_whole = not (reply.refused or reply.form == "cut" or marks(reply).cut_prompt)
        exhausted, history = self._settle(
            reply,
            result=result,
            room_taught=room_taught(reply),
            fits=not marks(reply).starved_at,
            empty=_why_empty(provider, reply) if is_last and result == "unusable" and marks(reply).empty else None,
            tokens_in=read or 0,
            tokens_out=written or 0,
            sample=_SAMPLE.pack(*sample_of(reply)).hex(),
            history_bytes=history_size * _SAMPLE.size * 2,
            stated=stated,
            digest=self._digests.get(provider.key) if is_whole else None,
            event=event_for(reply, ["refusal"]).model_dump_json() if result == "unusable" else None,
            cache_ms=CACHE_S * 1000,
            **usage,
        )
        samples = list(map(Sample._make, _SAMPLE.iter_unpack(bytes.fromhex(history.decode()))))
        return Settled(result == "usable" or bool(exhausted), samples)

    def settle_error(self, provider: ProviderSpec, error: ProviderError, failure: AgentResponse) -> bool:
        """Book a failed call. Returns whether this turn should not be put to the provider again."""
        waiting_result = "rate_limited" if error.kind == "rate_limited" else "outage"
        wait_s, control = error.retry_after_s, error.control
        read, written = (control.input_tokens, control.output_tokens) if control else (None, None)
        exhausted, _ = self._settle(
            failure,
            result={"wait": waiting_result, "park": "broken", "fail": "rejected"}[remedy(error.kind)],
            tokens_in=read or 0,
            tokens_out=written or 0,
            cost=provider.cost(read, written or 0) if read else None,
            reason=str(error),
            advice=error.advice,
            retry_after_ms=round(min(wait_s, LONGEST_RETRY_AFTER_S) * 1000) if wait_s else None,
            billed=error.maybe_billed or control is not None,
            says_down=error.says_down,
            event=ThrottleEvent(provider=provider.name, reasons=[f"error: {error.kind}"]).model_dump_json(),
        )
        return bool(exhausted)

    def _settle(self, reply: AgentResponse, **args: Any) -> tuple[int, bytes]:
        settled = self._store.run(
            "settle",
            reply.model_dump_json(),
            ref=self._lease.ref,
            step=self._lease.step,
            call=self._call,
            latency_ms=round(reply.latency_s * 1000),
            **args,
        )
        return (settled[0], settled[1]) if settled else (0, b"")

    def _describe(self, provider: ProviderSpec) -> dict[str, Any]:
        prompt_cost, room = provider.most_cost(self._most_tokens, 0), room_for(provider, len(self._sent))
        described = {
            "provider": provider.key,
            "prompt_cost": prompt_cost,
            "token_cost": (provider.most_cost(self._most_tokens, 10**6) - prompt_cost) / 10**6,
            "prompt_tokens": len(self._sent) // BYTES_PER_TOKEN,
            "room": room,
            "most_room": None
            if provider.max_tokens or provider.model == MOCK
            else most_room(provider, len(self._sent)),
            "is_listed": provider.max_output_tokens is not None,
            "rpm": provider.rpm,
            **{limit: getattr(provider, limit) for limit in TOKEN_LIMITS},
            "tpm_counts": provider.vendor.tpm_counts,
            "concurrency": provider.max_concurrency,
            "digest": self._digests.get(provider.key),
        }
        return {name: value for name, value in described.items() if value is not None}


def _why_empty(provider: ProviderSpec, reply: AgentResponse) -> str:
    who, room = f"{provider.name} ({provider.model})", marks(reply).starved_at
    if not room:
        return f"{who} writes no text. Check its model and api_base"
    if provider.max_tokens:
        return f"{who} spends all of its max_tokens ({room}) on thinking. Remove max_tokens from its entry, or raise it"
    return f"{who} spends all of {room} tokens on thinking. Change the model, or set a higher max_tokens"
