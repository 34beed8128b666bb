"""Sends a question's round to the workers as one chord of chains."""

from __future__ import annotations

import os
import ssl
from itertools import starmap
from urllib.parse import parse_qsl, urlsplit

from celery import Celery, chain, chord, uuid
from celery.canvas import Signature

from orchestra.cluster.admission import Rooms
from orchestra.cluster.catalogue import Job
from orchestra.cluster.celery_fixes import RECONNECTING, ChordBackend, SynthesisFirst
from orchestra.cluster.ledger import OWN_STEP, Lease, Ledger, step_name
from orchestra.cluster.spec import SYNTHESIS_QUEUE, Pin
from orchestra.steps import Progress, Step

ANSWER_TASK = "orchestra.answer"
SYNTHESISE_TASK = "orchestra.synthesise"
LABEL_CHARS = 120


def make_app(url: str) -> Celery:
    # Celery prefers these to its configuration, and they may be set for another application.
    for variable in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[variable]
    app = Celery("orchestra")
    app.backend_cls = f"{ChordBackend.__module__}:{ChordBackend.__name__}"
    app.conf.update(
        broker_url=url.replace(";", "%3B"),  # kombu would split a password there, and print its first part
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            # The ledger recovers lost messages, so the broker need not keep a copy of each one that is out.
            "ack_emulation": False,
            **RECONNECTING,
            "max_connections": 10_000,
            "priority_steps": [0],
            "queue_order_strategy": f"{SynthesisFirst.__module__}:{SynthesisFirst.__name__}",
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
        },
        accept_content=["json"],
        result_accept_content=["json"],
        result_backend_thread_safe=True,
        result_expires=3600,  # the counters of chords that were given up
        task_default_queue=SYNTHESIS_QUEUE,
        task_ignore_result=True,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # cancels none, as acks are early; else it warns
        worker_enable_prefetch_count_reduction=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=4,
        worker_send_task_events=True,
    )
    if urlsplit(url).scheme == "rediss" and "ssl_cert_reqs" not in dict(parse_qsl(urlsplit(url).query)):
        # Left alone, kombu would accept any certificate.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    return app


class Dispatcher:
    def __init__(self, app: Celery, ledger: Ledger) -> None:
        self._app = app
        self._ledger = ledger

    def dispatch(self, lease: Lease, job: Job, progress: Progress, rooms: Rooms, *, needs_room: bool) -> None:
        """Send the round's unfinished steps, or park the question if no provider can take the first of them."""
        done = lease.outcomes(progress)
        pending = ([step for step in steps if step.subtask.id not in done] for steps in progress.chains())
        chains = [steps for steps in pending if steps]
        if chains:
            wanted = self._candidates(lease, job, progress, chains[0][0], rooms)
            if not (rooms.total(wanted) if needs_room else any(map(rooms.view.is_served, wanted))):
                self._ledger.park(lease, wanted, progress=progress)
                return
        routed = [
            [(step, rooms.choose(self._candidates(lease, job, progress, step, rooms))) for step in steps]
            for steps in chains
        ]
        links = [[(step_name(progress, step), rooms.view.queue_for(pin)) for step, pin in steps] for steps in routed]
        epoch = self._ledger.send(lease, progress, links)
        if epoch is None:
            return
        # Flower shows `argsrepr` in place of the arguments, and its search finds a question's tasks by their ref.
        question = lease.question
        label = f"{lease.ref} #{question.id[:LABEL_CHARS]} {question.question[:LABEL_CHARS]}"
        callback_id = uuid()

        def task(name: str, step: str, queue: str, detail: str) -> Signature:
            options = {"queue": queue, "argsrepr": f"{label} | {detail}", "root_id": callback_id}
            return Signature(name, (lease.ref, step, epoch), options=options, immutable=True, app=self._app)

        def answer(step: Step, pin: Pin) -> Signature:
            detail = f"{step.subtask.id} as {step.subtask.role} on {pin.name}"
            return task(ANSWER_TASK, step_name(progress, step), rooms.view.queue_for(pin), detail)

        header = [chain(*starmap(answer, steps)) for steps in routed]
        callback = task(SYNTHESISE_TASK, OWN_STEP, SYNTHESIS_QUEUE, f"round {progress.round}")
        (chord(header, callback, app=self._app) if header else callback).apply_async(task_id=callback_id)

    @staticmethod
    def _candidates(lease: Lease, job: Job, progress: Progress, step: Step, rooms: Rooms) -> list[Pin]:
        view, name = rooms.view, step_name(progress, step)
        cooling = {pin.name: 1.0 for pin in job.spec.pins if not view.is_up(pin)}
        load = {pin.name: view.provider(pin).number("flying") for pin in job.spec.pins}
        ranked = job.route(step.profile, cooling, load)
        return [pin for pin in ranked if not lease.failure(name, lease.turns_done(name), pin)] or ranked
