"""Runs the tools that a model asked for. Whatever goes wrong becomes a result for the model to read."""

from __future__ import annotations

import logging
import threading
import time
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import partial
from typing import Any

from pydantic_core import to_json

from orchestra.answering.subtask.conversation import Conversation
from orchestra.errors import InputError
from orchestra.plugins.hooks import ToolUse
from orchestra.plugins.loading import search
from orchestra.schemas.calls import ToolCall, ToolResult, Turn

log = logging.getLogger(__name__)

MAX_CALLS = 8  # in one turn
MAX_RESULT_CHARS = 8000
MAX_QUERY_CHARS = 2000


def run_tools(conversation: Conversation, turn: Turn) -> Turn:
    """`turn` with a result for each call. Scaffolds' operations run in order, and the other tools all at once."""
    states, started = dict(conversation.states), time.monotonic()
    use = partial(_use, conversation, states)
    running: dict[int, tuple[Future[ToolResult], float]] = {}
    for at, call in enumerate(turn.tool_calls[:MAX_CALLS]):
        tool, scaffold = conversation.tools.get(call.name, (None, None))
        if tool and not scaffold:
            running[at] = _in_background(partial(use, call)), tool.timeout_s
    results = []
    for at, call in enumerate(turn.tool_calls):
        if at in running:
            future, timeout_s = running[at]
            finished, _ = wait([future], max(started + timeout_s - time.monotonic(), 0))
            results.append(future.result() if finished else _failure(f"no result within {timeout_s:g} s", timeout_s))
        else:
            results.append(use(call) if at < MAX_CALLS else _failure(f"at most {MAX_CALLS} calls are run in a turn"))
    return turn.model_copy(update={"tool_results": results, "scaffolds": states})


def _in_background(work: partial[ToolResult]) -> Future[ToolResult]:
    """On a daemon thread: an executor's would keep the process alive for a tool that hangs."""
    future: Future[ToolResult] = Future()
    threading.Thread(target=copy_context().run, args=(lambda: future.set_result(work()),), daemon=True).start()
    return future


def _use(conversation: Conversation, states: dict[str, Any], call: ToolCall) -> ToolResult:
    if call.name not in conversation.tools:
        return _failure(f"there is no such tool; use one of {', '.join(conversation.tools)}")
    (tool, scaffold_name), setting = conversation.tools[call.name], conversation.setting
    started, found = time.monotonic(), []
    try:
        use = ToolUse(call.name, tool.read_arguments(call.arguments))
        for hook in setting.plugins.hooks["before_tool_call"]:
            hook(use)
        if scaffold_name:
            scaffold = conversation.scaffold(scaffold_name, states)
            value = tool(scaffold, **use.arguments)
            states[scaffold_name] = scaffold.model_dump(mode="json")
        elif tool is search:
            query = use.arguments["query"][:MAX_QUERY_CHARS]
            found = [hit.id for hit in setting.knowledge.search(query, setting.policy.retrieval_k)]
            value = f"Found {len(found)} record(s)."
        else:
            value = tool(**use.arguments)
        use.result = value if isinstance(value, str) else to_json(value, fallback=str).decode()
        for hook in setting.plugins.hooks["after_tool_call"]:
            hook(use)
    except (Exception, SystemExit) as error:
        log.info("the tool %s failed: %r", call.name, error)
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return _failure(reason, time.monotonic() - started)
    return ToolResult(content=_bounded(str(use.result)), record_ids=found, latency_s=time.monotonic() - started)


def _failure(reason: str, latency_s: float = 0.0) -> ToolResult:
    return ToolResult(content=_bounded(f"Error: {reason}"), failed=True, latency_s=latency_s)


def _bounded(text: str) -> str:
    cut = f" (cut after {MAX_RESULT_CHARS} characters)" if len(text) > MAX_RESULT_CHARS else ""
    return text[:MAX_RESULT_CHARS].encode(errors="replace").decode() + cut
