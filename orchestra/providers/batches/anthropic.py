"""Anthropic's Message Batches: the requests go in the creation itself, and a batch carries no name."""

from __future__ import annotations

import json
from collections.abc import Container, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any

from orchestra.providers.batches.base import Draft, Limits, Line, Progress, Result, ResultsGone, Search
from orchestra.providers.batches.common import CLOCK_SLACK_S, VendorBatches, counts_of, object_in, read_line, text_in
from orchestra.providers.batches.endpoint import not_understood, sending_s

_OPENING, _CLOSING = b'{"requests": [', b"]}"
_PIECE_BYTES = 64 * 1024
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}


@dataclass
class _Body:
    """Can be sent again, as after a redirect or a new token."""

    file: IO[bytes]

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(0)
        yield _OPENING
        while piece := self.file.read(_PIECE_BYTES):
            yield piece
        yield _CLOSING


class AnthropicBatches(VendorBatches):
    limits = Limits(requests=100_000, bytes=256_000_000 - len(_OPENING + _CLOSING))
    _after = "after_id"

    def create(self, draft: Draft) -> str:
        size = draft.size + len(_OPENING + _CLOSING)
        headers = {"Content-Type": "application/json", "Content-Length": str(size)}
        headers |= {"Anthropic-Beta": ",".join(sorted(draft.betas))} if draft.betas else {}
        return self._create(draft, content=_Body(draft.file), headers=headers, size=size)

    def find(self, token: str, count: int, since: float, known: Container[str] = ()) -> Search:
        is_unsure = False
        for batch in self._listed(self._http.url("batches")):
            created_at, batch_id = _created_at(batch), text_in(batch, "id")
            if created_at < self._earliest(since):
                break
            latest = since + sending_s(self.limits.bytes) + max(self._http.clock_ahead_s, 0) + CLOCK_SLACK_S
            if created_at > latest or batch_id in known or sum(counts_of(batch).values()) != count:
                continue
            if batch.get("processing_status") != "ended":
                is_unsure = True
            elif self._bears(batch, token):
                return Search(batch_id)
        return Search(is_unsure=is_unsure)

    def poll(self, batch_id: str) -> Progress:
        if not (batch := self._batch(batch_id)) or batch.get("archived_at"):
            return Progress("gone", ResultsGone())
        return Progress("ended" if text_in(batch, "processing_status") == "ended" else "running")

    def results(self, batch_id: str, token: str) -> Iterator[Result]:
        if not (batch := self._batch(batch_id)):
            raise ResultsGone
        yield from self._results_in(self._lines(batch), token, any_succeeded=bool(counts_of(batch).get("succeeded")))

    def delete(self, batch_id: str | None, token: str) -> None:
        if batch_id:
            self._http.call("DELETE", self._http.url("batches", batch_id), unless=(404,))

    def _lines(self, batch: dict[str, Any]) -> Generator[bytes, None, None]:
        """Not from its `results_url`, which would take the key past a gateway, or wherever else it points."""
        url = self._http.url("batches", text_in(batch, "id"), "results")
        return self._http.lines(url, sum(counts_of(batch).values()))

    def _bears(self, batch: dict[str, Any], token: str) -> bool:
        with suppress(ResultsGone), closing(self._lines(batch)) as lines:
            custom_id = next(filter(None, (read_line(line)[0] for line in lines)), "")
            return custom_id.startswith(f"{token}-")
        return False

    def _entry(self, custom_id: str, line: Line, /, *, is_first: bool) -> bytes:
        return b'%s{"custom_id": "%s", "params": %s}' % (b"" if is_first else b",", custom_id.encode(), line.body)

    def _result(self, call_id: str, line: dict[str, Any]) -> Result:
        result = object_in(line, "result")
        match result.get("type"):
            case "expired":
                return Result(call_id, "expired")
            case "canceled":
                return Result(call_id, "cancelled")
            case "errored":
                error = object_in(result, "error")
                kind = (object_in(error, "error") or error).get("type")
                return Result(call_id, "replied", _STATUSES.get(str(kind), 500), json.dumps(error))
        return Result(call_id, "replied", 200, json.dumps(result.get("message")))


def _created_at(batch: dict[str, Any]) -> float:
    try:
        return datetime.fromisoformat(text_in(batch, "created_at")).timestamp()
    except ValueError:
        raise not_understood() from None
