"""Connections that stay with Redis's primary. The ledger, Celery's broker and Flower all use them.

To its user, a server that has stopped being the primary looks like a broken connection. Every user already answers
that by connecting again, which looks the host name up, or asks the sentinels, anew.
"""

from __future__ import annotations

import math
import re
import time
from functools import lru_cache
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from orchestra.cluster.ledger.address import BAD_OPTION, Address, read_address
from orchestra.errors import InputError

ROLE_CHECK_S = 5  # a process that only reads is never told READONLY
SENTINEL_CHECK_S = 1  # a replaced primary takes writes, and loses them, until the sentinels demote it
SENTINEL_TIMEOUT_S = 1
SILENT_SENTINELS_S = 10
# In a script's or a transaction's error, the code may come after other words. redis-py sees to LOADING.
_NOT_NOW = re.compile(r"(?:^|: -?|-)(READONLY|MASTERDOWN|NOREPLICAS|UNBLOCKED|BUSY) ")
_DENIED = re.compile(r"^NOPERM |ACL failure in script|The user executing the script can't")
_CLUSTER_MODE = (
    "it runs in Cluster mode, where a script cannot use all the keys of a batch; "
    "use a single primary, with Sentinel for failover"
)
_UNFIT = {
    ("mode", "cluster"): _CLUSTER_MODE,
    ("mode", "sentinel"): "it is a sentinel; name it as sentinel://HOST:PORT?master_name=NAME",
    ("role", "replica"): "it is a read-only replica, and the URL must lead to the primary",
}


class Unfit(redis.ConnectionError):
    """Something answers, but it is not a primary that takes writes."""


class Sentinels:
    def __init__(self, address: Address) -> None:
        self._name = address.master_name
        limits: dict[str, Any] = {"socket_timeout": SENTINEL_TIMEOUT_S, "socket_connect_timeout": SENTINEL_TIMEOUT_S}
        self._clients: list[tuple[str, Any]] = [
            (f"{each['host']}:{each['port']}", redis.Redis(**each | limits, protocol=2, retry=Retry(NoBackoff(), 0)))
            for each in address.sentinels
        ]
        self._known: tuple[str, int] | None = None
        self._fresh_until = 0.0

    def primary(self) -> tuple[str, int]:
        """While the sentinels name none, the last one that they named."""
        if self._known and time.monotonic() < self._fresh_until:
            return self._known
        self._fresh_until = time.monotonic() + SILENT_SENTINELS_S  # meanwhile other threads go on with the known one
        problems, pause = [], SILENT_SENTINELS_S
        for place, client in self._clients:
            try:
                state = client.sentinel_master(self._name)
            except redis.AuthenticationError:
                problems.append(f"{place} refused the URL's sentinel_password, or needs one")
            except redis.RedisError as error:
                problems.append(f"{place}: {error}")
            else:
                pause = SENTINEL_CHECK_S
                if state["is_sdown"]:
                    problems.append(f"{place} says that it is down")
                    continue
                self._known = state["ip"], state["port"]
                self._clients = sorted(self._clients, key=lambda each: each[0] != place)
                break
        self._fresh_until = time.monotonic() + pause
        if not self._known:
            raise Unfit(f"no sentinel names a primary for {self._name!r} ({'; '.join(problems)})")
        return self._known


class Primary:
    """Makes connections to the primary that a URL leads to."""

    def __init__(self, url: str) -> None:
        address = read_address(url)
        self.address = address.shown
        self.software = ""  # what the server calls itself
        self.trouble = ""  # why the server that answered last was unfit
        self.link_class = _SecureLink if address.tls else _Link
        self.options = address.options | {"protocol": 2, "primary": self}
        try:
            pool = self.pool()
            pool.connection_class(**pool.connection_kwargs)
            self.sentinels = Sentinels(address) if address.sentinels else None
        except (TypeError, ValueError, redis.RedisError):
            raise InputError(BAD_OPTION) from None

    def pool(self, **defaults: Any) -> redis.ConnectionPool:
        options = {"timeout": None, "socket_connect_timeout": 2, "socket_timeout": 5} | defaults | self.options
        return redis.BlockingConnectionPool(connection_class=self.link_class, **options)  # type: ignore[no-untyped-call]


@lru_cache(maxsize=16)
def primary_at(url: str) -> Primary:
    """Shared, so that a process asks the sentinels once for all its connections."""
    return Primary(url)


class _Link(redis.Connection):
    def __init__(self, primary: Primary, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._primary = primary
        self._role_due = math.inf

    def _connect(self) -> Any:
        self._role_due = math.inf  # not in the middle of the handshake
        if self._primary.sentinels:
            self.host, self.port = self._primary.sentinels.primary()
        return super()._connect()  # type: ignore[no-untyped-call]

    def on_connect_check_health(self, check_health: bool = True) -> None:
        super().on_connect_check_health(check_health)
        self._check_role()

    def check_health(self) -> None:
        """redis-py calls this before it sends, unless the connection is subscribed."""
        if self._primary.sentinels and self._primary.sentinels.primary() != (self.host, self.port):
            raise self._leave("the sentinels name another primary")
        if time.monotonic() > self._role_due:
            self._check_role()
        super().check_health()  # type: ignore[no-untyped-call]

    def _check_role(self) -> None:
        # Unlike ROLE and INFO, HELLO needs no permission.
        self.send_command("HELLO", 2, check_health=False)  # type: ignore[no-untyped-call]
        try:
            reply = [word.decode() if isinstance(word, bytes) else str(word) for word in self.read_response()]
        except redis.ResponseError:  # Redis 5 and some proxies lack it
            reply = []
        facts = dict(zip(reply[::2], reply[1::2], strict=False))
        for fact in facts.items():
            if fact in _UNFIT:
                raise self._leave(_UNFIT[fact])
        self._primary.trouble, self._primary.software = "", facts.get("server", "")
        self._role_due = time.monotonic() + ROLE_CHECK_S

    def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            return super().read_response(*args, **options)
        except redis.ResponseError as error:
            said = f"{error.status_code} {error}"
            if refusal := _NOT_NOW.search(said):
                raise self._leave(f"it answers {refusal[1]}") from None
            if "not allowed in cluster mode" in said:  # SELECT, which comes before HELLO
                raise self._leave(_CLUSTER_MODE) from None
            if _DENIED.search(said):
                cause = str(error).partition(" script: ")[0] if "user executing" in said else str(error)
                raise NoPermissionError(
                    f"{cause}. Give the Redis user the ACL rule in docs/redis.md; `ACL LOG` shows what was denied"
                ) from None
            raise

    def _leave(self, reason: str) -> Unfit:
        self.disconnect()  # type: ignore[no-untyped-call]
        self._primary.trouble = reason
        return Unfit(reason)


class _SecureLink(_Link, redis.SSLConnection):
    pass
