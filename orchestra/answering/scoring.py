"""Scores a question's progress, and keeps each sub-task's better reply when a round ends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from orchestra.answering.approved import record_reader
from orchestra.answering.progress import Progress
from orchestra.answering.replies import found_nothing, has_answer, is_over_budget
from orchestra.answering.synthesis.refinement import reply_rank, shortfall
from orchestra.answering.synthesis.result import synthesize
from orchestra.retrieval.base import KnowledgeBase
from orchestra.schemas.calls import AgentResponse, marks
from orchestra.schemas.results import SynthesisResult
from orchestra.schemas.scenario import ControllerPolicy


@dataclass(frozen=True)
class Scorer:
    knowledge: KnowledgeBase
    policy: ControllerPolicy

    def score(self, progress: Progress) -> SynthesisResult:
        policy, responses = self.policy, progress.responses()
        return synthesize(
            progress.plan,
            responses,
            self.weights(progress, (id_ for reply in responses for id_ in reply.sources)),
            policy.objectives,
            policy.constraints,
            progress.spent,
            policy.total_budget,
            refinements=progress.refinements,
        )

    def weights(self, progress: Progress, ids: Iterable[str]) -> dict[str, float]:
        record = record_reader(progress.question, self.knowledge)
        return {id_: record(id_).weight for id_ in ids}

    def close_round(self, progress: Progress, done: Mapping[str, AgentResponse]) -> Progress:
        """A copy of `progress` in which this round's calls are paid for and each sub-task has its better reply."""
        growing = ("replies", "tried", "trace", "transcripts")
        closed = progress.model_copy(update={name: getattr(progress, name).copy() for name in growing})
        for step in progress.steps:
            id_ = step.subtask.id
            if (reply := done.get(id_)) is None:
                continue
            if transcript := reply.transcript:
                closed.transcripts.append(transcript)
                reply = reply.model_copy(update={"transcript": None})
                if dropped := [record for turn in transcript.turns for record in turn.dropped]:
                    closed.note(f"fit: {id_} was too long for the model, and lost {', '.join(dropped)}")
            if reply.provider and not is_over_budget(reply):
                closed.spent += step.subtask.cost
            if progress.stage in ("plan", "write", "check"):
                continue
            closed.tried.append((id_, step.aim))
            if progress.stage == "answer" or self._improves(closed, id_, reply):
                closed.replies[id_] = reply
            elif found_nothing(reply) and id_ in closed.replies and marks(closed.replies[id_]).answers_anyway:
                closed.note(f"look: {id_} found nothing, and its first reply stays for review")
            elif step.aim == "look" and not any(map(has_answer, closed.replies.values())):
                closed.replies[id_] = reply  # if it failed, nobody can say that the records hold no answer
            else:
                closed.note(f"refine: the new reply to {id_} is no better, and is dropped")
        return closed

    def _improves(self, progress: Progress, id_: str, reply: AgentResponse) -> bool:
        if (old := progress.replies.get(id_)) is None:
            return not reply.refused
        if not has_answer(reply):
            return False
        if reply_rank(reply) != reply_rank(old):
            return reply_rank(reply) > reply_rank(old)
        after = self.score(progress.model_copy(update={"replies": progress.replies | {id_: reply}}))
        return shortfall(after, self.policy.constraints) < shortfall(self.score(progress), self.policy.constraints)
