"""The connection to Redis, and the Lua scripts through which every state change goes."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import AbstractBackoff, ConstantBackoff
from redis.commands.core import Script
from redis.retry import Retry

from orchestra.errors import ClusterError, InputError

log = logging.getLogger(__name__)

PREFIX = "orchestra:v1:"  # the version of everything stored; lua/common.lua describes the keys
RETENTION_S = 7 * 24 * 3600
POOL_SIZE = 32
_LUA = Path(__file__).with_name("lua")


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


def patient_pool(url: str, on_outage: Callable[[], None] = lambda: None) -> redis.ConnectionPool:
    """Connections that wait for a free one, and for Redis to come back."""
    return _pool(url, Retry(_AnnouncedBackoff(without_secrets(url), on_outage), retries=-1))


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
        self.redis: Any = redis.Redis(connection_pool=patient_pool(url, on_outage))
        self._scripts: dict[str, Script] = {}

    def run(self, script: str, *payloads: bytes | str, **args: Any) -> Any:
        """Run `lua/<script>.lua`. Arguments that are None are left out. Each script is safe to repeat."""
        if script not in self._scripts:
            source = "".join((_LUA / f"{name}.lua").read_text("utf-8") for name in ("common", script))
            self._scripts[script] = self.redis.register_script(source)
        given = {name: value for name, value in args.items() if value is not None}
        return self._scripts[script](args=(json.dumps(given), *payloads))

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
