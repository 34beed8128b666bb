"""The connection to Redis, and the Lua scripts through which every state change goes."""

from __future__ import annotations

import hashlib
import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import AbstractBackoff, ConstantBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from orchestra.errors import ClusterError, InputError

log = logging.getLogger(__name__)

PREFIX = "orchestra:v1:"  # the version of everything stored; common.lua describes the keys
RETENTION_S = 7 * 24 * 3600
POOL_SIZE = 32
_encode = json.JSONEncoder(separators=(",", ":")).encode
Command = tuple[str | bytes | int, ...]


def key(*parts: object) -> str:
    return PREFIX + ":".join(map(str, parts))


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class _AnnouncedBackoff(AbstractBackoff):
    """Retries four times a second, and says now and then that it is waiting."""

    def __init__(self, address: str, on_outage: Callable[[], None]) -> None:
        self._address = address
        self._on_outage = on_outage
        self._quiet_until = 0.0

    def __deepcopy__(self, memo: object) -> _AnnouncedBackoff:
        # redis-py copies it for each connection, and each copy would speak.
        return self

    def compute(self, failures: int) -> float:
        self._on_outage()
        if failures > 2 and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 15
            log.warning("Redis at %s does not answer; waiting for it", self._address)
        return 0.25


def _pool(url: str, retry: Retry) -> redis.ConnectionPool:
    return redis.BlockingConnectionPool.from_url(
        url,
        max_connections=POOL_SIZE,
        timeout=None,
        retry=retry,
        protocol=2,
        socket_connect_timeout=2,
        socket_timeout=5,
    )


def _probe(url: str) -> redis.Redis:
    """A client that gives up at once. A refusal hides its cause, which may quote the password."""
    try:
        parts = urlsplit(url)
        # A bare / ? or # in a password ends the address early, and the rest of it would be printed as the path.
        if parts.scheme not in ("redis", "rediss") or url.count("@") > parts.netloc.count("@"):
            raise ValueError
        pool = _pool(url, Retry(ConstantBackoff(0.1), retries=1))
    except ValueError:
        raise InputError(
            "the Redis URL must look like redis://:PASSWORD@HOST:6379/0 (rediss:// for TLS), "
            "with any special character of the password percent-encoded"
        ) from None
    try:
        pool.connection_class(**pool.connection_kwargs)
    except (TypeError, redis.RedisError):
        raise InputError(
            "the Redis URL has an unknown option or value after its `?` (those that start with ssl_ need rediss://)"
        ) from None
    return redis.Redis(connection_pool=pool)


@cache
def _script(name: str) -> tuple[bytes, str]:
    here = Path(__file__).parent
    (script,) = here.parent.glob(f"*/{name}.lua")  # each is beside its caller
    source = (here / "common.lua").read_bytes() + script.read_bytes()
    return source, hashlib.sha1(source, usedforsecurity=False).hexdigest()


def _reply_or_refusal(link: Any) -> Any:
    try:
        return link.read_response()
    except redis.ResponseError as refusal:
        return refusal


class Store:
    """Fails at once if Redis cannot be reached now; afterwards, waits out restarts and broken links."""

    def __init__(self, url: str, on_outage: Callable[[], None] = lambda: None) -> None:
        probe = _probe(url)
        self.url = url
        self.address = without_secrets(url)
        try:
            probe.ping()
        except redis.BusyLoadingError:
            pass
        except redis.AuthenticationError:
            raise ClusterError(f"Redis at {self.address} refused the password, or needs one in the URL") from None
        except redis.RedisError as error:
            raise ClusterError(f"cannot reach Redis at {self.address}: {error}") from None
        finally:
            probe.connection_pool.disconnect()
        patience = Retry(_AnnouncedBackoff(self.address, on_outage), retries=-1)
        self.redis: Any = redis.Redis(connection_pool=_pool(url, patience))
        self.exchange: Callable[[Sequence[Command]], list[Any]] = self._exchange  # a worker's is shared by its slots
        self._idle: list[Any] = []

    def run(self, script: str, *payloads: bytes | str, **args: Any) -> Any:
        """Run `<script>.lua`. Arguments that are None are left out. Each script is safe to repeat."""
        return self.run_each(script, [(payloads, args)])[0]

    def run_each(self, script: str, calls: Iterable[tuple[Sequence[bytes | str], dict[str, Any]]]) -> list[Any]:
        """Run a script for each (payloads, arguments), in one round trip."""
        source, digest = _script(script)
        commands = [
            ("EVALSHA", digest, 0, _encode({k: v for k, v in args.items() if v is not None}), *payloads)
            for payloads, args in calls
        ]
        replies = self.exchange(commands)
        for at, reply in enumerate(replies):
            if isinstance(reply, NoScriptError):
                replies[at] = reply = self.exchange([("EVAL", source, *commands[at][2:])])[0]
            if isinstance(reply, redis.ResponseError):
                raise reply
        return replies

    def _exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Each command's reply or refusal. redis-py's client and pool take several times the CPU of its connection."""
        try:
            link = self._idle.pop()
        except IndexError:
            pool = self.redis.connection_pool
            link = pool.connection_class(**pool.connection_kwargs)

        def attempt() -> list[Any]:
            link.send_packed_command(link.pack_commands(commands))
            return [_reply_or_refusal(link) for _ in commands]

        try:
            return list(link.retry.call_with_retry(attempt, lambda _: link.disconnect()))
        except BaseException:
            link.disconnect()  # its unread replies would be taken for the next commands'
            raise
        finally:
            self._idle.append(link)

    def live_members(self) -> list[str]:
        """The names of the workers and controllers whose heartbeat has not lapsed."""
        seconds, microseconds = self.redis.time()
        names = self.redis.zrangebyscore(key("member_expiry"), seconds * 1000 + microseconds // 1000, "+inf")
        return [name.decode() for name in names]

    def warnings(self) -> list[str]:
        """What is wrong with this Redis as a ledger."""
        try:
            memory = self.redis.info("memory")
        except redis.ResponseError:  # fakeredis and some hosted servers have no INFO
            return []
        if not memory.get("maxmemory"):
            return []
        if memory["maxmemory_policy"] != "noeviction":
            return [
                f"Redis may evict keys (maxmemory-policy {memory['maxmemory_policy']}), and rows with them: "
                "set maxmemory-policy to noeviction"
            ]
        return [FULL] if memory["used_memory"] >= 0.98 * memory["maxmemory"] else []

    def close(self) -> None:
        self.redis.connection_pool.disconnect()
        for link in self._idle:
            link.disconnect()


FULL = "Redis is full, so work waits: raise its maxmemory, or delete finished batches"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn Redis's refusals into errors for the user."""
    try:
        yield
    except redis.OutOfMemoryError:
        raise ClusterError(FULL) from None
    except redis.RedisError as error:
        raise ClusterError(f"Redis refused a command: {error}") from None
