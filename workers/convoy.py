"""Lets a worker's slots share round trips to Redis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import gevent
from gevent.hub import Waiter
from gevent.queue import Queue

from orchestra.cluster.ledger.store import Command


class Convoy:
    """Commands that are made while one round trip is out all go in the next. An idle worker's go at once."""

    def __init__(self, exchange: Callable[[Sequence[Command]], list[Any]]) -> None:
        self._exchange = exchange
        self._waiting = Queue()
        gevent.spawn(self._carry)

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        slot = Waiter()  # an AsyncResult costs nearly twice as much, for timeouts and several listeners
        self._waiting.put((commands, slot))
        replies: list[Any] = slot.get()
        return replies

    def _carry(self) -> None:
        soon = gevent.get_hub().loop.run_callback  # only the hub may wake a Waiter
        while True:
            riders = [self._waiting.get()]
            riders += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            try:
                replies = iter(self._exchange([command for commands, _ in riders for command in commands]))
            except Exception as error:
                for _, slot in riders:
                    soon(slot.throw, error)
            else:
                for commands, slot in riders:
                    soon(slot.switch, list(islice(replies, len(commands))))
