"""Signed thinking, which a model wants back with its tools' results, and which any other model would refuse.

It travels in `ToolCall.extra`, so it is saved and cached with the call.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from orchestra.providers.failures import ProviderError
from orchestra.schemas.calls import CompletionRequest, Message, ToolCall

# Where Claude's thinking is in a message: through LiteLLM, and at OpenRouter.
THINKING_FIELDS = ("thinking_blocks", "reasoning_details")
_SIGNER = "signed_by"
_CALL_FIELDS = ("id", "type", "function")
_STREAMED_TEXT = {"thinking": "thinking", "reasoning.text": "text", "reasoning.summary": "summary"}  # by block type


def note_signer(calls: Iterable[ToolCall], model: str) -> None:
    for call in calls:
        if call.extra:
            call.extra[_SIGNER] = model


def for_model(messages: list[Message], model: str) -> list[Message]:
    """The messages with what `model` signed in its place on the wire, and without what another model signed."""
    return [_for_model(message, model) if message.get("tool_calls") else message for message in messages]


def unsigned(request: CompletionRequest) -> CompletionRequest:
    """For a provider of the user's own, which may pass the messages on to any vendor."""
    if not any(_SIGNER in call for message in request.messages for call in message.get("tool_calls") or ()):
        return request
    return request.model_copy(update={"messages": for_model(request.messages, "")})


def lacks_own_thinking(error: ProviderError) -> bool:
    """Claude refuses to think on in tool turns that another model began."""
    return error.kind == "bad_request" and "Expected `thinking` or `redacted_thinking`" in error.detail


def add_piece(blocks: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Add a streamed piece of thinking to its block. A signature ends a block, and a redacted one comes whole."""
    last, field = blocks[-1] if blocks else {}, _STREAMED_TEXT.get(str(piece.get("type")))
    is_same = (last.get("type"), last.get("index")) == (piece.get("type"), piece.get("index"))
    if field and is_same and not last.get("signature"):
        text = f"{last.get(field) or ''}{piece.get(field) or ''}"
        last |= {name: value for name, value in piece.items() if value} | {field: text}
    else:
        blocks.append(dict(piece))


def _for_model(message: Message, model: str) -> Message:
    calls: list[Message] = []
    thinking: Message = {}
    for call in message["tool_calls"]:
        if call.get(_SIGNER, model) == model:
            thinking |= {name: call[name] for name in THINKING_FIELDS if name in call}
            calls.append({name: value for name, value in call.items() if name not in (_SIGNER, *THINKING_FIELDS)})
        else:
            calls.append({name: call[name] for name in _CALL_FIELDS})
    return message | thinking | {"tool_calls": calls}
