"""Before a call, the gate. The rules are in gate.lua."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any, Literal, NamedTuple

from orchestra.cluster.calling.settlement import Settlement
from orchestra.cluster.ledger.desks import pack_request
from orchestra.cluster.ledger.spec import MOCK, ProviderSpec
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.transitions import Lease
from orchestra.providers.room import (
    GROWTH,
    PLAIN_ROOM,
    THINKING_ROOM,
    USUAL_REPLY,
    most_room,
    room_for,
)
from orchestra.providers.vendors import TOKEN_LIMITS
from orchestra.schemas.calls import CompletionRequest, sent_bytes

TEMPLATE_TOKENS = 64  # that a provider's chat template may add
TOOL_TEMPLATE_TOKENS = 1000  # and its instructions on calling tools
BYTES_PER_TOKEN = 4  # typically
_ROOMS = {"plain": PLAIN_ROOM, "thinking": THINKING_ROOM, "growth": GROWTH, "usual": USUAL_REPLY}
_call_numbers = count()


def most_tokens(request: CompletionRequest, sent: bytes) -> int:
    """Of its prompt. No tokeniser makes more than one token of a byte."""
    return len(sent) + TEMPLATE_TOKENS + TOOL_TEMPLATE_TOKENS * bool(request.tools)


def cache_digest(provider: ProviderSpec, sent: bytes) -> str:
    return hashlib.sha256(provider.answerer.encode() + b"\0" + sent).hexdigest()[:40]


@lru_cache(maxsize=256)
def _declared(provider: ProviderSpec) -> dict[str, Any]:
    """What the gate is told of a provider, whatever the call."""
    declared = {
        "provider": provider.key,
        "is_listed": provider.max_output_tokens is not None,
        "rpm": provider.rpm,
        **{limit: getattr(provider, limit) for limit in TOKEN_LIMITS},
        "tpm_counts": provider.vendor.tpm_counts,
        "concurrency": provider.max_concurrency,
    }
    return {name: value for name, value in declared.items() if value is not None}


class Verdict(NamedTuple):
    """One of the answers listed in gate.lua."""

    kind: Literal["go", "cached", "booked", "busy", "closed", "over_cap", "stale", "deferred", "unfunded", "overdue"]
    value: bytes = b""
    amount: int = 0  # tokens of room to go with, or milliseconds until a booked start time

    @classmethod
    def parse(cls, reply: list[Any]) -> Verdict:
        return cls(reply[0].decode(), *reply[1:])


class Gate:
    """Asks the gate for each attempt of one turn."""

    def __init__(
        self, store: Store, lease: Lease, request: CompletionRequest, cached_under: Sequence[ProviderSpec]
    ) -> None:
        self._store = store
        self._lease = lease
        self._request = request
        self._sent = sent_bytes(request)
        self._most_tokens = most_tokens(request, self._sent)
        self._digests = {each.key: cache_digest(each, self._sent) for each in cached_under if each.model != MOCK}
        self._call = ""
        self._room = 0

    def ask(self, candidates: Sequence[ProviderSpec], longest_wait_s: float, booked: str | None) -> Verdict:
        return self._ask([self._describe(each) for each in candidates], longest_wait_s, booked)

    def defer(self, candidates: Sequence[ProviderSpec]) -> Verdict:
        """Leave the call for a provider's batch API, and give up the step."""
        described = [
            self._describe(each.batched) | {"largest_room": most_room(each, len(self._sent))} for each in candidates
        ]
        return self._ask(described, 0, None, pack_request(self._request))

    def settlement(self, provider: ProviderSpec) -> Settlement:
        """Of the call that was last told to go."""
        place = {"ref": self._lease.ref, "step": self._lease.step, "call": self._call}
        most = most_room(provider, len(self._sent))
        return Settlement(self._store, place, provider, self._room, most, self._digests.get(provider.key))

    def _ask(
        self, candidates: list[dict[str, Any]], longest_wait_s: float, booked: str | None, *request: bytes
    ) -> Verdict:
        self._lease.has_whole_log = False
        self._call = f"{self._lease.token}.{next(_call_numbers)}"
        reply = self._store.run(
            "gate",
            *request,
            **self._lease.proof,
            turn=self._request.turn,
            call=self._call,
            longest_wait_ms=round(longest_wait_s * 1000),
            lookups=list(self._digests.items()),
            candidates=candidates,
            booked=booked,
            rooms=_ROOMS,
        )
        verdict = Verdict.parse(reply)
        if verdict.kind == "go":
            self._room = verdict.amount
        return verdict

    def _describe(self, provider: ProviderSpec) -> dict[str, Any]:
        size, prompt_cost = len(self._sent), provider.most_cost(self._most_tokens, 0)
        described = _declared(provider) | {
            "prompt_cost": prompt_cost,
            "token_cost": (provider.most_cost(self._most_tokens, 10**6) - prompt_cost) / 10**6,
            "prompt_tokens": size // BYTES_PER_TOKEN,
            "room": room_for(provider, size),
        }
        if not provider.max_tokens and provider.model != MOCK:
            described["most_room"] = most_room(provider, size)
        if provider.key in self._digests:
            described["digest"] = self._digests[provider.key]
        return described
