"""The dashboard's way to Redis: off Tornado's loop, and failing where a worker would wait."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn, TypeVar

from orchestra.cluster.ledger.store import Store, plain_errors
from orchestra.errors import ClusterError
from orchestra.local.archive import ArchivingStore
from orchestra.local.launch import ARCHIVE_VARIABLE

T = TypeVar("T")
THREADS = 4
PATIENCE_S = 8


class Reader:
    def __init__(self, url: str) -> None:
        self.store = (ArchivingStore if ARCHIVE_VARIABLE in os.environ else Store)(url, on_outage=self._give_up)
        self._threads = ThreadPoolExecutor(THREADS)
        self._long_threads = ThreadPoolExecutor(THREADS)

    async def run(self, work: Callable[[Store], T]) -> T:
        """Raises ClusterError if Redis does not answer."""
        try:
            with plain_errors():
                return await asyncio.wait_for(asyncio.wrap_future(self._threads.submit(work, self.store)), PATIENCE_S)
        except TimeoutError:
            self._give_up()

    async def run_long(self, work: Callable[[Store], T]) -> T:
        """For work that reads a whole batch. It has no time limit, and holds up no other request."""
        with plain_errors():
            return await asyncio.wrap_future(self._long_threads.submit(work, self.store))

    def _give_up(self) -> NoReturn:
        raise ClusterError(f"Redis at {self.store.address} does not answer")
