"""OpenAI's Batch API: a file of requests goes up, and a file each of replies and errors comes back."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import Any

from orchestra.providers.batches.base import Draft, Limits, Line, Progress, QueueFull, Result, ResultsGone, Search
from orchestra.providers.batches.common import (
    QUEUE_IS_FULL,
    VendorBatches,
    as_queue_full,
    counts_of,
    object_in,
    text_in,
)
from orchestra.providers.embedded import status_of
from orchestra.providers.failures import ProviderError, http_error

_MARK = "orchestra_token"  # in a batch's metadata
_OVER = ("completed", "expired", "cancelled", "failed")
_FILES = ("output_file_id", "error_file_id", "input_file_id")
_QUEUE_SIZE = re.compile(r"Limit: (\d[\d,]{0,18})")


class OpenAIBatches(VendorBatches):
    limits = Limits(requests=50_000, bytes=200_000_000)
    _after = "after"

    def create(self, draft: Draft) -> str:
        try:
            settings = {"endpoint": draft.endpoint, "completion_window": "24h", "metadata": {_MARK: draft.token}}
            return self._create(draft, json={"input_file_id": self._upload(draft), **settings})
        except ProviderError as error:
            if not error.maybe_billed:
                with suppress(ProviderError):
                    self.delete(None, draft.token)
            raise

    def find(self, token: str, count: int, since: float, known: Container[str] = ()) -> Search:
        for batch in self._listed(self._http.url("batches")):
            if object_in(batch, "metadata").get(_MARK) == token:
                return Search(text_in(batch, "id"))
            if self._is_older(batch, since):
                break
        return Search()

    def poll(self, batch_id: str) -> Progress:
        if not (batch := self._batch(batch_id)):
            return Progress("gone", ResultsGone())
        status = text_in(batch, "status")
        if status != "failed" or batch.get("output_file_id"):
            return Progress("ended" if status in _OVER else "running")
        said = self._http.masked(json.dumps(object_in(batch, "errors").get("data") or "the batch failed"))
        error = http_error(400, {}, said, now=time.time())
        if not QUEUE_IS_FULL.search(said):
            return Progress("failed", error)
        size = _QUEUE_SIZE.search(said)
        return Progress("queue_full", QueueFull(error.detail), int(size[1].replace(",", "")) if size else None)

    def results(self, batch_id: str, token: str) -> Iterator[Result]:
        if not (batch := self._batch(batch_id)):
            raise ResultsGone
        counts = counts_of(batch)
        for name, counted in (("output_file_id", "completed"), ("error_file_id", "failed")):
            if batch.get(name):
                lines = self._http.lines(
                    self._http.url("files", text_in(batch, name), "content"), counts.get(counted, 0)
                )
                yield from self._results_in(lines, token, any_succeeded=bool(counts.get("completed")))

    def delete(self, batch_id: str | None, token: str) -> None:
        if batch_id and (batch := self._batch(batch_id)):
            files = [text_in(batch, name) for name in _FILES if batch.get(name)]
        else:
            uploads = self._listed(self._http.url("files").copy_set_param("purpose", "batch"))
            files = [text_in(file, "id") for file in uploads if file.get("filename") == _file_name(token)]
        for file_id in files:
            self._http.call("DELETE", self._http.url("files", file_id), unless=(404,))

    def _upload(self, draft: Draft) -> str:
        draft.file.flush()
        form: dict[str, Any] = {
            "data": {"purpose": "batch"},
            "files": {"file": (_file_name(draft.token), draft.file, "application/jsonl")},
        }
        try:
            return text_in(self._http.call("POST", self._http.url("files"), size=draft.size, **form), "id")
        except ProviderError as error:
            error.maybe_billed = False  # a file alone starts nothing
            raise as_queue_full(error, draft) from None

    def _is_older(self, batch: dict[str, Any], since: float) -> bool:
        created_at = batch.get("created_at")
        return isinstance(created_at, int | float) and 0 < created_at < self._earliest(since)

    def _entry(self, custom_id: str, line: Line, /, *, is_first: bool) -> bytes:
        head = json.dumps({"custom_id": custom_id, "method": "POST", "url": line.endpoint})
        return b'%s, "body": %s}\n' % (head[:-1].encode(), line.body)

    def _result(self, call_id: str, line: dict[str, Any]) -> Result:
        response = object_in(line, "response")
        error = object_in(line, "error") or object_in(object_in(response, "body"), "error")
        code, status = str(error.get("code")), response.get("status_code")
        if code in ("batch_expired", "batch_cancelled"):
            return Result(call_id, "expired" if code == "batch_expired" else "cancelled")
        if isinstance(status, int) and status >= 200 and (response.get("body") or not error):
            return Result(call_id, "replied", status, json.dumps(response.get("body")))
        said = json.dumps({"error": error})
        if not (isinstance(status, int) and status >= 400):
            status = 400 if code.startswith("invalid") else status_of(error, said)
        return Result(call_id, "replied", status, said)


def _file_name(token: str) -> str:
    return f"orchestra-{token}.jsonl"
