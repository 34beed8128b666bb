"""Before a call, the gate; after it, the settlement. The rules are in lua/gate.lua and lua/settle.lua."""

from __future__ import annotations

import hashlib
import secrets
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from orchestra.cluster.ledger import Lease
from orchestra.cluster.spec import MOCK, Pin
from orchestra.cluster.store import Store
from orchestra.providers.detector import Sample, event_for, sample_of
from orchestra.providers.failures import ProviderError, remedy
from orchestra.schemas import AgentResponse, CompletionRequest, ThrottleEvent, sent_bytes

CACHE_S = 30 * 24 * 3600
DEGRADED_FOR_S = 5
LONGEST_RETRY_AFTER_S = 24 * 3600
TEMPLATE_TOKENS = 64  # that a provider's chat template may add
TOOL_TEMPLATE_TOKENS = 1000  # and its instructions on calling tools
BYTES_PER_TOKEN = 4  # typically
_SAMPLE = struct.Struct("<fIf?")


def cache_digest(pin: Pin, sent: bytes) -> str:
    return hashlib.sha256(pin.model.encode() + b"\0" + sent).hexdigest()[:40]


@dataclass(frozen=True)
class Verdict:
    """One of the answers listed in lua/gate.lua."""

    kind: str
    value: bytes = b""
    wait_ms: int = 0


class Gate:
    """The passage of one turn of one step, over all its attempts."""

    def __init__(self, store: Store, lease: Lease, request: CompletionRequest, cached_under: Sequence[Pin]) -> None:
        self._store = store
        self._lease = lease
        self._turn = request.turn
        self._sent = sent_bytes(request)
        # No tokeniser makes more than one token of a byte.
        self._most_tokens = len(self._sent) + TEMPLATE_TOKENS + TOOL_TEMPLATE_TOKENS * bool(request.tools)
        self._digests = {pin.key: cache_digest(pin, self._sent) for pin in cached_under if pin.model != MOCK}
        self._call = ""

    def ask(self, candidates: Sequence[Pin], longest_wait_s: float, booked: str | None) -> Verdict:
        self._call = secrets.token_hex(6)
        kind, *rest = self._store.run(
            "gate",
            ref=self._lease.ref,
            step=self._lease.step,
            token=self._lease.token,
            turn=self._turn,
            call=self._call,
            longest_wait_ms=round(longest_wait_s * 1000),
            lookups=list(self._digests.items()),
            candidates=[self._describe(pin) for pin in candidates],
            booked=booked,
        )
        return Verdict(kind.decode(), *rest)

    def settle_reply(self, pin: Pin, reply: AgentResponse, history_size: int) -> list[Sample]:
        """Book a reply. Returns the provider's last replies, from all workers."""
        read, written = reply.input_tokens, reply.output_tokens
        # With no usage reported, the hold stands as the cost. OpenAI counts at least max_tokens against its limit.
        usage = {}
        if read is not None and written is not None:
            usage = {"cost": pin.cost(read, written), "tokens_counted": max(read + written, pin.max_tokens)}
        stated = reply.meta.pop("limits", {})
        _, history = self._settle(
            reply,
            result="unusable" if reply.refused else "usable",
            tokens_in=read or 0,
            tokens_out=written or 0,
            sample=_SAMPLE.pack(*sample_of(reply)).hex(),
            history_bytes=history_size * _SAMPLE.size * 2,
            stated_rpm=stated.get("rpm") or None,
            stated_tpm=stated.get("tpm") or None,
            digest=None if reply.refused or reply.form == "cut" else self._digests.get(pin.key),
            event=event_for(reply, ["refusal"]).model_dump_json() if reply.refused else None,
            cache_ms=CACHE_S * 1000,
            **usage,
        )
        return list(map(Sample._make, _SAMPLE.iter_unpack(bytes.fromhex(history.decode()))))

    def settle_error(self, pin: Pin, error: ProviderError, failure: AgentResponse) -> bool:
        """Book a failed call. Returns whether this turn should not be put to the provider again."""
        waiting_result = "rate_limited" if error.kind == "rate_limited" else "outage"
        wait_s = error.retry_after_s
        exhausted, _ = self._settle(
            failure,
            result={"wait": waiting_result, "park": "broken", "fail": "rejected"}[remedy(error.kind)],
            tokens_in=0,
            tokens_out=0,
            reason=str(error),
            retry_after_ms=round(min(wait_s, LONGEST_RETRY_AFTER_S) * 1000) if wait_s else None,
            billed=error.maybe_billed,
            says_down=error.says_down,
            event=ThrottleEvent(provider=pin.name, reasons=[f"error: {error.kind}"]).model_dump_json(),
        )
        return bool(exhausted)

    def cool_degraded(self, pin: Pin, event: ThrottleEvent) -> None:
        self._store.run(
            "degrade",
            provider=pin.key,
            reason=f"degraded replies: {', '.join(event.reasons)}",
            wait_ms=DEGRADED_FOR_S * 1000,
            ref=self._lease.ref,
            event=event.model_dump_json(),
        )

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

    def _describe(self, pin: Pin) -> dict[str, Any]:
        described = {
            "provider": pin.key,
            "cost": pin.cost(self._most_tokens, pin.max_tokens),
            "tokens": len(self._sent) // BYTES_PER_TOKEN + pin.max_tokens,
            "rpm": pin.rpm,
            "tpm": pin.tpm,
            "concurrency": pin.max_concurrency,
            "digest": self._digests.get(pin.key),
        }
        return {name: value for name, value in described.items() if value is not None}
