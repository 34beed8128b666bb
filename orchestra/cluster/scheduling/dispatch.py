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
        pending = ([step for step in steps if step.subtask.id not in done] for steps in progress.chains())
        chains = [steps for steps in pending if steps]
        ranked = {
            step.subtask.id: self._candidates(lease, job, progress, step, capacity)
            for steps in chains
            for step in steps
        }
        if chains:
            wanted = ranked[chains[0][0].subtask.id]
            if not (capacity.total(wanted) if needs_capacity else capacity.served.intersection(wanted)):
                self._ledger.shelve(lease, wanted, progress=progress)
                return []

        def routed(step: Step) -> tuple[Step, ProviderSpec, str]:
            provider = capacity.choose(ranked[step.subtask.id])
            return step, provider, capacity.queues[provider]

        return [Round(lease, progress, [list(map(routed, steps)) for steps in chains])]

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

    @staticmethod
    def _candidates(lease: Lease, job: Job, progress: Progress, step: Step, capacity: Capacity) -> list[ProviderSpec]:
        name = step_name(progress, step)
        turn = lease.turns_done(name)
        ranked = job.route(step.profile, capacity.cooling, capacity.load, step.subtask.avoid_providers)
        return [provider for provider in ranked if not lease.failure(name, turn, provider)] or ranked
