"""A step's model calls: one, or one more after each round of tools."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from pydantic_core import to_json

from orchestra.answering.subtask.conversation import Conversation, Setting, checksum
from orchestra.answering.subtask.sharing import SharedStates, States
from orchestra.answering.subtask.sources import check_sources
from orchestra.answering.subtask.toolbox import run_tools
from orchestra.context.field_prompt import keyed
from orchestra.plugins.hooks import Chunk
from orchestra.schemas.calls import AgentResponse, CompletionRequest, ToolCall, Transcript, Turn, changed, marks
from orchestra.schemas.plans import SubTask
from orchestra.schemas.questions import Question

log = logging.getLogger(__name__)


class Caller(ABC):
    """Gets a step's requests answered. It may raise to pause the step, which is then run again from its start."""

    @abstractmethod
    def call(self, request: CompletionRequest, profile_name: str) -> AgentResponse: ...

    def window(self, profile_name: str) -> int | None:
        """The tokens that a prompt may take, if that is known."""
        return None

    def once(self, turn: int, run_tools: Callable[[], Turn]) -> Turn:
        """A caller whose steps can be run again keeps the outcome, so that the tools are not."""
        return run_tools()


class _PluginError(Exception):
    """A hook or a scaffold raised, which is also how a hook vetoes a call."""


class _PluginsMayRaise(AbstractContextManager[None]):
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            log.debug("a plugin raised", exc_info=error)
            raise _PluginError(f"stopped by a plugin: {type(error).__name__}: {error}") from None


def unasked(task: SubTask, reason: str, *, refused: bool = True) -> AgentResponse:
    return AgentResponse(subtask_id=task.id, role=task.role, provider="", content=reason, refused=refused)


def converse(
    setting: Setting,
    question: Question,
    task: SubTask,
    transcript: Transcript,
    caller: Caller,
    profile: str,
    shared: SharedStates,
) -> AgentResponse:
    """The step's last reply, checked, with `transcript` filled in and attached."""
    states = transcript.scaffolds
    try:
        with _PluginsMayRaise():
            conversation = Conversation(setting, question, task, transcript)
        reply = _take_turns(conversation, caller, profile, shared)
        states = conversation.states
    except _PluginError as error:
        log.warning("%s %s", task.id, error)
        reply = unasked(task, str(error))
    reply = changed(reply, transcript=transcript, tool_calls=[])
    marks(reply).turn = transcript.first_turn + max(len(transcript.turns) - 1, 0)
    marks(reply).scaffolds = states
    return reply


def _take_turns(conversation: Conversation, caller: Caller, profile: str, shared: SharedStates) -> AgentResponse:
    hooks, turns = conversation.setting.plugins.hooks, conversation.transcript.turns
    window = caller.window(profile)
    while True:
        with _PluginsMayRaise():
            newly_seen = _newly_seen(conversation, shared) if conversation.shared else {}
            conversation.prepare(newly_seen)
            request = conversation.request()
            if dropped := conversation.fit(request, window):
                request = conversation.request()
        if hooks["chunk"]:
            request.on_chunk = partial(_announce, conversation)
        reply = caller.call(request, profile)
        # It was sent, whatever a hook now says.
        turns.append(Turn(checksum=checksum(request), dropped=dropped, shared=newly_seen))
        with _PluginsMayRaise():
            for hook in hooks["after_model_call"] if not reply.refused else ():
                # A copy of the tree: these hooks are not run when prompts are rebuilt, so they must change none.
                hook(call := replace(conversation.model_call(), context=conversation.tree.copy(), reply=reply))
                reply = call.reply or reply
        turns[-1].reply = _as_written(reply, request)
        if reply.refused or not reply.tool_calls:
            break
        turns[-1].tool_calls = _with_distinct_ids(reply.tool_calls, conversation.number)
        if conversation.is_last_turn or not conversation.tools:
            reason = f"the model still wanted tools after {len(turns)} turn(s); raise the policy's max_turns"
            reason = reason if conversation.tools else "the model called a tool, and was offered none"
            return reply.model_copy(update={"content": reason, "refused": True})
        turns[-1] = caller.once(conversation.number, partial(run_tools, conversation, turns[-1], shared))
        with _PluginsMayRaise():
            conversation.advance(turns[-1])
    if conversation.transcript.stage != "answer":
        return reply
    if not request.needs_sources:
        reply = changed(reply, subtask_id=request.subtask.id, claims=[], sources=[])
        marks(reply).from_row = True
        return reply
    return check_sources(reply, request, [*_tool_statements(conversation)])


def _newly_seen(conversation: Conversation, shared: SharedStates) -> States:
    seen = shared.seen(conversation.number, lambda: conversation.look_at(shared.read(conversation.shared)))
    return {name: state for name, state in seen.items() if state != conversation.seen.get(name)}


def _with_distinct_ids(calls: Sequence[ToolCall], turn: int) -> list[ToolCall]:
    """A result finds its call by id, and some servers give none, or the same one to all."""
    if len({call.id for call in calls if call.id}) == len(calls):
        return list(calls)
    return [call.model_copy(update={"id": f"call_{turn}_{at}"}) for at, call in enumerate(calls)]


def _tool_statements(conversation: Conversation) -> Iterator[str]:
    """What tools gave, which backs a number as a record does. A scaffold holds only the model's own words."""
    for turn in conversation.transcript.turns:
        for call, result in zip(turn.tool_calls, turn.tool_results, strict=False):
            if not (result.failed or call.name == "search" or conversation.tools[call.name][1]):
                yield result.content


def _as_written(reply: AgentResponse, request: CompletionRequest) -> str:
    """The reply in the form that was asked for, whatever the model wrapped it in."""
    if reply.refused or reply.tool_calls or reply.form != "json" or request.raw:
        return reply.content
    claims = [{"text": each.text, "confidence": each.confidence, "sources": each.sources} for each in reply.claims]
    written: dict[str, object] = {"answer": reply.content}
    if request.needs_sources:
        written |= {"claims": claims} if reply.found is None else {"claims": claims, "found": reply.found}
    if reply.look_for:
        written["look_for"] = reply.look_for
    if request.fields:
        written["fields"] = {key: reply.fields.get(field.name) for key, field in keyed(request.fields).items()}
    return to_json(written).decode()


def _announce(conversation: Conversation, provider: str, text: str) -> None:
    for hook in conversation.setting.plugins.hooks["chunk"]:
        try:
            hook(Chunk(conversation.task.id, conversation.tree.turn, provider, text))
        except Exception as error:  # let through, it would be held against the provider
            log.warning("a chunk hook failed: %r", error)
