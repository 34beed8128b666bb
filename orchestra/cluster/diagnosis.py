"""Says what holds a batch back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from orchestra.cluster.spec import Pin
from orchestra.cluster.view import BatchView, ClusterView


@dataclass(frozen=True)
class Bottleneck:
    name: str
    detail: str


def provider_troubles(view: ClusterView, pins: Iterable[Pin]) -> str:
    def trouble(pin: Pin) -> str:
        if not view.is_served(pin):
            return f"no live worker serves {pin.name} ({pin.model})"
        return f"{pin.name} is {view.provider(pin).state} ({view.provider(pin).reason})"

    return "; ".join(trouble(pin) for pin in pins if not view.is_up(pin))


def find_bottleneck(view: ClusterView, batch: BatchView) -> Bottleneck | None:
    """None for a batch that is not waiting for anything."""
    if batch.state in ("finished", "paused"):
        return None
    if not view.controllers:
        return Bottleneck("no_controller", "no controller is running: start `orchestra controller`")
    if batch.state != "running":
        return None
    # With nothing left to admit, only the providers that parked questions wait for matter.
    stuck = [batch.pins_of(lane) for lane in batch.lanes if not batch.count("todo")]
    for pins in (list(batch.spec.pins), *stuck):
        if not any(map(view.is_up, pins)):
            return _outage(view, pins)
    return None


def _outage(view: ClusterView, pins: list[Pin]) -> Bottleneck:
    troubles = provider_troubles(view, pins)
    states = {view.provider(pin).state for pin in pins if view.is_served(pin)}
    if not states:
        return Bottleneck("no_worker", f"{troubles}: start `orchestra worker` with the same providers")
    return Bottleneck("misconfigured" if states == {"parked"} else "cooldown", troubles)
