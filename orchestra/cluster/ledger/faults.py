"""Three kinds of trouble: an outage is waited out, unreadable data is set aside, and anything else is counted."""

from __future__ import annotations

import re
import zlib

import redis

from orchestra.errors import ClusterError

TRIES = 3  # of a step that raises, and of an index's build
_PARSING_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, zlib.error)
_PASSING_REFUSAL = re.compile(r"\b(OOM|READONLY|MISCONF|BUSY|LOADING|NOREPLICAS|MASTERDOWN|NOPERM)\b")


class Unreadable(ClusterError):
    """Stored data that this release cannot read. A later one may, so it must be left as it is."""

    def __init__(self, part: str, detail: str) -> None:
        shown = "".join(filter(str.isprintable, detail))[:200]
        super().__init__(f"this release cannot read the batch's {part} ({shown})")


class LacksModel(Unreadable):
    """This host cannot load the batch's embedder. Another may, or this one later."""

    OPENING = "a host "

    def __init__(self, reason: str) -> None:
        ClusterError.__init__(self, self.OPENING + "".join(filter(str.isprintable, reason)))


class reading:
    """Raises Unreadable for whatever a parser raises in its block."""

    def __init__(self, part: str) -> None:
        self._part = part

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, _PARSING_ERRORS):
            return
        if hasattr(error, "errors"):  # pydantic's, whose own text quotes the data
            first = error.errors()[0]
            detail = f"{'.'.join(map(str, first['loc'])) or self._part}: {first['msg']}"
        else:
            detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise Unreadable(self._part, detail) from error


def is_redis_outage(error: BaseException) -> bool:
    """Whether Redis is away or refuses everyone, as when it is full. It refuses a faulty command for ever."""
    if type(error) is redis.ResponseError:
        return bool(_PASSING_REFUSAL.search(str(error)))
    return isinstance(error, redis.RedisError) and not isinstance(error, redis.DataError)
