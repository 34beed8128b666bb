"""From placed components to chat messages. Only a record can start a line with a bracket."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from orchestra.schemas.calls import Message, ToolCall
from orchestra.schemas.components import HEADER_DEPTH, Component, Placed
from orchestra.text.caching import cache_by_text
from orchestra.text.lines import one_line

RECORDS_START, RECORDS_END = "<records>", "</records>"
_LIKE_A_RECORD = ("[", RECORDS_START, RECORDS_END)

# A record is made one line when it enters a tree, when that is rendered, and when the reply is checked.
evidence_line = cache_by_text(kilobytes=1024)(one_line)


def render(shown: Sequence[Placed]) -> list[Message]:
    """Neighbours with one speaker share a message. Each tool call is followed by its result, as providers demand."""
    messages: list[Message] = []
    asked = {(call.id, each.created) for _, each in shown for call in each.tool_calls}
    # A result whose call a hook has removed is the user's text, since providers refuse it as a tool's.
    spoken = [each for each in shown if (each.component.call_id, each.component.created) not in asked]
    for role, group in groupby(spoken, key=lambda placed: "user" if placed.component.call_id else speaker(placed)):
        components = [component for _, component in group]
        if role != "assistant":
            text = _joined(components)
            messages.append({"role": role, "content": text.rstrip() if role == "system" else text})
            continue
        for asking in components:
            messages.append(_asking(asking))
            for call in asking.tool_calls:
                # Some servers number each reply's calls afresh, so an id alone could match another turn's result.
                parts = (part for _, part in shown if (part.call_id, part.created) == (call.id, asking.created))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": _joined(parts) or "(no result)"})
    return messages


def render_excerpt(shown: Sequence[Placed]) -> list[Message]:
    """Part of a prompt, for reading: a tool call or a result may stand without the other."""
    messages: list[Message] = []
    for (role, call_id), group in groupby(shown, key=lambda placed: (speaker(placed), placed.component.call_id)):
        components = [component for _, component in group]
        if role == "assistant":
            messages += map(_asking, components)
        else:
            answers = {"tool_call_id": call_id} if call_id else {}
            messages.append({"role": role, **answers, "content": _joined(components)})
    return messages


def speaker(placed: Placed) -> str:
    at, component = placed
    if component.tool_calls:
        return "assistant"
    if component.call_id:
        return "tool"
    return "system" if at.depth == HEADER_DEPTH else "user"


def _asking(component: Component) -> Message:
    calls = list(map(_wire_form, component.tool_calls))
    return {"role": "assistant", "content": _without_record_lines(component.text) or None, "tool_calls": calls}


def _wire_form(call: ToolCall) -> Message:
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": call.arguments},
    } | call.extra


def _joined(components: Iterable[Component]) -> str:
    lines: list[str] = []
    for is_evidence, run in groupby(components, key=lambda component: component.type in ("record", "marker")):
        texts = [component.text for component in run]
        lines += map(evidence_line, texts) if is_evidence else [_without_record_lines("\n".join(texts))]
    return "\n".join(lines)


def _without_record_lines(text: str) -> str:
    """`text` unchanged, except that a line that opens like a record or its markers joins the line before."""
    if "[" not in text and "<" not in text:
        return text
    if text.lstrip().startswith(_LIKE_A_RECORD):
        text = f"- {text.lstrip()}"
    lines = text.splitlines(keepends=True)
    for at in range(1, len(lines)):
        if lines[at].lstrip().startswith(_LIKE_A_RECORD):
            before = at - 1
            while not lines[before].strip():
                lines[before] = ""
                before -= 1
            lines[before] = lines[before].rstrip() + " "
    return "".join(lines)
