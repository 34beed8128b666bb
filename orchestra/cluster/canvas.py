"""Sends a question's round to the workers as one chord of chains."""

from __future__ import annotations

import os
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap
from urllib.parse import parse_qsl, urlsplit

from celery import chain, chord, uuid
from celery.canvas import Signature

from orchestra.cluster.admission import Rooms
from orchestra.cluster.catalogue import Job
from orchestra.cluster.celery_fixes import RECONNECTING, App, ChordBackend, SynthesisFirst
from orchestra.cluster.ledger import OWN_STEP, Lease, Ledger, step_name
from orchestra.cluster.spec import SYNTHESIS_QUEUE, Pin
from orchestra.planning.progress import Progress, Step

ANSWER_TASK = "orchestra.answer"
SYNTHESISE_TASK = "orchestra.synthesise"
LABEL_CHARS = 120


def make_app(url: str) -> App:
    # Celery prefers these to its configuration, and they may be set for another application.
    for variable in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[variable]
    app = App("orchestra")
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


@dataclass(frozen=True)
class Round:
    """A question's unfinished steps in chains, each step with its provider and that provider's queue."""

    lease: Lease
    progress: Progress
    chains: list[list[tuple[Step, Pin, str]]]

    def links(self) -> list[list[tuple[str, str]]]:
        return [[(step_name(self.progress, step), queue) for step, _, queue in steps] for steps in self.chains]


class Dispatcher:
    def __init__(self, app: App, ledger: Ledger) -> None:
        self._app = app
        self._ledger = ledger

    def route(self, lease: Lease, job: Job, progress: Progress, rooms: Rooms, *, needs_room: bool) -> list[Round]:
        """The round to send; or none, with the question parked, if no provider can take its first step."""
        done = lease.outcomes(progress)
        pending = ([step for step in steps if step.subtask.id not in done] for steps in progress.chains())
        chains = [steps for steps in pending if steps]
        if chains:
            wanted = self._candidates(lease, job, progress, chains[0][0], rooms)
            if not (rooms.total(wanted) if needs_room else any(map(rooms.view.is_served, wanted))):
                self._ledger.park(lease, wanted, progress=progress)
                return []

        def routed(step: Step) -> tuple[Step, Pin, str]:
            pin = rooms.choose(self._candidates(lease, job, progress, step, rooms))
            return step, pin, rooms.view.queue_for(pin)

        return [Round(lease, progress, [list(map(routed, steps)) for steps in chains])]

    def send(self, rounds: Sequence[Round]) -> None:
        """Record the rounds in one round trip, and publish their chords in another."""
        if not rounds:
            return
        epochs = self._ledger.send([(each.lease, each.progress, each.links()) for each in rounds])
        with self._app.publishing_together():
            for each, epoch in zip(rounds, epochs, strict=True):
                if epoch is not None:
                    self._publish(each, epoch)

    def _publish(self, round_: Round, epoch: int) -> None:
        lease, progress = round_.lease, round_.progress
        # Flower shows `argsrepr` in place of the arguments, and its search finds a question's tasks by their ref.
        question = lease.question
        label = f"{lease.ref} #{question.id[:LABEL_CHARS]} {question.question[:LABEL_CHARS]}"
        callback_id = uuid()

        def task(name: str, step: str, queue: str, detail: str) -> Signature:
            options = {"queue": queue, "argsrepr": f"{label} | {detail}", "kwargsrepr": "{}", "root_id": callback_id}
            options |= {"declare": []}  # a queue in Redis is only a list
            return Signature(name, (lease.ref, step, epoch), options=options, immutable=True, app=self._app)

        def answer(step: Step, pin: Pin, queue: str) -> Signature:
            detail = f"{step.subtask.id} as {step.subtask.role} on {pin.name}"
            return task(ANSWER_TASK, step_name(progress, step), queue, detail)

        header = [chain(*starmap(answer, steps)) if steps[1:] else answer(*steps[0]) for steps in round_.chains]
        callback = task(SYNTHESISE_TASK, OWN_STEP, SYNTHESIS_QUEUE, f"round {progress.round}")
        (chord(header, callback, app=self._app) if header else callback).apply_async(task_id=callback_id)

    @staticmethod
    def _candidates(lease: Lease, job: Job, progress: Progress, step: Step, rooms: Rooms) -> list[Pin]:
        view, name = rooms.view, step_name(progress, step)
        cooling = {pin.name: 1.0 for pin in job.spec.pins if not view.is_up(pin)}
        load = {pin.name: view.provider(pin).number("flying") for pin in job.spec.pins}
        ranked = job.route(step.profile, cooling, load)
        return [pin for pin in ranked if not lease.failure(name, lease.turns_done(name), pin)] or ranked
