"""The two tasks. Each holds its step, works, and saves. Neither raises: a raise would lose the chord's callback."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gevent.lock import Semaphore
from redis import RedisError

from orchestra.answering.progress import Progress
from orchestra.answering.rows import unanswered
from orchestra.answering.subtask.turns import unasked
from orchestra.cluster.calling.caller import GatedCaller, HeldProviders, MustWait, is_draining
from orchestra.cluster.ledger.catalogue import Catalogue, Job
from orchestra.cluster.ledger.faults import Unreadable, is_redis_outage
from orchestra.cluster.ledger.transitions import Lease, Ledger, step_name
from orchestra.cluster.ledger.view import ClusterView
from orchestra.cluster.scheduling.admission import Capacity
from orchestra.cluster.scheduling.dispatch import Dispatcher
from orchestra.cluster.sharing.steps import StatesInLedger
from orchestra.errors import OrchestraError
from orchestra.logs import about
from orchestra.schemas.results import RunResult

log = logging.getLogger("orchestra.worker")

LOAD_WAIT_S = 1.0  # steps wait this long for a batch to load; later ones are shelved, and leave room for other batches
SHELVED_S = 0.5


class Report(NamedTuple):
    text: str  # the task's result, which only Flower reads
    callback: Callable[[], Report] | None = None  # the chord's, if this step ended the round


Work = Callable[[Lease, Job, Progress], Report]


def _left(ref: str, step: str, error: Exception) -> Report:
    log.warning("left %s:%s to be recovered: %s", ref, step, error, exc_info=not isinstance(error, RedisError))
    return Report("left to be recovered")


class Tasks:
    """At most `slots` steps talk to providers at once."""

    def __init__(
        self, ledger: Ledger, catalogue: Catalogue, providers: HeldProviders, dispatcher: Dispatcher, slots: int
    ) -> None:
        self._slots = Semaphore(slots)
        self._ledger = ledger
        self._catalogue = catalogue
        ledger.delays = catalogue.delays
        self._providers = providers
        self._dispatcher = dispatcher

    def answer(self, ref: str, step: str, epoch: int) -> Report:
        return self._claimed(self._answer, ref, step, epoch)

    def synthesise(self, ref: str, step: str, epoch: int) -> Report:
        return self._claimed(self._synthesise, ref, step, epoch)

    def _claimed(self, work: Work, ref: str, step: str, epoch: int) -> Report:
        try:
            lease = self._ledger.claim(ref, step, epoch)
        except Exception as error:
            return _left(ref, step, error)
        return self._held(work, lease) if lease else Report("skipped")

    def _held(self, work: Work, lease: Lease) -> Report:
        try:
            with self._ledger.renewing(lease):
                return self._counted(work, lease)
        except Exception as error:
            return _left(lease.ref, lease.step, error)

    def _counted(self, work: Work, lease: Lease) -> Report:
        """Whatever the step raises spends one of its tries, unless it is an outage or data that we cannot read."""
        try:
            job = self._catalogue.ready(lease.batch, LOAD_WAIT_S)
            if job is not None:
                lease.check_readable()
                if lease.progress is None:
                    raise OrchestraError("the question's plan is gone from Redis")
                with about(lease.batch, lease.question.id):
                    if lease.count("on_trial"):
                        self._ledger.wait_until_alone(lease)
                    return work(lease, job, lease.progress)
        except Unreadable as error:
            self._catalogue.set_aside(lease.batch, error)
        except BaseException as error:  # a plugin may raise CancelledError, SystemExit or gevent's Timeout
            if is_redis_outage(error):
                raise
            log.warning("%s:%s raised %r", lease.ref, lease.step, error, exc_info=not isinstance(error, OrchestraError))
            self._ledger.count_fault(lease, error)
            return Report("raised")
        self._ledger.shelve(lease, (), SHELVED_S)
        return Report("parked")

    def _answer(self, lease: Lease, job: Job, progress: Progress) -> Report:
        step = next(step for step in progress.steps if step_name(progress, step) == lease.step)
        caller = GatedCaller(self._ledger.store, self._providers, job, lease)
        try:
            with self._slots:
                if is_draining():
                    raise MustWait(job.spec.providers)
                shared = StatesInLedger(self._ledger.store, lease)
                outcome = job.pipeline.answer(progress, step, lease.outcomes(progress), caller, shared)
        except MustWait as wait:
            self._ledger.shelve(lease, wait.wanted, wait.delay_s)
            return Report("parked")  # the word that Flower shows for a shelved question
        except (RedisError, Unreadable):
            raise
        except Exception as error:
            log.exception("step %s failed", lease.step)
            outcome = unasked(step.subtask, f"internal error: {type(error).__name__}")
        is_saved, callback = self._ledger.complete(lease, outcome)
        if not is_saved:
            return Report("superseded")
        text = outcome.content if outcome.refused else f"answered by {outcome.provider or 'no model'}"
        return Report(text, partial(self._held, self._synthesise, callback) if callback else None)

    def _synthesise(self, lease: Lease, job: Job, progress: Progress) -> Report:
        try:
            result = job.pipeline.synthesise(progress, lease.outcomes(progress))
        except (RedisError, Unreadable):
            raise
        except Exception as error:
            log.exception("synthesis failed")
            result = unanswered(progress.question, "failed", f"synthesis failed: {type(error).__name__}")
        if isinstance(result, RunResult):
            row = self._ledger.finish(lease, job.spec, result)
            return Report(row.status if row else "superseded")
        capacity = Capacity(ClusterView.read(self._ledger.store), job.spec.providers)
        self._dispatcher.send(self._dispatcher.route(lease, job, result, capacity, needs_capacity=False))
        return Report(f"started round {result.round}")
