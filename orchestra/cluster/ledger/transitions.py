"""An open question's transitions. Each is guarded on a lease, so a late or repeated one changes nothing.

todo --take--> held by a controller --send--> steps queued --claim--> running --complete--> done
the last step --complete (or not)--> callback, on the same worker --send--> (another round), or --finish--> row
a round that is sent with no steps left --> callback queued --claim--> held by a worker
any holder --shelve--> shelved --take--> held by a controller;  the sweep shelves whatever was lost
"""

from __future__ import annotations

import itertools
import json
import os
import secrets
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from isal import isal_zlib
from pydantic_core import from_json

from orchestra.analysis.score import counts_of
from orchestra.answering.progress import Progress, Step
from orchestra.answering.rows import make_row, unanswered
from orchestra.cluster.ledger.faults import TRIES, Unreadable, reading
from orchestra.cluster.ledger.spec import NANO, SYNTHESIS_QUEUE, UNPRICED, BatchSpec, ProviderSpec
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import BatchView, Delay, Member
from orchestra.errors import reason_for
from orchestra.providers.prices import estimate_energy
from orchestra.schemas.calls import AgentResponse, CallRecord, ThrottleEvent, json_bytes
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row, RowStatus, RunResult
from orchestra.sheets.result_table import needs_review

LEASE_S = float(os.environ.get("ORCHESTRA_LEASE_S") or 8)
OWN_STEP = "+"  # planning or synthesis
RETRY_AFTER_S = 0.5
NewQuestions = Literal["first", "last", "none"]
Chains = Sequence[Sequence[tuple[str, str]]]  # of (step, queue)


def pack_row(row: Row) -> bytes:
    """In zlib's format, which ISA-L writes as small in less than half the time."""
    return isal_zlib.compress(json_bytes(row), level=1)


def unpack_row(packed: bytes) -> Row:
    with reading("rows"):
        return Row.model_validate_json(zlib.decompress(packed))


def salvage_question(stored: bytes, index: int) -> Question:
    """As much of a stored question as this release can read, to show it or to end it."""
    with suppress(ValueError):
        return Question.model_validate_json(stored)
    with suppress(Unreadable), reading("questions"):
        known = json.loads(stored)
        return Question(id=known["id"], question=str(known.get("question")), input=known.get("input", {}))
    return Question(id=str(index + 1), question="(unreadable)")


def pack_grade(row: Row) -> str:
    """What a row adds to its batch's `grade:` counters; empty if it is ungraded."""
    return " ".join(map(str, counts_of(row).values()))


def step_name(progress: Progress, step: Step) -> str:
    return f"{progress.round}.{step.subtask.id}"


def _fields(flat: list[bytes]) -> dict[str, bytes]:
    return dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))


