"""A worker's or controller's sign of life."""

from __future__ import annotations

import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable, Sequence

import redis

from orchestra.cluster.ledger.store import key
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.ledger.view import Member

log = logging.getLogger(__name__)

BEATS_PER_LEASE = 8


def member_name(kind: str) -> str:
    # Containers reuse host names and process ids, and a restarted process must not pass for the dead one.
    return f"{kind}-{os.getpid()}-{secrets.token_hex(2)}@{socket.gethostname()}"


class Heartbeat:
    """Advertises a member and renews its leases, from `start` to `stop`."""

    def __init__(
        self, ledger: Ledger, describe: Callable[[], Member], received: Callable[[], Sequence[Sequence[object]]] = list
    ) -> None:
        self._ledger = ledger
        self._describe = describe
        self._received = received
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)

    def start(self) -> None:
        self._ledger.heartbeat(self._describe(), first=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()
        self._ledger.store.redis.zrem(key("member_expiry"), self._ledger.holder)
        self._ledger.store.redis.hdel(key("members"), self._ledger.holder)

    def _beat(self) -> None:
        while not self._stopped.wait(self._ledger.lease_ms / 1000 / BEATS_PER_LEASE):
            try:
                self._ledger.heartbeat(self._describe(), self._received())
            except redis.RedisError as error:
                log.warning("heartbeat refused: %s", error)
