"""A question's round as one Celery chord of chains."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from orchestra.answering.progress import Progress, Step
from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE, ProviderSpec
from orchestra.cluster.ledger.transitions import OWN_STEP, Lease, step_name
from orchestra.cluster.transport.messages import Message, Signature, chord, signature

ANSWER_TASK = "orchestra.answer"
SYNTHESISE_TASK = "orchestra.synthesise"
LABEL_CHARS = 120


@dataclass(frozen=True)
class Round:
    """A question's unfinished steps in chains, each step with its provider and that provider's queue."""

    lease: Lease
    progress: Progress
    chains: list[list[tuple[Step, ProviderSpec, str]]]

    def links(self) -> list[list[tuple[str, str]]]:
        return [[(step_name(self.progress, step), queue) for step, _, queue in steps] for steps in self.chains]

    def messages(self, epoch: int) -> Iterator[Message]:
        ref, question = self.lease.ref, self.lease.question
        # Flower's search finds a question's tasks by their ref.
        label = f"{ref} #{question.id[:LABEL_CHARS]} {question.question[:LABEL_CHARS]}"

        def task(name: str, step: str, queue: str, detail: str) -> Signature:
            return signature(name, (ref, step, epoch), queue, f"{label} | {detail}")

        def answer(step: Step, provider: ProviderSpec, queue: str) -> Signature:
            detail = f"{step.subtask.id} as {step.subtask.role} on {provider.name}"
            return task(ANSWER_TASK, step_name(self.progress, step), queue, detail)

        chains = [[answer(*routed) for routed in steps] for steps in self.chains]
        return chord(chains, task(SYNTHESISE_TASK, OWN_STEP, SYNTHESIS_QUEUE, f"round {self.progress.round}"))
