"""Builds a run's prompts again from its transcripts, so that a row need not store them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from orchestra.answering.subtask.conversation import Conversation, Setting, checksum
from orchestra.context.tree import ContextTree
from orchestra.errors import InputError
from orchestra.schemas.calls import CompletionRequest, Transcript, Turn
from orchestra.schemas.plans import SubTask
from orchestra.schemas.questions import lone_question
from orchestra.schemas.results import RunResult


@dataclass(frozen=True)
class Prompt:
    """One model call of a run."""

    transcript: Transcript
    turn: Turn
    tree: ContextTree
    request: CompletionRequest

    @property
    def is_as_sent(self) -> bool:
        """False if a hook, a scaffold or Orchestra's own wording is not what it was."""
        return checksum(self.request) == self.turn.checksum


def replay(setting: Setting, run: RunResult) -> Iterator[Prompt]:
    """Each call, in plan order. No model or tool is called, but hooks on the context and before a call are."""
    for transcript in (each for each in run.transcripts if each.turns):
        task = SubTask(id=transcript.step, question=transcript.part or run.question, role=transcript.role)
        try:
            conversation = Conversation(setting, run.asked or lone_question(run.question), task, transcript)
            for turn in transcript.turns:
                conversation.prepare(turn.shared)
                conversation.drop(turn.dropped)
                yield Prompt(transcript, turn, conversation.tree.copy(), conversation.request())
                if turn is not transcript.turns[-1]:
                    conversation.advance(turn)
        except Exception as error:
            raise InputError(
                f"cannot rebuild the prompts of {task.id} with this scenario and plugins: {error!r}"
            ) from error
