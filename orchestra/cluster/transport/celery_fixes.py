"""Every reach into Celery's and kombu's internals. Each has a test that fails without it."""

from __future__ import annotations

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from queue import Empty
from typing import Any
from urllib.parse import quote, urlsplit

import redis
from celery import Celery, bootsteps
from celery.backends.base import BaseBackend
from celery.worker.consumer import Control
from celery.worker.state import maybe_shutdown
from kombu.exceptions import BatchPublishError, OperationalError
from kombu.transport import redis as kombu_redis
from kombu.utils.json import loads
from kombu.utils.scheduling import round_robin_cycle

from orchestra.cluster.ledger.primary import primary_at
from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE
from orchestra.cluster.ledger.store import key

log = logging.getLogger(__name__)

REDIS_ERRORS = (redis.RedisError, OperationalError, BatchPublishError)
EVENT_FLUSH_S = 0.25
MOST_FETCHED = 16  # messages at a time; more would let one worker take all of a small batch
_LEDGER_ONLY = ("max_connections", "timeout", "retry_on_timeout")  # of a URL's options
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


def broker_url(url: str) -> str:
    """The whole URL goes as the password: the one part that Celery keeps out of its logs and replies to Flower."""
    first_server = urlsplit(primary_at(url).address.partition(";")[0]).netloc
    return f"redis://:{quote(url, safe='')}@{first_server}/{primary_at(url).options.get('db', 0)}"


class PrimaryChannel(kombu_redis.Channel):  # type: ignore[misc]
    """Connects as the ledger does. kombu's own connections stay with a demoted primary, and trust any certificate."""

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        primary = primary_at(self.connection.client.password)
        self.connection_class = primary.link_class
        options = {name: value for name, value in primary.options.items() if name not in _LEDGER_ONLY}
        return {**super()._connparams(asynchronous), "password": None, **options}


class PrimaryTransport(kombu_redis.Transport):  # type: ignore[misc]
    Channel = PrimaryChannel


class App(Celery):  # type: ignore[misc]
    _producer: ContextVar[Any] = ContextVar("producer", default=None)

    @contextmanager
    def publishing_together(self) -> Iterator[None]:
        """Send the block's messages in one round trip. A chord ignores the producer that it is given."""
        with self.producer_or_acquire() as producer, producer.batch():
            token = self._producer.set(producer)
            try:
                yield
            finally:
                self._producer.reset(token)

    def producer_or_acquire(self, producer: Any = None) -> Any:
        return super().producer_or_acquire(producer or self._producer.get())


class ChordBackend(BaseBackend):  # type: ignore[misc]
    """A result backend that keeps nothing, since the ledger holds the results and counts a chord's steps.

    Celery's Redis backend would count them again, in five more round trips, and keep a subscription for each task.
    """

    def apply_chord(self, *_: Any, **__: Any) -> None:
        pass

    def store_result(self, *_: Any, **__: Any) -> None:
        pass


def run_callback(consumer: Any, request: Any, work: Callable[[], str]) -> None:
    """Run the callback of a task's chord here and now, and tell Flower of it as a task of its own."""
    if not request.chord:
        work()
        return
    options = request.chord["options"]

    def tell(event: str, **fields: Any) -> None:
        if dispatcher := consumer.event_dispatcher:
            dispatcher.send(event, uuid=options["task_id"], **fields)

    family = {"root_id": options["root_id"], "parent_id": request.id}
    tell("task-received", name=request.chord["task"], args=options["argsrepr"], kwargs="{}", retries=0, **family)
    tell("task-started")
    start = time.monotonic()
    tell("task-succeeded", result=repr(work()), runtime=time.monotonic() - start)


class SynthesisFirst(round_robin_cycle):  # type: ignore[misc]
    """Provider queues rotate, and callbacks go before them all: each one ends a row and calls no model."""

    def consume(self, n: int) -> list[str]:
        return sorted(super().consume(n), key=lambda queue: queue != SYNTHESIS_QUEUE)


class BulkFetching(bootsteps.StartStopStep):  # type: ignore[misc]
    """kombu fetches one message for each pass of the event loop, so a busy worker cannot refill its slots."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        channel = consumer.task_consumer.channel
        try:
            channel.client.lmpop(1, key("no_queue"), direction="RIGHT")
        except redis.ResponseError:  # before Redis 7, or denied
            return
        channel._brpop_start = partial(self._ask, channel, consumer.pool._pool)
        channel._brpop_read = channel.handlers["BRPOP"] = partial(self._deliver, channel)

    def _ask(self, channel: Any, pool: Any) -> None:
        if queues := channel._queue_cycle.consume(len(channel.active_queues)):
            # No more than can start at once, or they would wait here while another worker is idle.
            count = max(1, min(pool.free_count(), MOST_FETCHED))
            link = channel._in_poll = channel.client.connection
            channel._brpop_sent_at = time.monotonic()
            link.send_command("BLMPOP", channel.brpop_timeout, len(queues), *queues, "RIGHT", "COUNT", count)

    def _deliver(self, channel: Any) -> None:
        try:
            reply = channel.client.connection.read_response()
        except channel.connection_errors:
            channel.client.connection.disconnect()
            raise
        finally:
            channel._in_poll = None
        if not reply:
            raise Empty
        queue, messages = reply[0].decode(), reply[1]
        channel._queue_cycle.rotate(queue)
        for message in messages:
            channel.connection._deliver(loads(message), queue)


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
            except (*REDIS_ERRORS, *consumer.connection_errors) as error:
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
