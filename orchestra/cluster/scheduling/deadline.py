"""Stops work of the main thread that does not end."""

from __future__ import annotations

import faulthandler
import signal
from collections.abc import Iterator
from contextlib import contextmanager

FATAL_AFTER = 4  # times the limit, in CPU seconds, which do not pass while a process is suspended


class Overdue(BaseException):
    """Not an Exception, which the work might catch."""


def _interrupt(*_: object) -> None:
    raise Overdue


def arm_deadlines() -> None:
    """Call it once, on the main thread."""
    signal.signal(signal.SIGALRM, _interrupt)
    faulthandler.register(signal.SIGPROF, chain=True)  # prints where the process was, before the signal ends it


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raises Overdue in a block that takes longer. A loop inside C cannot be interrupted, so it ends the process."""
    signal.setitimer(signal.ITIMER_PROF, FATAL_AFTER * seconds)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
