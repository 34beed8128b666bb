"""Chooses a provider for each step of a round, and sends the round to the workers."""

from __future__ import annotations

from collections.abc import Sequence

from orchestra.answering.progress import Progress, Step
from orchestra.cluster.ledger.catalogue import Job
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.cluster.ledger.transitions import Lease, Ledger, step_name
from orchestra.cluster.scheduling.admission import Capacity
from orchestra.cluster.transport.canvas import Round
from orchestra.cluster.transport.messages import Message, send


class Dispatcher:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def route(
        self, lease: Lease, job: Job, progress: Progress, capacity: Capacity, *, needs_capacity: bool
    ) -> list[Round]:
        """The round to send; or none, with the question shelved, if no provider can take its first step."""
        done = lease.outcomes(progress)
        chains: list[list[tuple[Step, ProviderSpec, str]]] = []
        for steps in progress.chains():
            routed: list[tuple[Step, ProviderSpec, str]] = []
            for step in steps:
                if step.subtask.id in done:
                    continue
                wanted = _untried(capacity.ranked(job, step), lease, step_name(progress, step))
                is_first = not (chains or routed)
                if is_first and not (capacity.total(wanted) if needs_capacity else capacity.serves_any(wanted)):
                    self._ledger.shelve(lease, wanted, progress=progress)
                    return []
                routed.append((step, *capacity.choose(wanted)))
            if routed:
                chains.append(routed)
        return [Round(lease, progress, chains)]

    def send(self, rounds: Sequence[Round]) -> None:
        """Record the rounds in one round trip, and publish their chords in another."""
        if not rounds:
            return
        epochs = self._ledger.send([(each.lease, each.progress, each.links()) for each in rounds])
        messages = list[Message]()
        for each, epoch in zip(rounds, epochs, strict=True):
            if epoch is not None:
                messages += each.messages(epoch)
        send(self._ledger.store, messages)


def _untried(ranked: list[ProviderSpec], lease: Lease, step: str) -> list[ProviderSpec]:
    """Those that have not given up the step's next turn; all of them, if each has."""
    turn = lease.turns_done(step)
    return [provider for provider in ranked if not lease.failure(step, turn, provider)] or ranked
