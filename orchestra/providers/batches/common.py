"""What the two vendors' batch APIs share."""

from __future__ import annotations

import json
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

from orchestra.providers.batches.base import Draft, Limits, Line, QueueFull, Result, SendAgain
from orchestra.providers.batches.endpoint import LONGEST_LINE, Endpoint, not_understood
from orchestra.providers.batches.replay import Replayer
from orchestra.providers.failures import ProviderError, too_large
from orchestra.schemas.calls import AgentResponse, CompletionRequest

CLOCK_SLACK_S = 600.0
QUEUE_IS_FULL = re.compile(r"token_limit_exceeded|too_many_tasks|queue", re.IGNORECASE)
_CUSTOM_ID = re.compile(rb'"custom_id"\s*:\s*"([\w-]{1,64})"')


class VendorBatches(ABC):
    """A BatchApi, but for one vendor's paths and shapes."""

    limits: Limits
    _after: str  # the parameter that asks for a list's next page

    def __init__(self, endpoint: Endpoint, replayer: Replayer) -> None:
        self._http, self._replayer = endpoint, replayer

    def line(self, request: CompletionRequest, tried: str = "") -> Line:
        return self._replayer.line(request, tried)

    def read(self, request: CompletionRequest, result: Result, tried: str = "") -> AgentResponse | SendAgain:
        if result.outcome != "replied":
            raise ValueError(f"a call that was {result.outcome} has no reply")
        if result.status < 300 and not result.body:
            raise too_large(LONGEST_LINE)
        if result.status >= 300:
            result = result._replace(body=self._http.masked(result.body))
        return self._replayer.read(request, result, tried)

    @contextmanager
    def draft(self, token: str) -> Iterator[Draft]:
        with tempfile.TemporaryFile() as file:
            yield Draft(token, self.limits, file, self._entry)

    @abstractmethod
    def _entry(self, custom_id: str, line: Line, /, *, is_first: bool) -> bytes:
        """See Entry."""

    @abstractmethod
    def _result(self, call_id: str, line: dict[str, Any]) -> Result:
        """The meaning of one line of results."""

    def _create(self, draft: Draft, **content: Any) -> str:
        try:
            return text_in(self._http.call("POST", self._http.url("batches"), **content), "id")
        except ProviderError as error:
            if error.kind == "unavailable" and error.detail != "could not connect":
                error.maybe_billed = True  # a gateway's 502 may follow the creation
            raise as_queue_full(error, draft) from None

    def _batch(self, batch_id: str) -> dict[str, Any]:
        """Empty if the vendor does not know it."""
        return self._http.call("GET", self._http.url("batches", batch_id), unless=(404,))

    def cancel(self, batch_id: str) -> None:
        # These statuses say that it is over, or about to be.
        self._http.call("POST", self._http.url("batches", batch_id, "cancel"), unless=(400, 404, 409))

    def _listed(self, url: httpx2.URL) -> Iterator[dict[str, Any]]:
        """Newest first."""
        after: dict[str, str] = {}
        while True:
            page = self._http.call("GET", url.copy_merge_params({"limit": "100"} | after))
            listed = page.get("data")
            if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
                raise not_understood()
            yield from listed
            if not (listed and page.get("has_more")):
                return
            earlier, after = after, {self._after: text_in(listed[-1], "id")}
            if after == earlier:
                raise not_understood()

    def _earliest(self, since: float) -> float:
        """The earliest time that the vendor can have given to what happened at our time `since`."""
        return since + min(self._http.clock_ahead_s, 0) - CLOCK_SLACK_S

    def _results_in(self, lines: Iterable[bytes], token: str, *, any_succeeded: bool) -> Iterator[Result]:
        for text in lines:
            custom_id, line = read_line(text)
            marked, _, call_id = custom_id.partition("-")
            if marked != token:
                continue
            if line is None:  # perhaps paid for, so it is a reply: one too large to keep, or one that says nothing
                yield Result(call_id, "replied", 200, "" if len(text) >= LONGEST_LINE else "{}")
            else:
                yield self._result(call_id, line)._replace(others_succeeded=any_succeeded)


def read_line(text: bytes) -> tuple[str, dict[str, Any] | None]:
    """A result's custom_id, and its object unless that is broken or was too long to keep whole."""
    try:
        line = json.loads(text) if len(text) < LONGEST_LINE else None
    except (ValueError, RecursionError):
        line = None
    if isinstance(line, dict):
        return str(line.get("custom_id")), line
    found = _CUSTOM_ID.search(text)
    return found[1].decode() if found else "", None


def as_queue_full(error: ProviderError, draft: Draft) -> ProviderError:
    """A refusal that a smaller batch might not get is a QueueFull."""
    is_too_large = error.kind == "too_long" and draft.count > 1
    if is_too_large or (error.kind in ("rate_limited", "bad_request") and QUEUE_IS_FULL.search(error.detail)):
        return QueueFull(error.detail, error.retry_after_s)
    return error


def text_in(value: dict[str, Any], name: str) -> str:
    text = value.get(name)
    if not (text and isinstance(text, str)):
        raise not_understood()
    return text


def object_in(value: dict[str, Any], name: str) -> dict[str, Any]:
    inner = value.get(name)
    return inner if isinstance(inner, dict) else {}


def counts_of(batch: dict[str, Any]) -> dict[str, int]:
    return {name: count for name, count in object_in(batch, "request_counts").items() if isinstance(count, int)}
