"""Celery's configuration."""

from __future__ import annotations

import os
from contextlib import closing

from celery import Celery

from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE
from orchestra.cluster.ledger.store import Store, plain_errors
from orchestra.cluster.transport.celery_fixes import RECONNECTING, PrimaryTransport, SynthesisFirst, broker_url


def make_app(url: str) -> Celery:
    # Celery prefers these to its configuration, and they may be set for another application.
    for variable in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[variable]
    app = Celery("orchestra")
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
