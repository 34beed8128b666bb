"""An import of many seconds in a running worker, where it would hold up every heartbeat and lose each call's lease."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_RUN_S = 0.05
_one_at_a_time = threading.RLock()


class _Pauser:
    """Finds no module, but is asked about each. Under gevent, its sleep lets the other greenlets run."""

    def __init__(self) -> None:
        self._paused_at = time.monotonic()

    def find_spec(self, *_: object) -> None:
        if time.monotonic() - self._paused_at > _LONGEST_RUN_S:
            time.sleep(0.001)
            self._paused_at = time.monotonic()


@contextmanager
def pausing_between_modules() -> Iterator[None]:
    with _one_at_a_time:
        sys.meta_path.insert(0, pauser := _Pauser())
        try:
            yield
        finally:
            sys.meta_path.remove(pauser)
