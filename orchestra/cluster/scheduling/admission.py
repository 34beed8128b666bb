"""How many more steps each provider should be sent now. Shallow queues make pause, priority and fairness immediate."""

from __future__ import annotations

import math
from collections.abc import Iterable

from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.cluster.ledger.view import LIMIT_CLOCKS, ClusterView

DEPTH = 1.5  # steps queued or running, for each live slot
PACE_AHEAD_MS = 500  # a paced provider is sent the steps whose start times come this soon
MOST_SPARE = 8  # steps kept waiting behind a provider's max_concurrency


def capacity_at_workers(view: ClusterView, provider: ProviderSpec) -> int:
    workers = view.serving(view.queue_for(provider))
    others = {queue for worker in view.workers if worker not in workers for queue in worker.queues}
    own = {queue for worker in workers for queue in worker.queues}
    # Queues that only these workers serve compete for the same slots.
    load = sum(view.queue(queue).load for queue in own - others)
    return math.ceil(DEPTH * sum(worker.slots for worker in workers)) - load


def capacity_at_provider(view: ClusterView, provider: ProviderSpec) -> float:
    health, waiting = view.health(provider), view.queue(view.queue_for(provider)).waiting
    if health.state != "healthy":
        probe_is_due = health.number("until") <= view.now and "probe" not in health.stored
        return 1 - waiting if probe_is_due else 0
    capacity = math.inf
    if concurrency := view.limit(provider, "max_concurrency"):
        capacity = concurrency + min(math.ceil(concurrency / 2), MOST_SPARE) - health.count("flying") - waiting
    if gap := health.number("gap"):
        next_start = max(view.now, *map(health.number, LIMIT_CLOCKS.values()))
        capacity = min(capacity, (view.now + PACE_AHEAD_MS - next_start) // gap + 1 - waiting)
    return capacity


def capacity_to_defer(view: ClusterView, provider: ProviderSpec) -> float:
    """A batch API has limits of its own, which the collector keeps."""
    health = view.health(provider)
    return math.inf if health.state == "healthy" or health.number("until") <= view.now else 0


class Capacity:
    """The capacity that each of a batch's providers had in a view, less what has been sent since."""

    def __init__(self, view: ClusterView, providers: Iterable[ProviderSpec], *, defers: bool = False) -> None:
        at_provider = capacity_to_defer if defers else capacity_at_provider
        self._at_workers = {provider: max(capacity_at_workers(view, provider), 0) for provider in providers}
        self._at_first = {
            each: int(max(min(capacity, at_provider(view, each)), 0)) for each, capacity in self._at_workers.items()
        }
        self._left = dict(self._at_first)
        self.queues = {each: view.queue_for(each) for each in self._left}
        self.served = set(filter(view.is_served, self._left))
        # By name, as routing takes them.
        self.cooling = {each.name: 1.0 for each in self._left if not view.is_up(each)}
        self.load = {each.name: view.health(each).number("flying") for each in self._left}

    def total(self, providers: Iterable[ProviderSpec]) -> int:
        """Providers on the same workers share their slots, so their capacities do not simply add up."""
        providers = list(providers)
        return min(sum(self._at_first[each] for each in providers), max(self._at_workers[each] for each in providers))

    def choose(self, ranked: list[ProviderSpec]) -> ProviderSpec:
        """The best provider with capacity; else the best that a worker serves."""
        chosen = min(
            ranked, key=lambda each: (self._left[each] <= 0, not self._at_first[each], each not in self.served)
        )
        self._left[chosen] -= 1
        return chosen
