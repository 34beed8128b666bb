"""What a batch has waiting for the providers' batch APIs, in figures and in words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.view import BatchView, ClusterView, Deferred
from orchestra.text.durations import duration


class Waiting(NamedTuple):
    """The calls that wait for one provider."""

    provider: str  # its name
    calls: int  # at the provider
    unsent: int
    since: float  # when the oldest of those was sent; zero if none is
    seconds: int  # since then
    trouble: str

    def __str__(self) -> str:
        if not self.calls:
            return f"{_calls(self.unsent)} to send to {self.provider}"
        unsent = f", and {self.unsent:,} still to send" if self.unsent else ""
        return f"{_calls(self.calls)} at {self.provider} for {duration(self.seconds)}{unsent}"


def _calls(count: int) -> str:
    return f"{count:,} call{'s' * (count != 1)}"


def waiting_at(view: ClusterView, provider: ProviderSpec, batches: Iterable[BatchView]) -> Waiting | None:
    parts: list[Deferred] = [each for batch in batches for each in batch.deferred if each.provider == provider.key]
    calls, unsent = sum(each.out for each in parts), sum(each.unsent for each in parts)
    if not (calls or unsent):
        return None
    since = min((each.since for each in parts if each.since), default=0)
    seconds = max(round((view.now - since) / 1000), 0) if since else 0
    return Waiting(provider.name, calls, unsent, since, seconds, max(each.trouble for each in parts))


def find_waiting(view: ClusterView, batch: BatchView) -> list[Waiting]:
    return list(filter(None, (waiting_at(view, provider, [batch]) for provider in batch.spec.providers)))


def is_at_a_provider(store: Store, batch_id: str) -> bool:
    """Whether a worker has anything left to send, fetch, cancel or delete there. The batch itself may be gone."""
    return any(desk.decode().partition(":")[0] == batch_id for desk in store.redis.smembers(key("desks")))
