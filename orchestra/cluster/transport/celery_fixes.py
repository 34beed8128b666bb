"""Changes to how Celery and kombu connect and fetch, made in their internals. Each has a test that needs it."""

from __future__ import annotations

import logging
import socket
import time
from collections.abc import Callable
from functools import partial
from queue import Empty
from typing import Any
from urllib.parse import quote, urlsplit

import redis
from celery import bootsteps
from celery.worker.consumer import Control
from celery.worker.state import maybe_shutdown
from kombu.exceptions import OperationalError
from kombu.transport import redis as kombu_redis
from kombu.utils.scheduling import round_robin_cycle
from pydantic_core import from_json

from orchestra.cluster.ledger.primary import primary_at
from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE
from orchestra.cluster.ledger.store import key

log = logging.getLogger(__name__)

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
            channel.connection._deliver(from_json(message), queue)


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
            except (redis.RedisError, OperationalError, *consumer.connection_errors) as error:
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
