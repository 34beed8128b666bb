"""The cluster at one instant, as admission, status and the dashboard read it. Times are Redis's, in milliseconds."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from pydantic_core import from_json

from orchestra.cluster.ledger.faults import Unreadable, reading
from orchestra.cluster.ledger.spec import ANY_MOCK_QUEUE, MOCK, BatchSpec, ProviderSpec
from orchestra.cluster.ledger.store import Store

T = TypeVar("T")
# Where a provider's health has the next start time that each limit allows.
LIMIT_CLOCKS = {"rpm": "next_request", "tpm": "next_tokens", "input_tpm": "next_input", "output_tpm": "next_output"}
BatchState = Literal["loading", "running", "paused", "cancelling", "finished"]
ProviderState = Literal["healthy", "cooling", "parked"]
_STATES = get_args(BatchState)
_BATCH_NUMBERS = ("total", "done", "priority", "patience_s", "cap", "spent", "held")


class Delay(NamedTuple):
    """Why a member cannot work on a batch now. It travels in the heartbeat, so it leaves no mark on the batch."""

    batch: str
    kind: Literal["indexing", "unreadable"]
    detail: str  # the stage of indexing, or what cannot be read
    done: int = 0  # records
    total: int = 0


@dataclass(frozen=True)
class Member:
    """A live worker or controller."""

    name: str
    kind: Literal["worker", "controller"]
    slots: int = 0
    providers: tuple[ProviderSpec, ...] = ()
    queues: tuple[str, ...] = ()
    draining: bool = False
    loaded: tuple[str, ...] = ()  # the tools, scaffolds and plugins that a worker has
    delays: tuple[Delay, ...] = ()

    def to_json(self) -> str:
        providers = [provider.to_dict() | {"key": provider.key} for provider in self.providers]
        return json.dumps(vars(self) | {"providers": providers, "delays": [each._asdict() for each in self.delays]})

    @staticmethod
    @lru_cache(maxsize=1024)
    def from_json(text: str) -> Member | None:
        """As much as this release can read; None if that is not even its name and kind."""
        with suppress(Unreadable), reading("member"):
            stored = json.loads(text)
            return Member(
                str(stored["name"]),
                stored["kind"],
                int(stored.get("slots", 0)),
                _readable(ProviderSpec.from_dict, stored.get("providers")),
                _readable(str, stored.get("queues")),
                bool(stored.get("draining")),
                _readable(str, stored.get("loaded")),
                _readable(lambda each: Delay(*(each[name] for name in Delay._fields)), stored.get("delays")),
            )
        return None


def _readable(parse: Callable[[Any], T], entries: object) -> tuple[T, ...]:
    found = []
    for entry in entries if isinstance(entries, list) else ():
        with suppress(Unreadable), reading("member"):
            found.append(parse(entry))
    return tuple(found)


class Fields:
    """A Redis hash, whose missing or unreadable numbers are zero."""

    def __init__(self, stored: dict[str, Any] | list[Any]) -> None:
        self.stored = dict(stored)  # Lua writes an empty table as a list or an object, by version

    def number(self, name: str) -> float:
        try:
            value = float(self.stored.get(name) or 0)
        except ValueError:
            return 0.0
        return value if math.isfinite(value) else 0.0

    def count(self, name: str) -> int:
        return int(self.number(name))


class ProviderView(Fields):
    def __init__(self, stored: dict[str, Any]) -> None:
        super().__init__(stored)
        self.state: ProviderState = self.stored.get("state", "healthy")  # outlasts `until`, till a probe succeeds
        self.reason: str = self.stored.get("reason", "")
        self.advice: str = self.stored.get("advice", "")  # what a person can do about the reason

    @property
    def live_calls(self) -> int:
        """Only these have a latency."""
        return self.count("calls") - self.count("deferred_calls")

    @property
    def mean_latency_ms(self) -> float:
        return self.number("latency_ms") / max(self.live_calls, 1)


class Milestone(NamedTuple):
    """A finished row, or the start of its batch."""

    at: float
    rows: int  # asked and finished by then
    next_at: float  # when the next row finished


@dataclass(frozen=True)
class Lane:
    """Shelved questions that wait for any one of the same providers."""

    name: str
    due: int
    size: int


class Deferred(NamedTuple):
    """A batch's calls that wait for one provider's batch API."""

    provider: str  # its key
    unsent: int
    out: int  # at the provider
    batches: int  # the provider's, which hold those
    since: float  # when the oldest of them was sent; zero if there is none
    trouble: str  # why the collector's last request failed, if it did


class BatchView(Fields):
    def __init__(self, batch_id: str, stored: dict[str, Any]) -> None:
        super().__init__(stored)
        self.id = batch_id
        self.state: BatchState = stored["state"]
        self.unreadable: Unreadable | None = None  # if set, `spec` serves only to show the batch or cancel it
        try:
            self.spec = BatchSpec.from_json(stored.get("spec", ""))
            self._check_state()
        except Unreadable as error:
            self.spec, self.unreadable = BatchSpec.salvage(stored.get("spec", "")), error
        self.lanes = [Lane(name, int(due), int(size)) for name, due, size in stored["lanes"]]
        self.milestones = [Milestone(*each) for each in stored.get("milestones", ())]  # newest first
        self.deferred = [Deferred(*each) for each in stored.get("desks", ())]

    @property
    def deadline_at(self) -> float | None:
        """When it stops waiting for batch APIs."""
        return self.number("submitted_at") + 1000 * self.number("deadline_s") if self.number("deadline_s") else None

    def _check_state(self) -> None:
        if self.state not in _STATES or "misshapen" in self.stored:
            raise Unreadable("state", self.stored.get("misshapen", self.state))
        with reading("state"):
            for name in _BATCH_NUMBERS:
                int(float(self.stored.get(name) or 0))

    def providers_of(self, lane: Lane) -> list[ProviderSpec]:
        return [provider for provider in self.spec.providers if not lane.name or provider.key in lane.name.split()]


@dataclass(frozen=True)
class QueueView:
    waiting: int = 0  # steps that have not passed the gate
    load: int = 0  # steps queued or running


@dataclass(frozen=True)
class ClusterView:
    now: float
    members: list[Member]
    batches: dict[str, BatchView]
    providers: dict[str, ProviderView]
    queues: dict[str, QueueView]
    is_full: bool = False  # Redis refuses new work

    @classmethod
    def read(cls, store: Store, batches: Iterable[str] = ()) -> ClusterView:
        """Every unfinished batch, and those named."""
        stored = from_json(store.run("view", batches=list(batches)).decode(errors="replace"))
        return cls(
            now=stored["now"],
            members=sorted(filter(None, map(Member.from_json, stored["members"])), key=lambda member: member.name),
            batches={name: BatchView(name, fields) for name, fields in dict(stored["batches"]).items()},
            providers={name: ProviderView(fields) for name, fields in dict(stored["providers"]).items()},
            queues={name: QueueView(*map(int, sizes)) for name, sizes in dict(stored["queues"]).items()},
            is_full=stored["is_full"],
        )

    @cached_property
    def workers(self) -> list[Member]:
        return [member for member in self.members if member.kind == "worker" and not member.draining]

    @property
    def controllers(self) -> list[Member]:
        return [member for member in self.members if member.kind == "controller"]

    def delays(self, batch: BatchView, members: Iterable[Member]) -> list[Delay]:
        """What keeps each of the members from a batch; nothing if any one of them is free to work on it."""
        found = [next((each for each in member.delays if each.batch == batch.id), None) for member in members]
        return list(filter(None, found)) if all(found) else []

    def defers(self, batch: BatchView) -> bool:
        """Whether the batch's next calls go to batch APIs."""
        return batch.spec.batch_api and self.now < (batch.deadline_at or math.inf)

    def workers_of(self, batch: BatchView) -> list[Member]:
        return [worker for provider in batch.spec.providers for worker in self.serving(self.queue_for(provider))]

    def health(self, provider: ProviderSpec) -> ProviderView:
        return self.providers.get(provider.key) or ProviderView({})

    def queue(self, name: str) -> QueueView:
        return self.queues.get(name, QueueView())

    def serving(self, queue: str) -> list[Member]:
        return [worker for worker in self.workers if queue in worker.queues]

    def queue_for(self, provider: ProviderSpec) -> str:
        return ANY_MOCK_QUEUE if provider.model == MOCK and not self.serving(provider.queue) else provider.queue

    def is_served(self, provider: ProviderSpec) -> bool:
        return bool(self.serving(self.queue_for(provider)))

    def is_up(self, provider: ProviderSpec) -> bool:
        return self.is_served(provider) and self.health(provider).state == "healthy"

    def limit(self, provider: ProviderSpec, name: str) -> float | None:
        """The strictest that the batch or a worker declares."""
        declared = [
            provider,
            *(held for worker in self.workers for held in worker.providers if held.key == provider.key),
        ]
        return min(filter(None, (getattr(each, name) for each in declared)), default=None)

    def down_for(self, batch: BatchView, providers: Iterable[ProviderSpec]) -> float:
        """How long the batch has had none of these providers. A wait for a batch API does not count."""
        if any(each.out for each in batch.deferred):
            return 0.0
        since = max(map(batch.number, ("started_at", "collected_at", "resumed_at")))
        for provider in providers:
            if self.is_up(provider):
                return 0.0
            health = self.health(provider)
            since = max(since, health.number("down_since" if self.is_served(provider) else "served_at"))
        return self.now - since

    def troubles(self, providers: Iterable[ProviderSpec]) -> str:
        """What is wrong with those of the providers that are not up."""

        def trouble(provider: ProviderSpec) -> str:
            if not self.is_served(provider):
                return f"no live worker serves {provider.name} ({provider.answerer})"
            return f"{provider.name} is {self.health(provider).state} ({self.health(provider).reason})"

        return "; ".join(trouble(provider) for provider in providers if not self.is_up(provider))