@dataclass
class Lease:
    """One step of an open question, held by this process, with the question as it stood when the step was taken."""

    ref: str
    step: str
    token: str
    fields: dict[str, bytes]
    received: float = field(default_factory=time.monotonic, compare=False)
    has_whole_log: bool = False  # from the settlement of a reply until the step is at the gate again
    _outcomes: dict[str, AgentResponse] = field(default_factory=dict, compare=False)  # by step, as they are read

    @classmethod
    def parse(cls, ref: str, step: str, token: str, flat: list[bytes]) -> Lease:
        return cls(ref, step, token, _fields(flat))

    def update_log(self, flat: list[bytes]) -> None:
        self.fields |= _fields(flat)
        self.has_whole_log = True

    def for_callback(self, flat: list[bytes]) -> Lease:
        """The lease that follows a round's last step. It need not read again what that step read or wrote."""
        callback = Lease.parse(self.ref, OWN_STEP, self.token, flat)
        callback.question, callback.progress = self.question, self.progress
        callback._outcomes = self._outcomes
        return callback

    @property
    def batch(self) -> str:
        return self.ref.partition(":")[0]

    @property
    def proof(self) -> dict[str, str]:
        """The arguments by which a script checks that the lease is still held."""
        return {"ref": self.ref, "step": self.step, "token": self.token}

    @cached_property
    def question(self) -> Question:
        with reading("questions"):
            return Question.model_validate_json(self.fields["question"], extra="forbid")

    @cached_property
    def progress(self) -> Progress | None:
        stored, question = self.fields.get("progress"), self.question
        with reading("progress"):
            return Progress.model_validate_json(stored, context=question, extra="forbid") if stored else None

    def check_readable(self) -> None:
        """Raises Unreadable. A field that this release does not know counts, as working on would drop it."""
        if progress := self.progress:
            self.outcomes(progress)
        if "earlier" in self.fields:
            unpack_row(self.fields["earlier"])

    def count(self, name: str) -> int:
        return int(self.fields.get(name, 0))

    def elapsed_s(self) -> float:
        """Since the question was admitted: by Redis's clock up to this lease, so that hosts' clocks need not agree."""
        before_ms = max(self.count("leased_at") - self.count("admitted_at"), 0)
        return round(before_ms / 1000 + time.monotonic() - self.received, 3)

    def outcomes(self, progress: Progress) -> dict[str, AgentResponse]:
        """Of the round's finished steps, by sub-task."""
        done = {}
        for step in progress.steps:
            name = step_name(progress, step)
            if name not in self._outcomes and (stored := self.fields.get(f"outcome:{name}")):
                with reading("progress"):
                    self._outcomes[name] = AgentResponse.model_validate_json(stored)
            if name in self._outcomes:
                done[step.subtask.id] = self._outcomes[name]
        return done

    def reply(self, step: str, turn: int) -> bytes | None:
        return self.fields.get(f"reply:{step}:{turn}")

    def turns_done(self, step: str) -> int:
        return sum(name.startswith(f"reply:{step}:") for name in self.fields)

    def failure(self, step: str, turn: int, provider: ProviderSpec) -> bytes | None:
        """The reply after which this call is not put to that provider again."""
        return self.fields.get(f"tried:{step}:{turn}:{provider.key}")

    def events(self) -> list[ThrottleEvent]:
        stored = sorted(text for name, text in self.fields.items() if name.startswith("event:"))
        with reading("progress"):
            return [ThrottleEvent.model_validate_json(text) for text in stored]

    def calls(self, spec: BatchSpec) -> list[CallRecord]:
        """The call log. On a retry it starts with the earlier row's paid calls, marked as discarded."""
        earlier = unpack_row(self.fields["earlier"]).run.calls if "earlier" in self.fields else []
        calls = [call for call in earlier if call.outcome != "cached"]
        for call in calls:
            call.outcome = "lost" if call.outcome == "lost" else "discarded"
        providers = {provider.key: provider for provider in spec.providers}
        for order in range(1, self.count("journalled") + 1):
            step, turn, key, outcome, cost, read, written, latency_ms = from_json(self.fields[f"call:{order}"])
            round_number, _, step_id = step.partition(".")
            place, provider = (int(round_number), step_id, int(turn)), providers[key]
            calls.append(
                CallRecord(
                    round=place[0],
                    step=step_id,
                    turn=turn,
                    attempt=sum((call.round, call.step, call.turn) == place for call in calls),
                    provider=provider.name,
                    model=provider.model,
                    outcome=outcome,
                    input_tokens=read,
                    output_tokens=written,
                    latency_s=latency_ms / 1000,
                    cost_usd=None if cost == UNPRICED else cost / NANO,
                )
            )
            estimate_energy(calls[-1], provider.power_watts, provider.joules_per_token)
        return calls


class Completion(NamedTuple):
    is_saved: bool  # else the lease was lost
    callback: Lease | None  # if the step was the last of its round


