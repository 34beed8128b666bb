"""The controller: admits questions, plans them, sends their chords, and recovers lost work. It keeps no state."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable

import redis

from orchestra.answering.rows import unanswered
from orchestra.cluster.ledger.catalogue import Catalogue
from orchestra.cluster.ledger.store import FULL, Store
from orchestra.cluster.ledger.transitions import Lease, Ledger
from orchestra.cluster.ledger.view import BatchView, ClusterView, Member
from orchestra.cluster.scheduling.admission import Capacity
from orchestra.cluster.scheduling.dispatch import Dispatcher
from orchestra.cluster.scheduling.membership import Heartbeat, member_name
from orchestra.cluster.transport.canvas import Round, make_app
from orchestra.cluster.transport.celery_fixes import REDIS_ERRORS
from orchestra.errors import OrchestraError
from orchestra.logs import about, announcements
from orchestra.schemas.results import RowStatus, RunResult

log = logging.getLogger(__name__)

CHUNK = 32  # questions planned between two looks at the cluster
LONGEST_GATHERING_S = 0.05  # planned questions are sent together, unless planning is slow
CLOSING_CHUNK = 200
BUSY_TICK_S = 0.01
STOCKED_TICK_S = 0.08
IDLE_TICK_S = 0.1
SWEEPS_PER_LEASE = 16


def _repeat(work: Callable[[], float], stop: threading.Event) -> None:
    pause, quiet_until = 0.0, 0.0
    while not stop.wait(pause):
        try:
            pause = work()
        except REDIS_ERRORS as error:
            if time.monotonic() > quiet_until:
                quiet_until = time.monotonic() + 60
                log.warning("%s", FULL if isinstance(error, redis.OutOfMemoryError) else f"Redis failed: {error}")
            pause = 1.0


def _busy_pause(view: ClusterView) -> float:
    """While every worker has plenty of steps queued, fewer and larger admissions save CPU here and in Redis."""
    stocks = (sum(view.queue(name).waiting for name in worker.queues) for worker in view.workers)
    return STOCKED_TICK_S if min(stocks, default=0) >= 2 * CHUNK else BUSY_TICK_S


class Controller:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ledger = Ledger(store, member_name("controller"))
        self._catalogue = Catalogue(store)
        self._dispatcher = Dispatcher(make_app(store.url), self._ledger)
        self._prefer_new = False

    def run(self, stop: threading.Event) -> None:
        heartbeat = Heartbeat(self._ledger, lambda: Member(self._ledger.holder, "controller"))
        heartbeat.start()
        announcements.info("%s is ready on %s", self._ledger.holder, self._store.address)
        # On a thread of its own, so that slow planning does not put recovery off.
        threading.Thread(target=_repeat, args=(self.sweep, stop), name="sweep", daemon=True).start()
        _repeat(self.tick, stop)
        heartbeat.stop()

    def sweep(self) -> float:
        """Recover lost work. Returns the seconds to wait before looking again."""
        members = ClusterView.read(self._store).members
        if lost := self._ledger.sweep([queue for member in members for queue in member.queues]):
            log.warning("recovering %d lost step(s)", lost)
        return self._ledger.lease_ms / 1000 / SWEEPS_PER_LEASE

    def tick(self) -> float:
        """Do the most urgent work. Returns the seconds to wait before looking again."""
        view = ClusterView.read(self._store)
        # Among batches of equal priority, the one that has waited longest goes first.
        batches = sorted(
            view.batches.values(), key=lambda batch: (-batch.number("priority"), batch.number("admitted_at"))
        )
        closed = sum(self._close_hopeless(view, batch) for batch in batches)
        for batch in batches:
            if batch.state == "running" and (admitted := self._admit(view, batch)):
                return 0 if closed or admitted == CHUNK else _busy_pause(view)
        if closed:
            return 0
        is_working = view.queues and any(batch.state == "running" for batch in batches)
        return _busy_pause(view) if is_working else IDLE_TICK_S

    def _admit(self, view: ClusterView, batch: BatchView) -> int:
        capacity = Capacity(view, batch.spec.providers)
        lanes = [lane.name for lane in batch.lanes if lane.due and capacity.total(batch.providers_of(lane))]
        count = min(capacity.total(batch.spec.providers), CHUNK)
        if not count or not (lanes or batch.count("todo")):
            return 0
        # Shelved questions go first. While no provider is up, every other probe is a new question instead:
        # otherwise a few questions that always fail could keep a healthy provider cooling for ever.
        self._prefer_new = not self._prefer_new and not any(map(view.is_up, batch.spec.providers))
        leases = self._ledger.take(batch, lanes, "first" if self._prefer_new else "last", count)
        with self._ledger.renewing(*leases):
            rounds, due = list[Round](), time.monotonic() + LONGEST_GATHERING_S
            for lease in leases:
                with about(batch.id, lease.question.id):
                    rounds += self._start(lease, batch, capacity)
                if lease is leases[-1] or time.monotonic() > due:
                    self._dispatcher.send(rounds)
                    rounds, due = [], time.monotonic() + LONGEST_GATHERING_S
        return len(leases)

    def _start(self, lease: Lease, batch: BatchView, capacity: Capacity) -> list[Round]:
        if lease.count("convicted"):
            self._abandon(lease, batch, "failed", "this question kept killing its worker")
            return []
        try:
            job = self._catalogue.job(batch.id)
            planned = lease.progress or job.pipeline.plan(lease.question)
            if not isinstance(planned, RunResult):
                return self._dispatcher.route(lease, job, planned, capacity, needs_capacity=True)
            self._ledger.finish(lease, batch.spec, planned)
        except REDIS_ERRORS:
            raise
        except Exception as error:
            log.error("planning failed: %s", error, exc_info=not isinstance(error, OrchestraError))
            self._ledger.finish(lease, batch.spec, unanswered(lease.question, "failed", f"planning failed: {error}"))
        return []

    def _close_hopeless(self, view: ClusterView, batch: BatchView) -> int:
        """End the rows of a cancelled batch, and those whose providers have been down past the batch's patience."""
        status: RowStatus
        if batch.state == "cancelling":
            status, reason, lanes, everything = "cancelled", "the batch was cancelled", batch.lanes, True
        elif batch.state == "running":
            patience = batch.number("patience_s")
            lanes = [lane for lane in batch.lanes if view.down_for(batch, batch.providers_of(lane)) > patience * 1000]
            everything = view.down_for(batch, batch.spec.providers) > patience * 1000
            if not (lanes or everything):
                return 0
            status, reason = "failed", f"no provider for {patience:g} s: {view.troubles(batch.spec.providers)}"
        else:
            return 0
        leases = self._ledger.take(
            batch, [lane.name for lane in lanes], "last" if everything else "none", CLOSING_CHUNK
        )
        with self._ledger.renewing(*leases):
            for lease in leases:
                with about(batch.id, lease.question.id):
                    self._abandon(lease, batch, status, reason)
        return len(leases)

    def _abandon(self, lease: Lease, batch: BatchView, status: RowStatus, reason: str) -> None:
        run = unanswered(lease.question, status, reason)
        try:
            if progress := lease.progress:
                run = self._catalogue.job(batch.id).pipeline.abandon(progress, lease.outcomes(progress), status, reason)
        except REDIS_ERRORS:
            raise
        except Exception:
            log.exception("could not keep the answered part")
        self._ledger.finish(lease, batch.spec, run)
