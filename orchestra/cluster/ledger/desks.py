"""Where deferred calls wait. A desk has one batch's calls for one provider; a parcel is those in one batch of theirs.

gate --> unsent --pack--> parcel --intend--> perhaps created --created--> at the provider --settle--> question shelved
           ^-----------------unpack-------------------(refused, never created, expired)
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from orchestra.cluster.ledger.faults import reading
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.view import Fields
from orchestra.schemas.calls import CompletionRequest

CHUNK = 100  # calls in memory, or in one script, at a time


def pack_request(request: CompletionRequest) -> bytes:
    return zlib.compress(request.model_dump_json(exclude_defaults=True).encode(), level=2)


@dataclass
class DeferredCall:
    id: str
    hold: dict[str, Any]  # as gate.lua made it
    packed: bytes
    place: dict[str, str]  # the arguments by which settle.lua finds it

    @cached_property
    def request(self) -> CompletionRequest:
        with reading("deferred calls"):
            request = CompletionRequest.model_validate_json(zlib.decompress(self.packed))
        request.max_tokens = self.hold["room"]
        return request

    @property
    def tried(self) -> str:
        """The forms of its request that the provider has refused."""
        return str(self.hold.get("tried", ""))


class Parcel(NamedTuple):
    token: str
    calls: int = 0  # zero until the provider may have been asked to create it
    tokens: int = 0  # of its prompts, roughly
    sent_at: float = 0
    id: str | None = None  # the provider's


class DeskView(Fields):
    def __init__(self, stored: dict[str, Any]) -> None:
        super().__init__(stored)
        self.state: str = stored["state"]  # its batch's, or "overdue" or "deleted"
        parcels = (Parcel(token, **dict(json.loads(text))) for token, text in dict(stored["parcels"]).items())
        self.parcels = sorted(parcels, key=lambda parcel: parcel.sent_at)

    @property
    def is_recalled(self) -> bool:
        """Whether its calls are no longer wanted from the provider."""
        return self.state not in ("running", "paused")

    @property
    def tokens_out(self) -> int:
        return sum(parcel.tokens for parcel in self.parcels)


class DeskLost(Exception):
    """Another worker has the desk now, or its batch has changed under this one."""


def claim_desks(store: Store, holder: str, providers: Sequence[str], lease_ms: int) -> list[Desk]:
    held = store.run("desk", action="claim", holder=holder, providers=providers, lease_ms=lease_ms)
    return [Desk(store, batch, provider, holder) for batch, provider in (name.decode().split(":") for name in held)]


@dataclass(frozen=True)
class Desk:
    """The actions are described in desk.lua."""

    store: Store
    batch: str
    provider: str  # its key
    holder: str = ""

    @property
    def name(self) -> str:
        return f"{self.batch}:{self.provider}"

    def look(self) -> DeskView:
        return DeskView(json.loads(self._act("look")))

    def note(self, **fields: object) -> None:
        self._act("note", fields={name: str(value) for name, value in fields.items()})

    def unsent(self) -> list[DeferredCall]:
        """The first few."""
        return self._read(self.store.redis.zrange(key("desk", self.name, "unsent"), 0, CHUNK - 1))

    def withdraw_unsent(self) -> int:
        """End a few calls unasked, so that their questions go on."""
        places = [call.place | {"result": "withdrawn"} for call in self.unsent()]
        return len(self.store.run_each("settle", [((), place) for place in places])) if places else 0

    def pack(self, token: str, calls: Sequence[DeferredCall]) -> None:
        if calls:
            self._act("pack", parcel=token, calls=[call.id for call in calls])

    def intend(self, parcel: Parcel) -> None:
        self._act("intend", parcel=parcel.token, record={"calls": parcel.calls, "tokens": parcel.tokens})

    def created(self, parcel: Parcel, batch_id: str) -> None:
        self._act("created", parcel=parcel.token, id=batch_id)

    def is_settled(self, parcel: Parcel) -> bool:
        return not self.store.redis.exists(self._members(parcel))

    def among(self, parcel: Parcel, ids: Sequence[str]) -> dict[str, DeferredCall]:
        """Those of the calls that are in the parcel still."""
        reads = self.store.redis.pipeline(transaction=False)
        for call in ids:
            reads.sismember(self._members(parcel), call)
        kept = [call.encode() for call, is_kept in zip(ids, reads.execute(), strict=True) if is_kept]
        return {call.id: call for call in self._read(kept, parcel=parcel.token)}

    def remaining(self, parcel: Parcel) -> Iterator[list[DeferredCall]]:
        """A few at a time. Each must be settled or unpacked before the next few are asked for."""
        while calls := self._read(self.store.redis.srandmember(self._members(parcel), CHUNK), parcel=parcel.token):
            yield calls

    def unpack(self, parcel: Parcel, calls: Sequence[tuple[str, str]]) -> None:
        """Each call is an id, and what it has `tried`."""
        if calls:
            self._act("unpack", parcel=parcel.token, calls=calls)

    def unpack_all(self, parcel: Parcel) -> None:
        for calls in self.remaining(parcel):
            self.unpack(parcel, [(call.id, call.tried) for call in calls])

    def close(self, parcel: Parcel) -> None:
        self._act("close", parcel=parcel.token)

    def _members(self, parcel: Parcel) -> str:
        return key("desk", self.name, "parcel", parcel.token)

    def _read(self, ids: Sequence[bytes], **where: str) -> list[DeferredCall]:
        if not ids:
            return []
        reads = self.store.redis.pipeline()
        reads.hmget(key("desk", self.name, "calls"), ids).hmget(key("desk", self.name, "requests"), ids)
        found = []
        for call, stored, packed in zip(map(bytes.decode, ids), *reads.execute(), strict=True):
            if stored:
                hold = json.loads(stored)
                place = {"ref": hold["ref"], "step": hold["step"], "call": call, "desk": self.name, **where}
                found.append(DeferredCall(call, hold, packed, place))
        return found

    def _act(self, action: str, **args: Any) -> Any:
        if (reply := self.store.run("desk", action=action, desk=self.name, holder=self.holder, **args)) is None:
            raise DeskLost
        return reply
