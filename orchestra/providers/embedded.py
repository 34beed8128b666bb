"""Errors that come inside an HTTP 200: a server that has sent its status can only put a failure in the body."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from typing import Any

from orchestra.providers.failures import ProviderError, http_error


def error_in(body: Any, headers: Mapping[str, str], key: str) -> ProviderError | None:
    """The error in a completion or in a chunk of one, at the top or in a choice."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return None
    listed = body.get("choices")
    choices = [choice for choice in listed if isinstance(choice, dict)] if isinstance(listed, list) else []
    failure = next((part["error"] for part in (body, *choices) if part.get("error")), None)
    if not failure and any(choice.get("finish_reason") == "error" for choice in choices):
        failure = "the model stopped with an error"
    if not failure:
        return None
    said = json.dumps({"error": failure})
    error = http_error(status_of(failure, said), headers, said, now=time.time(), key=key)
    error.maybe_billed |= bool(body.get("usage") or any(map(_has_output, choices)))
    return error


def error_in_bytes(body: bytes, key: str) -> ProviderError | None:
    """The same, in JSON or in a stream of it, as it was received."""
    if b'"error"' not in body:
        return None
    for text in (body, *(line.removeprefix(b"data:") for line in body.splitlines() if b'"error"' in line)):
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            continue
        if error := error_in(value, {}, key):
            return error
    return None


def _has_output(choice: dict[str, Any]) -> bool:
    message = choice.get("message") or choice.get("delta")
    return isinstance(message, dict) and any(value for name, value in message.items() if name != "role")


def status_of(failure: Any, said: str) -> int:
    for name in ("code", "status", "status_code") if isinstance(failure, dict) else ():
        code = str(failure.get(name))
        if len(code) == 3 and code.isdecimal() and code[0] in "45":
            return int(code)
    if "rate_limit" in said:
        return 429
    return 502 if http_error(400, {}, said, now=0).kind == "bad_request" else 400
