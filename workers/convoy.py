"""Lets a worker's slots share round trips to Redis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import gevent
from gevent.event import AsyncResult
from gevent.queue import Queue

from orchestra.cluster.ledger.store import Command


class Convoy:
    """Commands that are made while one round trip is out all go in the next. An idle worker's go at once."""

    def __init__(self, exchange: Callable[[Sequence[Command]], list[Any]]) -> None:
        self._exchange = exchange
        self._waiting = Queue()
        gevent.spawn(self._carry)

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        replies = AsyncResult()
        self._waiting.put((commands, replies))
        return list(replies.get())

    def _carry(self) -> None:
        while True:
            riders = [self._waiting.get()]
            riders += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            try:
                replies = iter(self._exchange([command for commands, _ in riders for command in commands]))
            except Exception as error:
                for _, result in riders:
                    result.set_exception(error)
            else:
                for commands, result in riders:
                    result.set([next(replies) for _ in commands])
