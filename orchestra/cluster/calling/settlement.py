"""After a call, live or deferred, its settlement. The rules are in settle.lua."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.cluster.ledger.store import Store
from orchestra.providers.detector import SampleValues, event_for, sample_of
from orchestra.providers.failures import ProviderError, remedy
from orchestra.providers.room import (
    can_grow,
    room_taught,
)
from orchestra.providers.tariff import Usage
from orchestra.schemas.calls import AgentResponse, ThrottleEvent, json_bytes, marks

CACHE_S = 30 * 24 * 3600
LONGEST_RETRY_AFTER_S = 24 * 3600
_SAMPLE = struct.Struct("<fIf?")


class Settled(NamedTuple):
    """What the ledger made of a call."""

    is_final: bool  # this turn is not to be put to the provider again
    history: list[SampleValues]  # the provider's last replies, from all workers, if this one joined them
    log: list[bytes]  # the question's fields that hold its call log and events; empty if the call was not booked


@dataclass
class Settlement:
    """Books one call that the gate let through."""

    store: Store
    place: dict[str, str]  # the arguments by which the script finds its hold
    provider: ProviderSpec
    room: int
    most_room: int
    digest: str | None  # under which its reply is cached

    def reply(self, reply: AgentResponse, history_size: int = 0, *, is_last: bool = True) -> Settled:
        """Book a reply. `is_last` says that no other provider is left to try."""
        read, written, marked = reply.input_tokens, reply.output_tokens, marks(reply)
        usage = {}  # with none reported, the hold stands as the cost
        if read is not None and written is not None:
            counted = self.provider.vendor.counted(read, written, self.room, marked.cache_read)
            usage = {"cost": self.provider.cost(*Usage.of(reply)), "counted": counted}
        stated, marked.limits = marked.limits, {}
        result = "unusable" if reply.refused else "usable"
        if can_grow(reply, self.room, self.most_room):
            result = "starved"
        is_whole = not (reply.refused or reply.form == "cut" or marked.cut_prompt)
        exhausted, history, log = self._settle(
            reply,
            result=result,
            room_taught=room_taught(reply),
            fits=not marked.starved_at,
            empty=_why_empty(self.provider, reply) if is_last and result == "unusable" and marked.empty else None,
            tokens_in=read or 0,
            tokens_out=written or 0,
            sample=_SAMPLE.pack(*sample_of(reply)).hex(),
            history_bytes=history_size * _SAMPLE.size * 2,
            stated=stated,
            digest=self.digest if is_whole else None,
            event=event_for(reply, ["refusal"]).model_dump_json() if result == "unusable" else None,
            cache_ms=CACHE_S * 1000,
            **usage,
        )
        samples = list(_SAMPLE.iter_unpack(bytes.fromhex(history.decode())))
        return Settled(result == "usable" or bool(exhausted), samples, log)

    def error(self, error: ProviderError, failure: AgentResponse) -> bool:
        """Book a failed call. Returns whether this turn should not be put to the provider again."""
        waiting_result = "rate_limited" if error.kind == "rate_limited" else "outage"
        wait_s, control = error.retry_after_s, error.control
        read, written = (control.input_tokens, control.output_tokens) if control else (None, None)
        exhausted, *_ = self._settle(
            failure,
            result={"wait": waiting_result, "park": "broken", "fail": "rejected"}[remedy(error.kind)],
            tokens_in=read or 0,
            tokens_out=written or 0,
            cost=self.provider.cost(read, written or 0) if read else None,
            reason=str(error),
            advice=error.advice,
            retry_after_ms=round(min(wait_s, LONGEST_RETRY_AFTER_S) * 1000) if wait_s else None,
            billed=error.maybe_billed or control is not None,
            says_down=error.says_down,
            event=ThrottleEvent(provider=self.provider.name, reasons=[f"error: {error.kind}"]).model_dump_json(),
        )
        return bool(exhausted)

    def _settle(self, reply: AgentResponse, **args: Any) -> tuple[int, bytes, list[bytes]]:
        settled = self.store.run(
            "settle",
            json_bytes(reply),
            **self.place,
            latency_ms=round(reply.latency_s * 1000),
            **args,
        )
        return tuple(settled) if settled else (0, b"", [])


def _why_empty(provider: ProviderSpec, reply: AgentResponse) -> str:
    who, room = f"{provider.name} ({provider.model})", marks(reply).starved_at
    if not room:
        return f"{who} writes no text. Check its model and api_base"
    if provider.max_tokens:
        return f"{who} spends all of its max_tokens ({room}) on thinking. Remove max_tokens from its entry, or raise it"
    return f"{who} spends all of {room} tokens on thinking. Change the model, or set a higher max_tokens"
