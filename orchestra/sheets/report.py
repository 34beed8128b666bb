"""The reviewer's page: one file that holds its style, its script and the rows as JSON, and loads nothing."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
from collections.abc import Iterable
from importlib.resources import files
from string import Template
from typing import Any, BinaryIO

from orchestra.schemas.results import Row
from orchestra.sheets.grid import place_of, squares_of
from orchestra.sheets.layout import VALUE_FIELD, Layout
from orchestra.sheets.result_table import Cell, as_text, field_text, needs_review, quotes_of

ROWS_PER_BLOCK = 500


def write_report(file: BinaryIO, rows: Iterable[Row], layout: Layout) -> None:
    page, style, script = (
        files("orchestra.sheets").joinpath(f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    if layout.scopes == "grid":
        script += files("orchestra.sheets").joinpath("report_grid.js").read_text("utf-8")
    parts = {"style": style, "script": script, "style_hash": _hash(style), "script_hash": _hash(script)}
    before, after = Template(page).substitute(parts).split("<!-- rows -->\n")
    file.write(before.encode())
    entries = (_entry(row, layout) | (_in_grid(row) if layout.scopes == "grid" else {}) for row in rows)
    while block := list(itertools.islice(entries, ROWS_PER_BLOCK)):
        # Only "<" can end a script element or open a comment in it.
        data = json.dumps(block, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
        file.write(f'<script type="application/json">{data}</script>\n'.encode(errors="backslashreplace"))
    file.write(after.encode())


def _entry(row: Row, layout: Layout) -> dict[str, Any]:
    return {
        "id": row.id,
        "question": row.question,
        "answer": row.answer,
        "fields": [[name, field_text(value)] for name, value in row.fields.items()],
        "status": row.status,
        "review": row.review,
        "marked": needs_review(row),
        "confidence": row.confidence,
        "origin": row.origin,
        "decision": row.decision and [row.decision.label.capitalize(), row.decision.in_words()],
        "cost": row.cost_usd,
        "correct": row.correct,
        "quotes": [[quote.source, quote.location, quote.date, quote.text] for quote in quotes_of(row)],
        "columns": [[name, text] for name in layout.columns if (text := as_text(row.input.get(name))).strip()],
    }


def _in_grid(row: Row) -> dict[str, Any]:
    shown = {name: _shown(cell) for name, cell in squares_of(row).items() if cell is not None}
    lines = (text if name in (None, VALUE_FIELD) else f"{name}: {text}" for name, text in shown.items())
    return {"place": place_of(row), "square": "\n".join(lines)}


def _shown(cell: Cell) -> str:
    return ("Yes" if cell else "No") if isinstance(cell, bool) else str(cell)


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
