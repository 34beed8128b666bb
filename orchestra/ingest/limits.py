"""What a reader's process may use. Each limit holds even while the reader is stuck inside a library."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

SECONDS, SECONDS_PER_MB = 120, 10
MEMORY_MB = 2000
TIMED_OUT = b"Timeout ("  # how faulthandler starts its report


class Limits(NamedTuple):
    seconds: float | None = None  # for each file; by default it grows with the file
    memory_mb: int = MEMORY_MB

    def seconds_for(self, size: int) -> float:
        return self.seconds or SECONDS + SECONDS_PER_MB * (size // 1_000_000)


class _Clock:
    """Ends this process when its time is up. Until it is started, as outside a reader's process, it does nothing."""

    def __init__(self) -> None:
        self._report_to: int | None = None
        self._deadline = 0.0

    def start(self, seconds: float, report_to: int) -> None:
        self._report_to, self._deadline = report_to, time.monotonic() + seconds
        faulthandler.dump_traceback_later(min(max(seconds, 0.001), 1e6), exit=True, file=report_to)

    def stop(self) -> None:
        self._report_to = None
        faulthandler.cancel_dump_traceback_later()

    @contextmanager
    def paused(self, at_most: float) -> Iterator[None]:
        report_to, left = self._report_to, self._deadline - time.monotonic()
        if report_to is not None:
            self.start(left + at_most, report_to)
        try:
            yield
        finally:
            if report_to is not None:
                self.start(left, report_to)


clock = _Clock()


def confine(memory_mb: int, lifeline: int) -> None:
    """`lifeline` is a pipe whose other end only the parent holds. Other systems have neither of these means."""
    if sys.platform == "linux":
        import fcntl
        import resource

        inherited, hard = resource.getrlimit(resource.RLIMIT_DATA)
        most = min(memory_mb * 1_000_000, sys.maxsize if inherited == resource.RLIM_INFINITY else inherited)
        resource.setrlimit(resource.RLIMIT_DATA, (most, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # When the pipe closes, the kernel kills this process's group, Tesseract included.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
