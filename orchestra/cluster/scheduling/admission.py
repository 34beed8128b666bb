"""How many more steps each provider should be sent now. Shallow queues make pause, priority and fairness immediate."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from orchestra.answering.progress import Step
from orchestra.cluster.ledger.catalogue import Job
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


@dataclass
class _Opening:
    """One provider's capacity."""

    queue: str
    is_served: bool
    at_workers: int
    at_first: int
    left: int


class Capacity:
    """The capacity that each of a batch's providers had in a view, less what has been sent since."""

    def __init__(self, view: ClusterView, providers: Sequence[ProviderSpec], *, defers: bool = False) -> None:
        at_provider = capacity_to_defer if defers else capacity_at_provider
        self._openings: dict[str, _Opening] = {}
        for each in providers:
            at_workers = max(capacity_at_workers(view, each), 0)
            steps = int(max(min(at_workers, at_provider(view, each)), 0))
            self._openings[each.key] = _Opening(view.queue_for(each), view.is_served(each), at_workers, steps, steps)
        self._cooling = {each.name: 1.0 for each in providers if not view.is_up(each)}
        self._load = {each.name: view.health(each).number("flying") for each in providers}
        self._rankings: dict[tuple[str, ...], list[ProviderSpec]] = {}

    def ranked(self, job: Job, step: Step) -> list[ProviderSpec]:
        """The providers that may take a step, best first."""
        wish = (step.profile, *step.subtask.avoid_providers)
        if wish not in self._rankings:
            self._rankings[wish] = job.route(step.profile, self._cooling, self._load, step.subtask.avoid_providers)
        return self._rankings[wish]

    def total(self, providers: Iterable[ProviderSpec]) -> int:
        """Providers on the same workers share their slots, so their capacities do not simply add up."""
        added = most = 0
        for provider in providers:
            opening = self._openings[provider.key]
            added, most = added + opening.at_first, max(most, opening.at_workers)
        return min(added, most)

    def serves_any(self, providers: Iterable[ProviderSpec]) -> bool:
        return any(self._openings[each.key].is_served for each in providers)

    def choose(self, ranked: list[ProviderSpec]) -> tuple[ProviderSpec, str]:
        """The best provider with capacity, else the best that a worker serves; and its queue."""
        chosen = min(ranked, key=self._drawbacks)
        opening = self._openings[chosen.key]
        opening.left -= 1
        return chosen, opening.queue

    def _drawbacks(self, provider: ProviderSpec) -> tuple[bool, ...]:
        opening = self._openings[provider.key]
        return opening.left <= 0, not opening.at_first, not opening.is_served
