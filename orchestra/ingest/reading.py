"""Reads many files at once, from the cache where it can, and hands them over in their own order."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from orchestra.errors import InputError
from orchestra.ingest.cache import Cache
from orchestra.ingest.document import Document, Options
from orchestra.ingest.files import Found
from orchestra.ingest.formats import checked_size
from orchestra.ingest.limits import Limits
from orchestra.ingest.packing import unpack
from orchestra.ingest.pool import Pool
from orchestra.ingest.progress import Progress

MAX_READERS = 8
_BYTES_PER_READER = 50_000  # less is read sooner than another process starts
_AHEAD = 256  # files that may wait in memory behind a slow one


def read_files(
    files: Sequence[Found], options: Options, limits: Limits, cache: Cache | None, progress: Progress
) -> Generator[tuple[Found, Document | str]]:
    """Each file with its document, or with the reason that it has none."""
    pool = Pool(limits)

    def outcome(file: Found) -> Document | str:
        try:
            return file.problem or _read(file.path, options, pool, cache)
        except InputError as error:
            return str(error).removeprefix(str(file.path.absolute())).lstrip(": ")
        except OSError as error:
            return error.strerror or "it cannot be read"

    # The pool closes first, which frees the threads that wait for it.
    with ThreadPoolExecutor(_readers_for(files)) as threads, closing(pool):
        submitted = (threads.submit(outcome, file) for file in files)
        ahead: deque[Future[Document | str]] = deque()
        try:
            for done, file in enumerate(files):
                ahead.extend(islice(submitted, _AHEAD - len(ahead)))
                while not wait([ahead[0]], timeout=0.2).done or progress.is_due():
                    progress.show(done + sum(future.done() for future in ahead), file.path)
                yield file, ahead.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            if cache:
                cache.trim()


def _read(path: Path, options: Options, pool: Pool, cache: Cache | None) -> Document:
    size = checked_size(path)
    key = cache.key(path, options) if cache else ""
    if cache and (document := cache.get(key)):
        return document
    packed = pool.read(path, size, options)
    document = unpack(packed)
    if cache and document.repeatable and cache.key(path, options) == key:  # it may have been saved meanwhile
        cache.put(key, packed)
    return document


def _readers_for(files: Sequence[Found]) -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    size = 0
    for file in files:
        with suppress(InputError, OSError):
            size += 0 if file.problem else checked_size(file.path)
    return min(cores, MAX_READERS, 1 + size // _BYTES_PER_READER)
