"""Every reach into Celery's and kombu's internals. Each has a test that fails without it."""

from __future__ import annotations

import logging
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import redis
from celery import bootsteps
from celery.backends.redis import RedisBackend
from celery.worker.consumer import Control
from celery.worker.state import maybe_shutdown
from kombu.exceptions import OperationalError
from kombu.utils.scheduling import round_robin_cycle

from orchestra.cluster.spec import SYNTHESIS_QUEUE
from orchestra.cluster.store import key, patient_pool

log = logging.getLogger(__name__)

EVENT_FLUSH_S = 0.25
_EVERY_SECOND = {"interval_start": 1, "interval_step": 0, "interval_max": 1}
_PROBES = {"TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3}  # macOS lacks the first
# A cut link can leave connections that Redis has forgotten. Left alone, kombu waits 26 s on such a BRPOP while the
# worker's heartbeat draws work to it, and for ever on such a subscription.
RECONNECTING = {
    **_EVERY_SECOND,
    "health_check_interval": 5,
    "socket_keepalive": True,
    "socket_keepalive_options": {getattr(socket, name): n for name, n in _PROBES.items() if hasattr(socket, name)},
}


class ChordBackend(RedisBackend):  # type: ignore[misc]
    """A result backend that only counts chords: results are in the ledger."""

    def on_task_call(self, producer: Any, task_id: str) -> None:
        """Celery subscribes to the result of each task that it sends, even an ignored one, and never lets go."""

    def add_pending_result(self, result: Any, weak: bool = False, start_drainer: bool = True) -> Any:
        return result

    def remove_pending_result(self, result: Any) -> Any:
        return result

    def _get_pool(self, **params: Any) -> redis.ConnectionPool:
        # The default pool raises when full, which strands a chord.
        return patient_pool(self.app.conf.broker_url)


class SynthesisFirst(round_robin_cycle):  # type: ignore[misc]
    """Provider queues take turns, and callbacks go before them all: each one ends a row and calls no model."""

    def consume(self, n: int) -> list[str]:
        return sorted(super().consume(n), key=lambda queue: queue != SYNTHESIS_QUEUE)


class PromptReconnection(bootsteps.Step):  # type: ignore[misc]
    """Tries every second. Celery waits up to half a minute on a Redis that is down, and spins on one that is full."""

    def __init__(self, consumer: Any, **_: Any) -> None:
        consumer.ensure_connected = self._connect

    def create(self, consumer: Any) -> None:
        mailbox = consumer.blueprint.steps[Control.name].box
        mailbox.loop = partial(self._keep_listening, mailbox, mailbox.loop)

    def _keep_listening(self, mailbox: Any, listen: Callable[[Any], None], consumer: Any) -> None:
        """On gevent, the listener for Flower's commands dies with its connection, and prints a traceback."""
        while True:
            try:
                listen(consumer)
            except (OperationalError, redis.RedisError, *consumer.connection_errors) as error:
                log.debug("lost the subscription to Flower's commands: %s", error)
                if mailbox._node_shutdown.wait(1):
                    return
            else:
                return

    def _connect(self, link: Any) -> Any:
        while True:
            link.ensure_connection(callback=maybe_shutdown, **_EVERY_SECOND)
            try:
                link.default_channel.client.set(key("nothing"), "", px=1)
            except redis.OutOfMemoryError:
                maybe_shutdown()
                time.sleep(1)
            else:
                return link


class BufferedEvents(bootsteps.StartStopStep):  # type: ignore[misc]
    """On gevent Celery publishes task events one by one, which doubles the cost of a task."""

    requires = ("celery.worker.consumer.events:Events",)
    _timer: Any = None  # Celery also stops steps that it has not started

    def start(self, consumer: Any) -> None:
        consumer.event_dispatcher.buffer_group = frozenset({"task"})
        consumer.event_dispatcher.buffer_limit = float("inf")
        self._timer = consumer.timer.call_repeatedly(EVENT_FLUSH_S, self._flush, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
        self._flush(consumer)

    def _flush(self, consumer: Any) -> None:
        if dispatcher := consumer.event_dispatcher:
            try:
                dispatcher.flush()
            except Exception as error:
                # Events only feed Flower. Kept through a long outage, they would fill the worker's memory.
                log.debug("dropped task events: %s", error)
                dispatcher._group_buffer.clear()
