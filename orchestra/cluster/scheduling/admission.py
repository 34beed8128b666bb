"""How many more steps each provider should be sent now. Shallow queues make pause, priority and fairness immediate."""

from __future__ import annotations

import math
from collections.abc import Iterable

from orchestra.cluster.ledger.spec import Pin
from orchestra.cluster.ledger.view import ClusterView

DEPTH = 1.5  # steps queued or running, for each live slot
PACE_AHEAD_MS = 500  # a paced provider is sent the steps whose turns come this soon
MOST_SPARE = 8  # steps kept waiting behind a provider's max_concurrency


def room_at_workers(view: ClusterView, pin: Pin) -> int:
    workers = view.serving(view.queue_for(pin))
    others = {queue for worker in view.workers if worker not in workers for queue in worker.queues}
    own = {queue for worker in workers for queue in worker.queues}
    # Queues that only these workers serve compete for the same slots.
    load = sum(view.queue(queue).load for queue in own - others)
    return math.ceil(DEPTH * sum(worker.slots for worker in workers)) - load


def room_at_provider(view: ClusterView, pin: Pin) -> float:
    health, waiting = view.provider(pin), view.queue(view.queue_for(pin)).waiting
    if health.state != "healthy":
        probe_is_due = health.number("until") <= view.now and "probe" not in health.stored
        return 1 - waiting if probe_is_due else 0
    room = math.inf
    if concurrency := view.limit(pin, "max_concurrency"):
        room = concurrency + min(math.ceil(concurrency / 2), MOST_SPARE) - health.count("flying") - waiting
    if gap := health.number("gap"):
        next_turn = max(view.now, health.number("next_request"), health.number("next_tokens"))
        room = min(room, (view.now + PACE_AHEAD_MS - next_turn) // gap + 1 - waiting)
    return room


class Rooms:
    """The room that each of a batch's providers had in a view, less what has been sent since."""

    def __init__(self, view: ClusterView, pins: Iterable[Pin]) -> None:
        self.view = view
        self._at_workers = {pin: max(room_at_workers(view, pin), 0) for pin in pins}
        self._at_first = {
            pin: int(max(min(room, room_at_provider(view, pin)), 0)) for pin, room in self._at_workers.items()
        }
        self._left = dict(self._at_first)

    def total(self, pins: Iterable[Pin]) -> int:
        """Providers on the same workers share their slots, so their rooms do not simply add up."""
        pins = list(pins)
        return min(sum(self._at_first[pin] for pin in pins), max(self._at_workers[pin] for pin in pins))

    def choose(self, ranked: list[Pin]) -> Pin:
        """The best provider with room; else the best that a worker serves."""
        chosen = min(
            ranked, key=lambda pin: (self._left[pin] <= 0, not self._at_first[pin], not self.view.is_served(pin))
        )
        self._left[chosen] -= 1
        return chosen
