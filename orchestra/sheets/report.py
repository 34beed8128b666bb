"""The reviewer's page: one file that holds its style, its script and the rows as JSON, and loads nothing."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any, BinaryIO

from orchestra.schemas.calls import Quote
from orchestra.schemas.endings import UNASKED_STATUSES
from orchestra.schemas.results import Row
from orchestra.sheets.grid import place_of, squares_of
from orchestra.sheets.layout import VALUE_FIELD, Layout
from orchestra.sheets.report_summary import Status, heading_of, summary_of, title_of
from orchestra.sheets.result_table import Cell, as_text, field_text, needs_review, quotes_of
from orchestra.sheets.standalone import json_block, page_around
from orchestra.text.excerpts import highlighted
from orchestra.text.money import dollars

ROWS_PER_BLOCK = 100
AROUND_CHARS = 200
_SCRIPTS = ("report.js", "report_search.js", "report_summary.js", "report_view.js")


def write_report(
    file: BinaryIO,
    rows: Iterable[Row],
    layout: Layout,
    status: Status | None = None,
    records: Mapping[str, str] | None = None,
) -> None:
    """`status` is the batch's, and `records` gives the text of each record by its id."""
    is_grid = layout.scopes == "grid"
    folder = files("orchestra.sheets")
    scripts = [folder / name for name in _SCRIPTS + ("report_grid.js",) * is_grid]
    before, after = page_around(
        folder / "report.html", [folder / "report.css"], scripts, title=title_of(status), heading=heading_of(status)
    )
    file.write(before)
    remaining, count, cost, unpriced = iter(rows), 0, 0.0, 0
    while True:
        entries = []
        for row in itertools.islice(remaining, ROWS_PER_BLOCK):
            entries.append(_entry(row, layout, records or {}) | (_in_grid(row) if is_grid else {}))
            cost += row.cost_usd or 0
            unpriced += row.cost_usd is None
        if not entries:
            break
        file.write(json_block(entries))
        count += len(entries)
    file.write(json_block(summary_of(status, count, cost, unpriced)) + after)


def _entry(row: Row, layout: Layout, records: Mapping[str, str]) -> dict[str, Any]:
    was_stopped = row.status in UNASKED_STATUSES
    return {
        "id": row.id,
        "question": row.question,
        "answer": row.answer,
        "asked": not was_stopped or bool(row.calls or row.answer),
        "fields": [[name, field_text(value)] for name, value in row.fields.items()],
        "status": row.status,
        "review": row.review,
        "marked": needs_review(row),
        "confidence": row.confidence,
        "origin": row.origin,
        "decision": row.decision and [row.decision.label.capitalize(), row.decision.in_words()],
        "cost": dollars(row.cost_usd).capitalize(),
        "correct": None if was_stopped else row.correct,  # an earlier release graded these
        "quotes": [_in_record(quote, records.get(quote.source, "")) for quote in quotes_of(row)],
        "columns": [[name, text] for name in layout.columns if (text := as_text(row.input.get(name))).strip()],
    }


def _in_record(quote: Quote, record: str) -> dict[str, Any]:
    pieces = highlighted(record, [quote.text], AROUND_CHARS) if quote.text.strip() else [("", True)]
    at = [is_quoted for _, is_quoted in pieces].index(True)
    before, after = ("".join(text for text, _ in side) for side in (pieces[:at], pieces[at + 1 :]))
    return {
        "source": quote.source,
        "place": quote.location.split(" > ") if quote.location else [],
        "date": quote.date,
        "text": quote.text,
        # Without the word that the cut fell in.
        "around": [re.sub(r"^…\S{,30}\s", "… ", before), re.sub(r"\s\S{,30}…$", " …", after)],
    }


def _in_grid(row: Row) -> dict[str, Any]:
    shown = {name: _shown(cell) for name, cell in squares_of(row).items() if cell is not None}
    lines = (text if name in (None, VALUE_FIELD) else f"{name}: {text}" for name, text in shown.items())
    return {"place": place_of(row), "square": "\n".join(lines)}


def _shown(cell: Cell) -> str:
    return ("Yes" if cell else "No") if isinstance(cell, bool) else str(cell)
