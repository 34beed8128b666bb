"""Celery's configuration, and a question's round as one chord of chains."""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import dataclass
from itertools import starmap

from celery import chain, chord, uuid
from celery.canvas import Signature

from orchestra.answering.progress import Progress, Step
from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE, ProviderSpec
from orchestra.cluster.ledger.store import Store, plain_errors
from orchestra.cluster.ledger.transitions import OWN_STEP, Lease, step_name
from orchestra.cluster.transport.celery_fixes import (
    RECONNECTING,
    App,
    ChordBackend,
    PrimaryTransport,
    SynthesisFirst,
    broker_url,
)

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
        broker_url=broker_url(url),
        broker_transport=f"{PrimaryTransport.__module__}:{PrimaryTransport.__name__}",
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
    return app


def check_broker_access(url: str) -> None:
    """Celery takes what an ACL denies for a broken connection, and would try again for ever."""
    with closing(Store(url)) as store, plain_errors(), store.redis.pubsub() as listener:
        database = store.redis.get_connection_kwargs().get("db", 0)
        store.redis.exists(SYNTHESIS_QUEUE, "_kombu.binding.celeryev", "celeryev.any", "any.celery.pidbox")
        store.redis.publish(f"/{database}.celeryev/nothing", "")
        listener.psubscribe(f"/{database}.celery.pidbox", f"/{database}.celeryev/*")
        listener.get_message(timeout=5)


@dataclass(frozen=True)
class Round:
    """A question's unfinished steps in chains, each step with its provider and that provider's queue."""

    lease: Lease
    progress: Progress
    chains: list[list[tuple[Step, ProviderSpec, str]]]

    def links(self) -> list[list[tuple[str, str]]]:
        return [[(step_name(self.progress, step), queue) for step, _, queue in steps] for steps in self.chains]


def publish(app: App, round_: Round, epoch: int) -> None:
    lease, progress = round_.lease, round_.progress
    # Flower shows `argsrepr` in place of the arguments, and its search finds a question's tasks by their ref.
    question = lease.question
    label = f"{lease.ref} #{question.id[:LABEL_CHARS]} {question.question[:LABEL_CHARS]}"
    callback_id = uuid()

    def task(name: str, step: str, queue: str, detail: str) -> Signature:
        options = {"queue": queue, "argsrepr": f"{label} | {detail}", "kwargsrepr": "{}", "root_id": callback_id}
        options |= {"declare": []}  # a queue in Redis is only a list
        return Signature(name, (lease.ref, step, epoch), options=options, immutable=True, app=app)

    def answer(step: Step, provider: ProviderSpec, queue: str) -> Signature:
        detail = f"{step.subtask.id} as {step.subtask.role} on {provider.name}"
        return task(ANSWER_TASK, step_name(progress, step), queue, detail)

    header = [chain(*starmap(answer, steps)) if steps[1:] else answer(*steps[0]) for steps in round_.chains]
    callback = task(SYNTHESISE_TASK, OWN_STEP, SYNTHESIS_QUEUE, f"round {progress.round}")
    (chord(header, callback, app=app) if header else callback).apply_async(task_id=callback_id)
