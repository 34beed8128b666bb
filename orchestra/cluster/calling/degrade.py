"""Rests a provider whose replies have degraded. Poor replies are better than none, so the last one up works on."""

from __future__ import annotations

from collections.abc import Sequence

from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import ClusterView
from orchestra.schemas.calls import ThrottleEvent

DEGRADED_FOR_S = 5


def cool_degraded(
    store: Store, view: ClusterView, ref: str, degraded: str, eligible: Sequence[ProviderSpec], event: ThrottleEvent
) -> None:
    """Cool the provider with the key `degraded`, if the step that noticed and every running batch have another.

    Which are up is left to the script: providers that slow down together would each find the other up in `view`.
    """
    groups = [eligible, *(batch.spec.providers for batch in view.batches.values() if batch.state == "running")]
    store.run(
        "degrade",
        provider=degraded,
        alternatives=[
            [each.key for each in group if each.key != degraded and view.is_served(each)]
            for group in groups
            if any(each.key == degraded for each in group)
        ],
        reason=f"degraded replies: {', '.join(event.reasons)}",
        wait_ms=DEGRADED_FOR_S * 1000,
        ref=ref,
        event=event.model_dump_json(),
    )
