"""Runs the tools that a model asked for. Whatever goes wrong becomes a result for the model to read."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import TypeVar

from orchestra.answering.subtask.conversation import Conversation
from orchestra.answering.subtask.sharing import SharedStates, States
from orchestra.errors import InputError
from orchestra.plugins.calculator import calculator
from orchestra.plugins.glossary import Glossary
from orchestra.plugins.hooks import Hook, ToolUse
from orchestra.plugins.invoking import Invocation, Outcome, invoke, reason_for, too_late
from orchestra.plugins.loading import search
from orchestra.plugins.scaffolds import Findings, takes_messages
from orchestra.schemas.calls import ToolCall, ToolResult, Turn

log = logging.getLogger(__name__)

MAX_CALLS = 8  # in one turn
MAX_RESULT_CHARS = 8000
MAX_HOOKED_CHARS = 10_000_000  # a hook sees a result before it is cut
MAX_QUERY_CHARS = 2000
T = TypeVar("T")
Runner = Callable[[Invocation], Outcome]


def run_tools(conversation: Conversation, turn: Turn, shared: SharedStates) -> Turn:
    """`turn` with a result for each call. Scaffolds' operations run in order, and the other tools all at once."""
    states, started = dict(conversation.states), time.monotonic()
    use = partial(_use, conversation, states, shared)
    running: dict[int, tuple[Future[ToolResult], float | None]] = {}
    for at, call in enumerate(turn.tool_calls[:MAX_CALLS]):
        tool, scaffold = conversation.tools.get(call.name, (None, None))
        if tool and not scaffold:
            # A runner keeps the time itself, as it may have to start a process or run the call again.
            limit_s = None if _runner(conversation, call) else tool.timeout_s
            running[at] = _in_background(partial(use, at, call)), limit_s
    results = []
    for at, call in enumerate(turn.tool_calls):
        if at not in running:
            results.append(
                use(at, call) if at < MAX_CALLS else _failure(f"at most {MAX_CALLS} calls are run in a turn")
            )
            continue
        future, limit_s = running[at]
        if limit_s and not wait([future], max(started + limit_s - time.monotonic(), 0)).done:
            results.append(_failure(too_late(limit_s), limit_s))
        elif error := future.exception():
            results.append(_failure(reason_for(error)))
        else:
            results.append(future.result())
    return turn.model_copy(update={"tool_results": results, "scaffolds": states})


def _in_background(work: Callable[[], T]) -> Future[T]:
    """On a daemon thread: an executor's would keep the process alive for a tool that hangs."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def _runner(conversation: Conversation, call: ToolCall) -> Runner | None:
    """What runs this call in another process. The built-in tools are bounded, and stay in this one."""
    (tool, scaffold), plugins = conversation.tools[call.name], conversation.setting.plugins
    is_built_in = plugins.scaffolds[scaffold] in (Findings, Glossary) if scaffold else tool in (search, calculator)
    return None if is_built_in else plugins.run_apart


def _operate(
    conversation: Conversation, states: States, shared: SharedStates, at: int, asked: Invocation, run: Runner
) -> Outcome:
    """An operation, with the scaffolds that it could send a message to. They change together or not at all."""
    kinds = conversation.setting.plugins.scaffolds
    may_send = kinds[str(asked.scaffold)] not in (Findings, Glossary)
    party = [
        name for name in conversation.scaffolds if name == asked.scaffold or (may_send and takes_messages(kinds[name]))
    ]
    owners = {name: conversation.shared[name] for name in party if name in conversation.shared}

    def run_on(current: States) -> Outcome:
        try:
            return run(replace(asked, states={name: states.get(name, {}) for name in party} | current))
        except (Exception, SystemExit) as error:
            return Outcome(reason_for(error), failed=True)

    return shared.operate(owners, f"{conversation.number}:{at}", run_on) if owners else run_on({})


def _use(conversation: Conversation, states: States, shared: SharedStates, at: int, call: ToolCall) -> ToolResult:
    if call.name not in conversation.tools:
        return _failure(f"there is no such tool; use one of {', '.join(conversation.tools)}")
    (tool, scaffold), setting = conversation.tools[call.name], conversation.setting
    before, after = setting.plugins.hooks["before_tool_call"], setting.plugins.hooks["after_tool_call"]
    runner, started, found = _runner(conversation, call), time.monotonic(), []
    hook_limit_s = tool.timeout_s if runner else None
    try:
        # Reading runs the validators of the tool's types, so it is left to a runner unless a hook needs it.
        use = ToolUse(call.name, tool.read_arguments(call.arguments) if before or after or not runner else {})
        _tell(before, use, hook_limit_s)
        if tool is search:
            query = use.arguments["query"][:MAX_QUERY_CHARS]
            found = [hit.id for hit in conversation.knowledge.search(query, setting.policy.retrieval_k)]
            outcome = Outcome(f"Found {len(found)} record(s).")
        else:
            # Not every type that is read from JSON can be pickled.
            as_written = runner and not (before and use.arguments != tool.read_arguments(call.arguments))
            arguments = call.arguments if as_written else use.arguments
            room = MAX_HOOKED_CHARS if after else MAX_RESULT_CHARS + 1
            asked = Invocation(call.name, arguments, tool.timeout_s, room, scaffold)
            run = runner or partial(invoke, setting.plugins)
            outcome = _operate(conversation, states, shared, at, asked, run) if scaffold else run(asked)
        if not outcome.failed:
            states.update(outcome.states)
            use.result = outcome.text
            _tell(after, use, hook_limit_s)
    except (Exception, SystemExit) as error:
        outcome = Outcome(reason_for(error), failed=True)
    if outcome.failed:
        log.info("the tool %s failed: %s", call.name, _bounded(outcome.text))
        return _failure(outcome.text, time.monotonic() - started)
    return ToolResult(content=_bounded(str(use.result)), record_ids=found, latency_s=time.monotonic() - started)


def _tell(hooks: Sequence[Hook], use: ToolUse, limit_s: float | None) -> None:
    for hook in hooks:
        if limit_s is None:
            hook(use)
        elif wait([told := _in_background(partial(hook, use))], limit_s).done:
            told.result()
        else:
            raise InputError(too_late(limit_s))


def _failure(reason: str, latency_s: float = 0.0) -> ToolResult:
    return ToolResult(content=_bounded(f"Error: {reason}"), failed=True, latency_s=latency_s)


def _bounded(text: str) -> str:
    cut = f" (cut after {MAX_RESULT_CHARS} characters)" if len(text) > MAX_RESULT_CHARS else ""
    return text[:MAX_RESULT_CHARS].encode(errors="replace").decode() + cut
