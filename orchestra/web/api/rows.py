"""The routes that give a batch's rows, and take decisions on them."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import quote

from orchestra.cluster.client import review
from orchestra.cluster.client.exports import workbook_name
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.store import Store
from orchestra.errors import InputError
from orchestra.schemas.decisions import Decision
from orchestra.sheets.results import WRITERS
from orchestra.web.api import jobs, replies
from orchestra.web.api.handler import Handler
from orchestra.web.api.problems import Problem
from orchestra.web.downloads import send_file

ROWS_AT_ONCE = 50
PAGE_BYTES = 4_000_000
BINARY = "application/octet-stream"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
KNOWN_TYPES = {
    ".jsonl": "application/jsonl",
    ".csv": "text/csv",
    ".html": "text/html",
    ".xlsx": XLSX,
    ".xlsm": "application/vnd.ms-excel.sheet.macroEnabled.12",
}
ROW_TYPES = {suffix[1:]: KNOWN_TYPES.get(suffix, BINARY) for suffix in WRITERS}
WORKBOOK_TYPES = (XLSX, KNOWN_TYPES[".xlsm"])


def _numbered(found: review.UnderReview, with_run: bool = False) -> replies.NumberedRow:
    assert found.row
    row = dict(found.row.decided(found.decision))
    if not with_run:
        row["run"] = None
    return replies.NumberedRow(**row, number=found.index + 1, revision=found.revision)


async def list_rows(call: Handler, batch_id: str) -> replies.Rows:
    """A page of rows in input order, as reviewers left them. It stops at the first that is not finished."""
    total = await call.read(lambda store: read_batch(store, batch_id)[1].count("total"))
    first = int(call.query.after or 0)
    wanted = range(first, min(first + call.query.limit, total))
    rows: list[replies.NumberedRow] = []
    size = 0

    def read(store: Store) -> list[replies.NumberedRow]:
        found = review.read_under_review(store, batch_id, wanted[len(rows) :][:ROWS_AT_ONCE])
        return [_numbered(each, call.query.run) for each in takewhile(lambda each: each.row, found)]

    while size < PAGE_BYTES and (more := await call.read(read)):
        rows += more
        size += sum(len(row.model_dump_json()) for row in more)
    return replies.Rows(rows=rows, next=str(first + len(rows)) if first + len(rows) < total else None)


def _finished(store: Store, batch_id: str, number: str) -> review.UnderReview:
    total = read_batch(store, batch_id)[1].count("total")
    is_number = number.isascii() and number.isdecimal() and len(number) < 10
    if not (found := review.read_under_review(store, batch_id, [int(number) - 1] if is_number else [])):
        raise Problem(404, "number", f"this batch's rows are numbered from 1 to {total}")
    if not found[0].row:
        raise Problem(409, "number", "this row is still being answered")
    return found[0]


async def get_row(call: Handler, batch_id: str, number: str) -> replies.NumberedRow:
    """One finished row, with its `run` and any decision."""
    return await call.read(lambda store: _numbered(_finished(store, batch_id, number), with_run=True))


async def decide_row(call: Handler, batch_id: str, number: str) -> replies.NumberedRow:
    """Approve, reject, edit or annotate a row. Every export then uses the decision."""
    decision = Decision(**call.body.model_dump(exclude={"revision"}))
    if not (decision.verdict or decision.is_edit or decision.note):
        raise Problem(422, "verdict", "a decision needs a verdict, an answer, fields or a note")

    def decide(store: Store) -> replies.NumberedRow:
        found = _finished(store, batch_id, number)
        try:
            saved = review.decide(store, batch_id, found.index, decision, call.body.revision)
        except review.Conflict:
            raise
        except InputError as error:  # the model has checked the rest
            raise Problem(422, "fields", str(error)) from None
        # Not read again: its revision might by now be that of a colleague's decision.
        return _numbered(replace(found, decision=saved, revision=saved.revision))

    return await call.read(decide)


async def undo_decision(call: Handler, batch_id: str, number: str) -> replies.NumberedRow:
    """Leave the row as the model gave it."""

    def undo(store: Store) -> replies.NumberedRow:
        found = _finished(store, batch_id, number)
        revision = review.undo(store, batch_id, found.index, call.query.revision)
        return _numbered(replace(found, decision=None, revision=revision))

    return await call.read(undo)


async def download_rows(call: Handler, batch_id: str, kind: str) -> None:
    """The rows finished so far, as the file that `orchestra results` writes."""
    await call.read(lambda store: read_batch(store, batch_id))
    if kind not in ROW_TYPES:
        raise Problem(404, "format", f"the formats are {', '.join(ROW_TYPES)}")
    await _download(call, batch_id, PurePath(f"{batch_id}.{kind}"), filled=False)


async def download_workbook(call: Handler, batch_id: str) -> None:
    """The workbook of a `fill` batch, with the answers so far in its cells."""
    await call.read(lambda store: read_batch(store, batch_id))
    if not (name := await call.read(lambda store: workbook_name(store, batch_id))):
        raise Problem(404, "id", "this batch has no workbook; upload one with the option `fill`")
    await _download(call, batch_id, PurePath(name).with_stem(f"{PurePath(name).stem}-filled"), filled=True)


async def _download(call: Handler, batch_id: str, name: PurePath, filled: bool) -> None:
    out = call.folder / f"rows{name.suffix}"
    await call.apart(jobs.write_file, batch_id, out, filled, call.query.approved_only)
    disposition = f"attachment; filename*=UTF-8''{quote(name.name, safe='')}"
    await send_file(call, out, KNOWN_TYPES.get(name.suffix.lower(), BINARY), disposition)
