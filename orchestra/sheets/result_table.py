"""Results as a table: the user's columns, then the answers, in cells that a spreadsheet can hold. Also its CSV."""

from __future__ import annotations

import codecs
import csv
import itertools
import json
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any, BinaryIO

from orchestra.schemas.calls import Quote
from orchestra.schemas.fields import FieldValue
from orchestra.schemas.results import Row
from orchestra.sheets.cell_text import MAX_CELL, fitted
from orchestra.sheets.headers import plain_name
from orchestra.sheets.layout import Layout

Cell = str | bool | int | float | date | None

# A new column goes last, since a program may read the others by their position.
ADDED = ("answer", "status", "sources", "review", "cost_usd", "correct", "confidence", "origin", "decision")
# Many sheets have such a column of their own, which is no sign of an earlier run. Ours is then told apart from it.
_COMMON = {"confidence": " (model)", "origin": " (answer)", "decision": " (review)"}
FIRST_DAY = date(1900, 3, 1)  # spreadsheets have no earlier dates, or disagree on them

_LINE_BREAK = re.compile(r"\r\n?|[\v\f]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"\s*[+-]?(?:[0-9][0-9.,]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?%?\s*")


@dataclass(frozen=True)
class Table:
    """`places` gives the position of each of ADDED; `lines` gives each row's cells and if it is for review."""

    header: list[str]
    places: dict[str, int]
    lines: Iterator[tuple[list[Cell], bool]]


def needs_review(row: Row) -> bool:
    if row.decision and row.decision.verdict == "approved":
        return bool(row.review)
    return bool(row.review) or row.status not in ("answered", "not_found")


def quotes_of(row: Row) -> list[Quote]:
    """Each quote once, then an empty one for each cited record that has none."""
    if row.is_withheld:
        return []
    quotes = {(quote.source, quote.text): quote for claim in row.run.synthesis.claims for quote in claim.quotes}
    quoted = {source for source, _ in quotes}
    return [*quotes.values(), *(Quote(source=source, text="") for source in row.sources if source not in quoted)]


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def field_text(value: FieldValue) -> str:
    return "; ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


@contextmanager
def tabulate(rows: Iterable[Row], layout: Layout) -> Iterator[Table]:
    """The header depends on which columns are empty throughout, so the cells wait on disk until all are seen."""
    with tempfile.TemporaryFile() as spool:
        used: set[int] = set()
        fields: dict[str, None] = {}
        count = 0
        graded = "expected" in map(plain_name, layout.columns)
        has_library = has_decision = False
        for row in rows:
            named = {layout.id_column: row.id, layout.question_column: row.question}
            own = [as_cell(named.get(name, row.input.get(name))) for name in layout.columns]
            used.update(place for place, cell in enumerate(own) if cell is not None and str(cell).strip())
            graded = graded or row.correct is not None
            has_library = has_library or bool(row.run.asked and row.run.asked.library)
            has_decision = has_decision or row.decision is not None
            values = field_cells(row)
            fields.update(dict.fromkeys(values))
            pickle.dump((own, _added_cells(row), values, needs_review(row)), spool)
            count += 1
        optional = {"correct": graded, "origin": has_library, "decision": has_decision}
        shown = [name for name in ADDED if optional.get(name, True)]
        header, places, field_places = _header(layout.columns, used, shown, fields)

        def lines() -> Iterator[tuple[list[Cell], bool]]:
            spool.seek(0)
            for _ in range(count):
                cells, added, values, marked = pickle.load(spool)
                cells += [None] * (len(header) - len(cells))
                for name, place in places.items():
                    cells[place] = added[ADDED.index(name)]
                for name, cell in values.items():
                    cells[field_places[name]] = cell
                yield cells, marked

        yield Table(header, places, lines())


def write_csv(file: BinaryIO, rows: Iterable[Row], layout: Layout) -> None:
    # Without the byte-order mark, Excel reads the file in a legacy encoding.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
    with tabulate(rows, layout) as table:
        writer.writerow(map(_inert, table.header))
        writer.writerows(map(_inert, cells) for cells, _ in table.lines)


def _header(
    columns: Sequence[str], used: set[int], added: Sequence[str], fields: Iterable[str]
) -> tuple[list[str], dict[str, int], dict[str, int]]:
    """Empty namesakes are filled in. If one holds data, all added columns are numbered, so runs are never mixed."""
    header = [_fit(name) for name in columns]
    keys = [_key(name) for name in header]
    suffix = ""
    if any(keys[place] in added and keys[place] not in _COMMON for place in used):
        suffixes = (f" ({number})" for number in itertools.count(2))
        suffix = next(end for end in suffixes if not any(name + end in keys for name in added))
    headings = {name: name + suffix for name in added}
    taken = {keys[place] for place in used}
    for common, mark in _COMMON.items():
        while headings.get(common) in taken | {_key(name + suffix) for name in fields}:
            headings[common] += mark
    taken.update(headings.values())

    def place_of(heading: str) -> int:
        if _key(heading) in keys:
            return keys.index(_key(heading))
        header.append(heading)
        return len(header) - 1

    def field_place(name: str) -> int:
        heading = _fit(name) + suffix
        while _key(heading) in taken:
            heading += " (field)"
        taken.add(_key(heading))
        return place_of(heading)

    places = {added[0]: place_of(added[0] + suffix)}
    field_places = {name: field_place(name) for name in fields}
    return header, places | {name: place_of(headings[name]) for name in added[1:]}, field_places


def _key(name: str) -> str:
    return name.strip().casefold()


def _added_cells(row: Row) -> list[Cell]:
    sources = "\n".join(map(_citation, quotes_of(row)))
    cost = "unpriced" if row.cost_usd is None else float(f"{row.cost_usd:.10g}")
    review, decision = _fit("\n".join(row.review)), _fit(row.decision.in_words()) if row.decision else None
    return [
        _fit(row.answer),
        row.status,
        _fit(sources),
        review,
        cost,
        row.correct,
        row.confidence,
        row.origin,
        decision,
    ]


def field_cells(row: Row) -> dict[str, Cell]:
    dates = {field.name for field in row.run.asked.fields if field.type == "date"} if row.run.asked else set()
    cells = {
        name: as_cell(field_text(value) if isinstance(value, list) else value) for name, value in row.fields.items()
    }
    days = {name: date.fromisoformat(day) for name in dates if isinstance(day := row.fields.get(name), str)}
    return cells | {name: day for name, day in days.items() if day >= FIRST_DAY}


def _citation(quote: Quote) -> str:
    label = " ".join(filter(None, (f"[{quote.source}]", quote.location, quote.date and f"({quote.date})")))
    return f"{label}: “{quote.text}”" if quote.text else label


def as_cell(value: Any) -> Cell:
    # A spreadsheet's numbers keep 15 digits; longer ones, and NaN, go in as text.
    if value is None or (isinstance(value, int | float) and abs(value) < 1e15):
        return value
    return _fit(as_text(value))


def _fit(text: str) -> str:
    text = _UNPRINTABLE.sub("\ufffd", _LINE_BREAK.sub("\n", text))
    return fitted(text, MAX_CELL - 1)  # CSV may add an apostrophe


def _inert(cell: Cell) -> Cell:
    """CSV has no types: a leading apostrophe is all that keeps a spreadsheet from running text."""
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, str) and _FORMULA.match(cell) and cell != "-" and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