class Ledger:
    """The transitions that one worker or controller makes."""

    def __init__(self, store: Store, holder: str, lease_s: float = LEASE_S) -> None:
        self.store = store
        self.holder = holder
        self.lease_ms = round(lease_s * 1000)
        self.delays: Callable[[], Sequence[Delay]] = list  # for each heartbeat to carry
        self._held: dict[int, Lease] = {}
        self._tokens = map(hex, itertools.count(secrets.randbits(64)))

    @contextmanager
    def renewing(self, *leases: Lease) -> Iterator[None]:
        """Keep leases alive through the block. One that it leaves unresolved lapses, and is recovered."""
        self._held.update((id(lease), lease) for lease in leases)
        try:
            yield
        finally:
            for lease in leases:
                del self._held[id(lease)]

    def heartbeat(self, member: Member, received: Sequence[Sequence[object]] = (), *, first: bool = False) -> None:
        self.store.run(
            "heartbeat",
            name=self.holder,
            member=replace(member, delays=tuple(self.delays())).to_json(),
            providers=[provider.key for provider in member.providers],
            lease_ms=self.lease_ms,
            first=first,
            held=[(lease.ref, lease.step, lease.token) for lease in list(self._held.values())],
            received=received,
        )

    def sweep(self, served_queues: Sequence[str]) -> int:
        return int(self.store.run("sweep", served=served_queues, lease_ms=self.lease_ms))

    def take(self, batch: BatchView, lanes: Sequence[str], new: NewQuestions, count: int) -> list[Lease]:
        token = next(self._tokens)
        taken = self.store.run(
            "take",
            batch=batch.id,
            state=batch.state,
            lanes=lanes,
            new=new,
            count=count,
            token=token,
            holder=self.holder,
            lease_ms=self.lease_ms,
        )
        return [Lease.parse(f"{batch.id}:{int(index)}", OWN_STEP, token, flat) for index, flat in taken]

    def send(self, rounds: Sequence[tuple[Lease, Progress, Chains]]) -> list[int | None]:
        """Record each round. Returns the epoch for its messages, or None where the lease was lost."""
        calls = (
            ([json_bytes(progress)], lease.proof | {"chains": chains, "callback_queue": SYNTHESIS_QUEUE})
            for lease, progress, chains in rounds
        )
        return self.store.run_each("send", calls)

    def claim(self, ref: str, step: str, epoch: int) -> Lease | None:
        token = next(self._tokens)
        flat = self.store.run(
            "claim", ref=ref, step=step, epoch=epoch, token=token, holder=self.holder, lease_ms=self.lease_ms
        )
        return Lease.parse(ref, step, token, flat) if flat else None

    @property
    def holds_trial(self) -> bool:
        return any(lease.count("on_trial") for lease in list(self._held.values()))

    def wait_until_alone(self, lease: Lease) -> None:
        """Let this worker's other steps end, so that if it dies now, it is this question's doing."""
        while not all(held.count("on_trial") for held in list(self._held.values())):
            time.sleep(0.05)
        self.store.run("claim", **lease.proof, holder=self.holder, emptied=True)

    def complete(self, lease: Lease, outcome: AgentResponse) -> Completion:
        """The only step left, if it knows all that the row needs, stores nothing and keeps its lease for the callback.

        Its reply is stored, so if its worker dies, it is run again without a call.
        """
        lease._outcomes[lease.step] = outcome
        if lease.has_whole_log and lease.count("left") == 1:
            return Completion(True, lease)
        flat = self.store.run("complete", json_bytes(outcome), **lease.proof, lease_ms=self.lease_ms)
        return Completion(flat is not None, lease.for_callback(flat) if flat else None)

    def shelve(
        self, lease: Lease, wanted: Sequence[ProviderSpec], delay_s: float = 0, progress: Progress | None = None
    ) -> None:
        """Leave the question until one of the wanted providers has capacity."""
        saved, lane = [json_bytes(progress)] if progress else [], " ".join(sorted(each.key for each in wanted))
        self.store.run("shelve", *saved, **lease.proof, lane=lane, delay_ms=round(delay_s * 1000))

    def count_fault(self, lease: Lease, error: BaseException) -> None:
        """Leave a step that raised to be tried again; after its last try, a controller ends the row."""
        fault = f"a step failed {TRIES} times: {reason_for(error)}"
        self.store.run("shelve", **lease.proof, lane="", delay_ms=RETRY_AFTER_S * 1000, fault=fault, tries=TRIES)

    def take_blame(self, lease: Lease) -> None:
        """If this controller dies before it lets the question go, that counts against this question alone."""
        self.store.run("suspect", **lease.proof)

    def finish_bare(self, lease: Lease, spec: BatchSpec, status: RowStatus, reason: str) -> None:
        """End a question with a row that needs nothing of it to be readable or to work."""
        question = salvage_question(lease.fields.get("question", b""), int(lease.ref.rpartition(":")[2]))
        run = unanswered(question, status, reason)
        run.elapsed_s = lease.elapsed_s()
        with suppress(Unreadable), reading("progress"):
            run.calls, run.throttle_events = lease.calls(spec), lease.events()
        self._store_row(lease, make_row(question, run))

    def finish(self, lease: Lease, spec: BatchSpec, run: RunResult) -> Row | None:
        run.calls, run.throttle_events, run.elapsed_s = lease.calls(spec), lease.events(), lease.elapsed_s()
        return self._store_row(lease, make_row(lease.question, run))

    def _store_row(self, lease: Lease, row: Row) -> Row | None:
        counted = {"status": row.status, "grade": pack_grade(row), "is_doubtful": needs_review(row)}
        return row if self.store.run("finish", pack_row(row), **lease.proof, **counted) else None
