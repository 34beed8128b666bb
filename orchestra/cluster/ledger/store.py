"""The connection to Redis, and the Lua scripts through which every state change goes."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import hiredis
import redis
from pydantic_core import PydanticSerializationError, to_json
from redis.backoff import AbstractBackoff, ConstantBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from orchestra.cluster.ledger.primary import Primary, Unfit, primary_at
from orchestra.cluster.ledger.scripts import load_script
from orchestra.errors import ClusterError

log = logging.getLogger(__name__)

PREFIX = "orchestra:v1:"  # the version of everything stored; common.lua describes the keys
RETENTION_S = 7 * 24 * 3600
POOL_SIZE = 32
Command = tuple[str | bytes | int, ...]


def key(*parts: object) -> str:
    return PREFIX + ":".join(map(str, parts))


class _AnnouncedBackoff(AbstractBackoff):
    """Retries four times a second, and says now and then that it is waiting."""

    def __init__(self, primary: Primary, on_outage: Callable[[], None]) -> None:
        self._primary = primary
        self._on_outage = on_outage
        self._quiet_until = 0.0

    def __deepcopy__(self, memo: object) -> _AnnouncedBackoff:
        # redis-py copies it for each connection, and each copy would speak.
        return self

    def compute(self, failures: int) -> float:
        self._on_outage()
        if failures > 2 and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 15
            state = f"cannot be used ({self._primary.trouble})" if self._primary.trouble else "does not answer"
            log.warning("Redis at %s %s; waiting for it", self._primary.address, state)
        return 0.25


def _probe(primary: Primary) -> None:
    """Gives up at once."""
    pool = primary.pool(retry=Retry(ConstantBackoff(0.1), retries=1))
    try:
        redis.Redis(connection_pool=pool).ping()
    except redis.BusyLoadingError:
        pass
    except redis.AuthenticationError:
        raise ClusterError(f"Redis at {primary.address} refused the password, or needs one in the URL") from None
    except (Unfit, redis.ResponseError) as error:
        raise ClusterError(f"cannot use Redis at {primary.address}: {error}") from None
    except redis.RedisError as error:
        raise ClusterError(f"cannot reach Redis at {primary.address}: {error}") from None
    finally:
        pool.disconnect()


def _pack_arguments(args: dict[str, Any]) -> bytes:
    try:
        return to_json({name: value for name, value in args.items() if value is not None})
    except PydanticSerializationError as error:  # such as text that is not valid Unicode
        raise redis.DataError(str(error)) from None


def _reply_or_refusal(link: Any) -> Any:
    try:
        return link.read_response()
    except redis.ResponseError as refusal:
        return refusal


class Store:
    """Fails at once if Redis cannot be reached now; afterwards, waits out restarts, failovers and broken links."""

    def __init__(self, url: str, on_outage: Callable[[], None] = lambda: None) -> None:
        self._primary = primary = primary_at(url)
        _probe(primary)
        self.url = url
        self.address = primary.address
        patience = Retry(_AnnouncedBackoff(primary, on_outage), retries=-1)
        self.redis: Any = redis.Redis(connection_pool=primary.pool(max_connections=POOL_SIZE, retry=patience))
        self.exchange: Callable[[Sequence[Command]], list[Any]] = self._exchange  # a worker's is shared by its slots
        self._idle: list[Any] = []

    def run(self, script: str, *payloads: bytes | str, **args: Any) -> Any:
        """Run `<script>.lua`. Arguments that are None are left out. Each script is safe to repeat."""
        return self.run_each(script, [(payloads, args)])[0]

    def run_each(self, script: str, calls: Iterable[tuple[Sequence[bytes | str], dict[str, Any]]]) -> list[Any]:
        """Run a script for each (payloads, arguments), in one round trip."""
        source, digest = load_script(script)
        commands = [("EVALSHA", digest, 0, _pack_arguments(args), *payloads) for payloads, args in calls]
        replies = self.exchange(commands)
        for at, reply in enumerate(replies):
            if isinstance(reply, NoScriptError):
                replies[at] = reply = self.exchange([("EVAL", source, *commands[at][2:])])[0]
            if isinstance(reply, redis.ResponseError):
                raise reply
        return replies

    def _exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Each command's reply or refusal. redis-py's client and pool take several times the CPU of its connection."""
        packed = [b"".join(map(hiredis.pack_command, commands))]  # type: ignore[arg-type]
        try:
            link = self._idle.pop()
        except IndexError:
            pool = self.redis.connection_pool
            link = pool.connection_class(**pool.connection_kwargs)

        def attempt() -> list[Any]:
            link.send_packed_command(packed)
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

    @property
    def is_stand_in(self) -> bool:
        """Whether this is fakeredis, which evicts nothing, and keeps nothing once it stops."""
        return self._primary.software == "fakeredis"

    def warnings(self) -> list[str]:
        """What is wrong with this Redis as a ledger."""
        try:
            memory = self.redis.info("memory")
        except redis.ResponseError:
            return [] if self.is_stand_in else [_UNCHECKED]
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


_UNCHECKED = (
    "could not check whether Redis may evict keys, since it refuses INFO: "
    "allow INFO, or make sure that maxmemory-policy is noeviction"
)
FULL = "Redis is full, so work waits: raise its maxmemory, run `orchestra cache clear`, or delete finished batches"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn Redis's refusals into errors for the user."""
    try:
        yield
    except redis.OutOfMemoryError:
        raise ClusterError(FULL) from None
    except redis.RedisError as error:
        raise ClusterError(f"Redis refused a command: {error}") from None
