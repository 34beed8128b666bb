"""A reply's tool calls, in a form that can be run, stored and sent back."""

from __future__ import annotations

import itertools
from typing import Any

from pydantic_core import to_json

from orchestra.providers.parsing import encodable
from orchestra.providers.signatures import THINKING_FIELDS
from orchestra.schemas.calls import CompletionRequest, ToolCall

# Where Gemini's thought signature is: through LiteLLM, and at its OpenAI-compatible endpoint.
RETURNED_FIELDS = ("provider_specific_fields", "extra_content")
_SIGNATURE_IN_ID = "__thought__"  # LiteLLM's second copy, which makes the id too long for other vendors


def read_tool_calls(message: Any, request: CompletionRequest) -> list[ToolCall]:
    """A call with a bad name or bad arguments is kept, so that the model is told what was wrong with it."""
    asked = message.get("tool_calls") if isinstance(message, dict) else None
    if not (request.tools and isinstance(asked, list)):
        return []
    taken = {message.get("tool_call_id") for message in request.messages}
    spare_ids = (f"call{number:05}" for number in itertools.count())  # Mistral takes only nine letters and digits
    calls: list[ToolCall] = []
    for call in asked:
        if not (isinstance(call, dict) and isinstance(function := call.get("function"), dict)):
            continue
        id_ = _text(call.get("id")).partition(_SIGNATURE_IN_ID)[0]
        while not id_ or id_ in taken:
            id_ = next(spare_ids)
        taken.add(id_)
        name, arguments = _text(function.get("name")) or "unnamed", _arguments(function.get("arguments"))
        extra = _kept(call, RETURNED_FIELDS) | ({} if calls else _kept(message, THINKING_FIELDS))
        calls.append(ToolCall(id=id_, name=name, arguments=arguments, extra=extra))
    return calls


def _kept(holder: dict[str, Any], fields: tuple[str, ...]) -> dict[str, Any]:
    return {field: holder[field] for field in fields if holder.get(field) and _as_json(holder[field])}


def _arguments(given: Any) -> str:
    text = _text(given) if given is None or isinstance(given, str) else _as_json(given) or "null"
    return text or "{}"


def _text(value: Any) -> str:
    return encodable(value).strip() if isinstance(value, str) else ""


def _as_json(value: Any) -> str:
    """Empty for what could not be stored: half a character, or very deep nesting."""
    try:
        return to_json(value).decode()
    except ValueError:
        return ""
