"""Settings of the interpreter that shorten the start and the end of our own processes. A library user gets none."""

from __future__ import annotations

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

YOUNG_OBJECTS = 10_000  # at Python's own threshold, the collector keeps walking modules, and the calls in flight


def tune_process() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # or Python takes every class and function apart, just before the system frees them
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # 2 ** 16 cycles; numpy's idle threads would spin for 0.1 s


@contextmanager
def lasting_imports() -> Iterator[None]:
    """For a service's imports, which make little garbage and stay until it ends."""
    gc.disable()
    from importlib import metadata

    # gevent, kombu, Celery and pydantic look for their plugins many times, and each look reads every installed package.
    scan = metadata.entry_points
    scanned = cache(scan)
    metadata.entry_points = lambda **wanted: scanned().select(**wanted) if wanted else scanned()  # type: ignore[assignment]
    try:
        yield
    finally:
        metadata.entry_points = scan
        gc.freeze()
        gc.enable()
