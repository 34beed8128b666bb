"""The controller: admits questions, plans them, sends their chords, and recovers lost work. It keeps no state."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence

import redis

from orchestra.answering.progress import Progress
from orchestra.cluster.ledger.catalogue import Catalogue, Job
from orchestra.cluster.ledger.desks import Desk
from orchestra.cluster.ledger.faults import Unreadable, is_redis_outage
from orchestra.cluster.ledger.indexes import drop_unused_indexes
from orchestra.cluster.ledger.spec import BatchSpec
from orchestra.cluster.ledger.store import FULL, Store
from orchestra.cluster.ledger.transitions import Lease, Ledger, NewQuestions
from orchestra.cluster.ledger.view import BatchView, ClusterView, Delay, Lane, Member
from orchestra.cluster.scheduling.admission import Capacity
from orchestra.cluster.scheduling.deadline import Overdue, arm_deadlines, deadline
from orchestra.cluster.scheduling.dispatch import Dispatcher
from orchestra.cluster.scheduling.membership import Heartbeat, member_name
from orchestra.cluster.transport.canvas import Round
from orchestra.errors import OrchestraError, reason_for
from orchestra.logs import about, announcements
from orchestra.schemas.results import RowStatus, RunResult

log = logging.getLogger(__name__)

CHUNK = 32  # questions planned between two looks at the cluster
LONGEST_GATHERING_S = 0.05  # planned questions are sent together, unless planning is slow
LONGEST_TURN_S = 0.5  # of one batch's planning, before the others get their turn
LOAD_WAIT_S = 0.02  # enough for a small scenario
MOST_PLANNERS_KILLED = 2  # beyond the first, whose death could be any of its questions' doing
LEASES_TO_PLAN_WITH_MODELS = 15  # without an embedder or reranker, planning a question may take one lease
CLOSING_CHUNK = 200
BUSY_TICK_S = 0.01
STOCKED_TICK_S = 0.08
IDLE_TICK_S = 0.1
STARTING_TICK_S = 0.025
STARTING_S = 2  # in which the workers that started with the controller join
SWEEPS_PER_LEASE = 16


def _repeat(work: Callable[[], float], stop: threading.Event) -> None:
    pause, quiet_until = 0.0, 0.0
    while not stop.wait(pause):
        try:
            pause = work()
        except Exception as error:
            if time.monotonic() > quiet_until:
                quiet_until = time.monotonic() + 60
                if is_redis_outage(error):
                    log.warning("%s", FULL if isinstance(error, redis.OutOfMemoryError) else f"Redis failed: {error}")
                else:
                    log.exception("the controller met an error, and goes on")
            pause = 1.0


def _busy_pause(view: ClusterView) -> float:
    """While every worker has plenty of steps queued, fewer and larger admissions save CPU here and in Redis."""
    stocks = (sum(view.queue(name).waiting for name in worker.queues) for worker in view.workers)
    return STOCKED_TICK_S if min(stocks, default=0) >= 2 * CHUNK else BUSY_TICK_S


class Controller:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ledger = Ledger(store, member_name("controller"))
        self._catalogue = Catalogue(store, plans=True)
        self._unreadable: list[Delay] = []
        self._ledger.delays = lambda: [*self._unreadable, *self._catalogue.delays()]
        self._dispatcher = Dispatcher(self._ledger)
        self._prefer_new = False
        self._starting_until = time.monotonic() + STARTING_S

    def run(self, stop: threading.Event) -> None:
        """On the main thread, which alone can be interrupted."""
        arm_deadlines()
        heartbeat = Heartbeat(self._ledger, lambda: Member(self._ledger.holder, "controller"))
        heartbeat.start()
        announcements.info("%s is ready on %s", self._ledger.holder, self._store.address)
        # On a thread of its own, so that slow planning does not put recovery off.
        threading.Thread(target=_repeat, args=(self.sweep, stop), name="sweep", daemon=True).start()
        _repeat(self.tick, stop)
        self._catalogue.close()
        heartbeat.stop()

    def sweep(self) -> float:
        """Recover lost work. Returns the seconds to wait before looking again."""
        members = ClusterView.read(self._store).members
        if lost := self._ledger.sweep([queue for member in members for queue in member.queues]):
            log.warning("recovering %d lost step(s)", lost)
        drop_unused_indexes(self._store)
        return self._ledger.lease_ms / 1000 / SWEEPS_PER_LEASE

    def tick(self) -> float:
        """Do the most urgent work. Returns the seconds to wait before looking again."""
        view = ClusterView.read(self._store)
        # Among batches of equal priority, the one that has waited longest goes first.
        batches = sorted(
            view.batches.values(), key=lambda batch: (-batch.number("priority"), batch.number("admitted_at"))
        )
        self._note_unreadable(batches)
        closed = sum(self._guarded(self._close_hopeless, view, batch) for batch in batches)
        for batch in batches:
            if batch.state == "running" and (admitted := self._guarded(self._admit, view, batch)):
                return 0 if closed or admitted == CHUNK else _busy_pause(view)
        if closed:
            return 0
        running = [batch for batch in batches if batch.state == "running"]
        if running and not view.workers:
            self._guarded(self._load_ahead, view, running[0])
        if running and view.queues:
            return _busy_pause(view)
        return STARTING_TICK_S if time.monotonic() < self._starting_until else IDLE_TICK_S

    def _load_ahead(self, view: ClusterView, batch: BatchView) -> int:
        """So that the index is there when the first worker is."""
        if not batch.unreadable:
            self._job(batch)
        return 0

    def _note_unreadable(self, batches: Sequence[BatchView]) -> None:
        found = [Delay(batch.id, "unreadable", str(batch.unreadable)) for batch in batches if batch.unreadable]
        for delay in set(found) - set(self._unreadable):
            log.warning("batch %s is set aside: %s", delay.batch, delay.detail)
        self._unreadable = found

    def _guarded(self, work: Callable[[ClusterView, BatchView], int], view: ClusterView, batch: BatchView) -> int:
        """Whatever is wrong with one batch, the others get their turn."""
        try:
            return work(view, batch)
        except Unreadable as error:
            self._catalogue.set_aside(batch.id, error)
        except Exception as error:
            if is_redis_outage(error):
                raise
            if self._catalogue.set_aside(batch.id, Unreadable("state", reason_for(error))):
                log.exception("could not work on batch %s", batch.id)
        return 0

    def _admit(self, view: ClusterView, batch: BatchView) -> int:
        if batch.unreadable:
            return 0
        capacity = Capacity(view, batch.spec.providers, defers=view.defers(batch))
        lanes = [lane.name for lane in batch.lanes if lane.due and capacity.total(batch.providers_of(lane))]
        count = min(capacity.total(batch.spec.providers), CHUNK)
        if not count or not (lanes or batch.count("todo")):
            return 0
        job = self._job(batch)
        if isinstance(job, str):
            return self._fail_unloaded(batch, job)
        if job is None or view.delays(batch, view.workers_of(batch)):
            return 0
        # Shelved questions go first. While no provider is up, every other probe is a new question instead:
        # otherwise a few questions that always fail could keep a healthy provider cooling for ever.
        self._prefer_new = not self._prefer_new and not any(map(view.is_up, batch.spec.providers))
        leases = self._ledger.take(batch, lanes, "first" if self._prefer_new else "last", count)
        with self._ledger.renewing(*leases):
            self._check_readable(leases)
            self._plan(leases, job, capacity)
        return len(leases)

    def _job(self, batch: BatchView) -> Job | str | None:
        """The batch's job; or why it cannot be made; or None while it loads. Raises Unreadable."""
        try:
            return self._catalogue.ready(batch.id, LOAD_WAIT_S)
        except Unreadable:
            raise
        except BaseException as error:
            return reason_for(error)

    def _check_readable(self, leases: Sequence[Lease]) -> None:
        """Raises Unreadable, with the questions put back for a controller that can read them."""
        try:
            for lease in leases:
                lease.check_readable()
        except Unreadable:
            self._put_back(leases)
            raise

    def _put_back(self, leases: Sequence[Lease]) -> None:
        for lease in leases:
            self._ledger.shelve(lease, ())

    def _plan(self, leases: Sequence[Lease], job: Job, capacity: Capacity) -> None:
        rounds = list[Round]()
        started = gathering_since = time.monotonic()
        for at, lease in enumerate(leases):
            if time.monotonic() - started > LONGEST_TURN_S:
                self._put_back(leases[at:])
                break
            # A question that was held by a controller which died is planned and sent on its own.
            if is_suspect := lease.count("planners_lost"):
                self._send(rounds)
                self._ledger.take_blame(lease)
            with about(lease.batch, lease.question.id):
                rounds += self._start(lease, job, capacity)
            if is_suspect or time.monotonic() - gathering_since > LONGEST_GATHERING_S:
                self._send(rounds)
                gathering_since = time.monotonic()
        self._send(rounds)

    def _send(self, rounds: list[Round]) -> None:
        """Empties `rounds`. If one of them cannot be sent, the others still are."""
        sending = rounds.copy()
        rounds.clear()
        try:
            self._dispatcher.send(sending)
        except Exception as error:
            if is_redis_outage(error):
                raise
            if len(sending) == 1:
                log.exception("could not send a round")
                self._ledger.count_fault(sending[0].lease, error)
            else:
                for each in sending:
                    self._send([each])

    def _start(self, lease: Lease, job: Job, capacity: Capacity) -> list[Round]:
        if lease.count("planners_killed") >= MOST_PLANNERS_KILLED:
            self._ledger.finish_bare(lease, job.spec, "failed", "this question kept killing its controller")
        elif lease.count("convicted"):
            self._abandon(lease, job.spec, job, "failed", "this question kept killing its worker")
        elif fault := lease.fields.get("given_up"):
            self._abandon(lease, job.spec, job, "failed", fault.decode())
        else:
            try:
                planned = lease.progress or self._plan_in_time(lease, job)
                if not isinstance(planned, RunResult):
                    return self._dispatcher.route(lease, job, planned, capacity, needs_capacity=True)
                self._ledger.finish(lease, job.spec, planned)
            except Overdue:  # the host may have stalled, so the question gets more tries
                log.warning("planning took too long, and was stopped")
                self._ledger.count_fault(lease, OrchestraError(f"planning took over {self._planning_s(job):g} s"))
            except BaseException as error:  # signals only set `stop`, so nothing here is a request to exit
                if is_redis_outage(error):
                    raise
                log.error("planning failed: %s", error, exc_info=not isinstance(error, OrchestraError))
                self._ledger.finish_bare(lease, job.spec, "failed", f"planning failed: {reason_for(error)}")
        return []

    def _plan_in_time(self, lease: Lease, job: Job) -> Progress | RunResult:
        with deadline(self._planning_s(job)):
            return job.pipeline.plan(lease.question)

    def _planning_s(self, job: Job) -> float:
        policy = job.pipeline.policy
        return self._ledger.lease_ms / 1000 * (LEASES_TO_PLAN_WITH_MODELS if policy.embedder or policy.reranker else 1)

    def _fail_unloaded(self, batch: BatchView, reason: str) -> int:
        closed = self._close(batch, None, batch.lanes, "last", "failed", reason)
        if batch.count("done") + closed >= batch.count("total"):
            self._catalogue.forget(batch.id)  # so that `retry` loads it afresh
        return closed

    def _close_hopeless(self, view: ClusterView, batch: BatchView) -> int:
        """End the rows of a cancelled batch, and those whose providers have been down past the batch's patience."""
        if batch.state == "cancelling":
            return self._close_cancelled(view, batch)
        if batch.state != "running" or batch.unreadable:
            return 0
        patience = batch.number("patience_s")
        lanes = [lane for lane in batch.lanes if view.down_for(batch, batch.providers_of(lane)) > patience * 1000]
        everything = view.down_for(batch, batch.spec.providers) > patience * 1000
        if not (lanes or everything) or (job := self._job(batch)) is None:
            return 0
        reason = f"no provider for {patience:g} s: {view.troubles(batch.spec.providers)}"
        return self._close(batch, job, lanes, "last" if everything else "none", "failed", reason)

    def _close_cancelled(self, view: ClusterView, batch: BatchView) -> int:
        """Only questions that were started need the job, so a batch that is still being indexed ends at once."""
        for waiting in batch.deferred:  # what is at the provider needs a worker, which has the key
            Desk(self._store, batch.id, waiting.provider).withdraw_unsent()
        job, lanes = None, batch.lanes
        try:
            if lanes and (job := self._job(batch)) is None:
                lanes = []
        except Unreadable:
            # A controller that can read the batch keeps what was answered, so the questions are left to any such.
            if [each.kind for each in view.delays(batch, view.controllers)] != ["unreadable"] * len(view.controllers):
                lanes = []
        return self._close(batch, job, lanes, "last", "cancelled", "the batch was cancelled")

    def _close(
        self,
        batch: BatchView,
        job: Job | str | None,
        lanes: Sequence[Lane],
        new: NewQuestions,
        status: RowStatus,
        reason: str,
    ) -> int:
        leases = self._ledger.take(batch, [lane.name for lane in lanes], new, CLOSING_CHUNK)
        with self._ledger.renewing(*leases):
            if status != "cancelled":
                self._check_readable(leases)
            for lease in leases:
                self._abandon(lease, batch.spec, job if isinstance(job, Job) else None, status, reason)
        return len(leases)

    def _abandon(self, lease: Lease, spec: BatchSpec, job: Job | None, status: RowStatus, reason: str) -> None:
        try:
            if job and (progress := lease.progress):
                with about(lease.batch, lease.question.id):
                    run = job.pipeline.abandon(progress, lease.outcomes(progress), status, reason)
                self._ledger.finish(lease, spec, run)
                return
        except BaseException as error:
            if is_redis_outage(error):
                raise
            log.warning("could not keep the answered part of %s: %s", lease.ref, reason_for(error))
        self._ledger.finish_bare(lease, spec, status, reason)
