"""Celery's events as Flower keeps them, in bounded memory."""

from __future__ import annotations

import threading
from typing import Any

from celery import Celery
from flower.events import Events
from tornado.ioloop import IOLoop, PeriodicCallback

MAX_TASKS = 5000
MAX_WORKERS = 1000
MAX_PENDING_EVENTS = 5000
FORGET_AFTER_MS = 60_000


class BoundedEvents(Events):  # type: ignore[misc]
    def __init__(self, app: Celery, loop: IOLoop) -> None:
        # Workers send events unasked.
        super().__init__(
            app, loop, enable_events=False, max_tasks_in_memory=MAX_TASKS, max_workers_in_memory=MAX_WORKERS
        )
        self._pending = threading.Semaphore(MAX_PENDING_EVENTS)
        self._absent: set[str] = set()

    def on_event(self, event: dict[str, Any]) -> None:
        """Drops events that come faster than they can be filed. No total of ours rests on them."""
        if self._pending.acquire(blocking=False):
            self.io_loop.add_callback(self._file, event)

    def _file(self, event: dict[str, Any]) -> None:
        self._pending.release()
        self.state.event(event)

    def forget_departed_workers(self, inspected: dict[str, Any]) -> None:
        PeriodicCallback(lambda: self.sweep(inspected), FORGET_AFTER_MS).start()

    def sweep(self, inspected: dict[str, Any]) -> None:
        """Forgets the workers that were also absent at the last sweep. Each restart brings a new name."""
        state = self.state
        by_worker = (state.counter, state.workers, state.tasks_by_worker, inspected)
        alive = {worker.hostname for worker in state.alive_workers()}
        absent = {name for table in by_worker for name in table} - alive
        departed = absent & self._absent
        self._absent = absent - departed
        state.metrics.remove_workers(departed)
        for table in by_worker:
            for name in departed:
                table.pop(name, None)
