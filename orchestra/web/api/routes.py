"""Every route of the API, once."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from orchestra.web.api import batches, replies, requests, rows
from orchestra.web.api.handler import JSON, Handler, PageHandler, Route
from orchestra.web.api.openapi import PREFIX, describe

PAGE_PREFIX = "/page-api"
BATCH = "/batches/{id}"
ROW = BATCH + "/rows/{number}"


async def get_openapi(call: Handler) -> None:
    """This document."""
    call.write(_document())


ROUTES = [
    Route("GET", "/scenarios", batches.list_scenarios, replies.Scenarios, for_page=True),
    Route("POST", "/dry-runs", batches.dry_run, replies.DryRun, body=requests.Order, for_page=True),
    Route("POST", "/batches", batches.submit_batch, replies.Started, 201, requests.Order, for_page=True),
    Route("GET", "/batches", batches.list_batches, replies.Batches, query=requests.BatchesQuery),
    Route("GET", BATCH, batches.get_batch, replies.Status),
    Route("DELETE", BATCH, batches.delete_batch, status=204),
    Route("POST", BATCH + "/pause", batches.pause_batch, replies.Status),
    Route("POST", BATCH + "/resume", batches.resume_batch, replies.Status),
    Route("POST", BATCH + "/cancel", batches.cancel_batch, replies.Status),
    Route("POST", BATCH + "/retry", batches.retry_batch, replies.Retried, body=requests.Retry),
    Route("GET", BATCH + "/events", batches.follow_batch, (batches.EVENT_STREAM,)),
    Route("GET", BATCH + "/rows", rows.list_rows, replies.Rows, query=requests.RowsQuery),
    Route("GET", BATCH + "/rows.{format}", rows.download_rows, (*rows.ROW_TYPES.values(),), query=requests.FileQuery),
    Route("GET", BATCH + "/workbook", rows.download_workbook, rows.WORKBOOK_TYPES, query=requests.FileQuery),
    Route("GET", ROW, rows.get_row, replies.NumberedRow),
    Route("PUT", ROW + "/decision", rows.decide_row, replies.NumberedRow, body=requests.NewDecision),
    Route("DELETE", ROW + "/decision", rows.undo_decision, replies.NumberedRow, query=requests.UndoQuery),
    Route("GET", "/openapi.json", get_openapi, (JSON,)),
]


@cache
def _document() -> dict[str, Any]:
    return describe(ROUTES)


def is_api(path: str) -> bool:
    """Whether the token guards this path, and not the dashboard's login. Each such path has one of our handlers."""
    return path == PREFIX or path.startswith(f"{PREFIX}/")


def _mounted(prefix: str, handler: type[Handler], routes: Iterable[Route]) -> list[Any]:
    by_path: dict[str, dict[str, Route]] = defaultdict(dict)
    for route in routes:
        by_path[re.sub(r"\{\w+\}", "([^/]+)", route.path.replace(".", r"\."))][route.method] = route
    by_path["(?:/.*)?"] = {}
    return [(prefix + pattern, handler, {"routes": methods}) for pattern, methods in by_path.items()]


HANDLERS = [
    *_mounted(PREFIX, Handler, ROUTES),
    *_mounted(PAGE_PREFIX, PageHandler, (route for route in ROUTES if route.for_page)),
]
