"""From a streamed reply to the chat completion that the same call gives unstreamed."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from orchestra.providers.failures import ProviderError, too_large
from orchestra.providers.parsing import ReasoningFilter, content_text
from orchestra.providers.signatures import THINKING_FIELDS, add_piece
from orchestra.providers.tool_calls import RETURNED_FIELDS

Exchange = tuple[Any, Mapping[str, str]]  # a chat completion as plain data, and the reply's headers
Emit = Callable[[Any], None]  # takes one chunk, as plain data


def gather(send: Callable[[Emit], Exchange], show: Callable[[str], None], most_bytes: int) -> Exchange:
    """Run `send`, and `show` its visible text as it comes. Raises ProviderError unless the reply is whole."""
    reply, reasoning = _Accumulator(), ReasoningFilter()

    def emit(chunk: Any) -> None:
        if text := reasoning.visible(reply.add(chunk)):
            show(text)

    try:
        _, headers = send(emit)
    except ProviderError as error:
        error.maybe_billed |= reply.has_begun
        raise
    completion = reply.completion()
    if len(json.dumps(completion, default=str)) > most_bytes:
        raise too_large(most_bytes)
    return completion, headers


class _Accumulator:
    """OpenAI's own fails on tool calls without an index, and LiteLLM's makes up the usage where none was reported."""

    def __init__(self) -> None:
        self.has_begun = False
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._thinking: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._calls: list[dict[str, Any]] = []
        self._call_at: dict[int | None, dict[str, Any]] = {}
        self._choice: dict[str, Any] = {}
        self._usage: Any = None

    def add(self, chunk: Any) -> str:
        """Returns the content that `chunk` adds."""
        self.has_begun = True
        self._usage = _object(chunk).get("usage") or self._usage
        choice = next(iter(_objects(_object(chunk).get("choices"))), {})
        self._choice |= {
            name: choice[name] for name in ("finish_reason", "provider_specific_fields") if choice.get(name)
        }
        delta = _object(choice.get("delta") or choice.get("message"))
        for name in ("content", "refusal", "reasoning", "reasoning_content"):
            self._texts[name].append(content_text(delta.get(name)))
        for name in THINKING_FIELDS:
            for piece in _objects(delta.get(name)):
                add_piece(self._thinking[name], piece)
        for piece in _objects(delta.get("tool_calls")):
            self._add_to_call(piece)
        return self._texts["content"][-1]

    def completion(self) -> dict[str, Any]:
        if "finish_reason" not in self._choice:
            raise ProviderError("unavailable", "the stream ended before the reply did", maybe_billed=True)
        message = {name: "".join(pieces) for name, pieces in self._texts.items()} | self._thinking
        return {"choices": [self._choice | {"message": message | {"tool_calls": self._calls}}], "usage": self._usage}

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        index = piece["index"] if isinstance(piece.get("index"), int) else None
        call, function = self._call_at.get(index), _object(piece.get("function"))
        # Some servers send each call whole, all with one index or with none.
        if call is None or (function.get("name") and (index is None or piece.get("id") not in (None, "", call["id"]))):
            call = self._call_at[index] = {"id": piece.get("id"), "function": {}}
            self._calls.append(call)
        call |= {name: piece[name] for name in RETURNED_FIELDS if piece.get(name)}
        known = call["function"]
        known["name"] = known.get("name") or function.get("name")
        before, more = known.get("arguments"), function.get("arguments")
        known["arguments"] = before + more if isinstance(before, str) and isinstance(more, str) else more or before


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(values: Any) -> list[dict[str, Any]]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []
