"""A copy of a workbook with some cells changed, and all else as it was."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import BinaryIO
from xml.sax.saxutils import escape

from openpyxl.utils.datetime import to_excel

from orchestra.errors import InputError
from orchestra.sheets.cell_text import fitted
from orchestra.sheets.xlsx.package import is_on, reading
from orchestra.sheets.xlsx.ranges import (
    EXCEL_COLUMNS,
    EXCEL_ROWS,
    Range,
    column_number,
    parse_range,
    reference,
    row_number,
)
from orchestra.sheets.xlsx.reading import Sheet, Workbook, array_range, open_workbook
from orchestra.sheets.xlsx.recalculation import full_calculation, is_manual, outdated, without_values
from orchestra.sheets.xlsx.splicing import Edit, Tag, markup, spliced, tags
from orchestra.sheets.xlsx.styles import PLAIN

Value = str | bool | int | float | date | None
Cells = Mapping[tuple[int, int], Value]

MAX_NUMBER = 1e15  # a spreadsheet keeps 15 digits, so longer numbers, and NaN, go in as text
SHORT_DATE, DATE_AND_TIME = "14", "22"  # built-in formats, which follow the reader's locale
LINE_BREAK = re.compile(r"\r\n?")
HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff\ufffe\uffff]")
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}[_\x00-\x08\x0b-\x1f])")


def write_cells(source: Path, out: BinaryIO, values: Mapping[str, Cells]) -> None:
    """`values` has each sheet's cells by (row, column); None empties a cell.

    A missing sheet, or a cell that holds a formula, is an InputError before anything is written.
    """
    with open_workbook(source) as book:
        package, edits = book.package, edits_for(book, values)
        with zipfile.ZipFile(out, "w") as archive:
            for member in package.archive.infolist():
                copy = zipfile.ZipInfo(member.filename, member.date_time)
                copy.compress_type, copy.external_attr = zipfile.ZIP_DEFLATED, member.external_attr
                with archive.open(copy, "w") as file:
                    file.writelines(spliced(package.chunks(member), edits.get(member, ())))


def edits_for(book: Workbook, values: Mapping[str, Cells]) -> dict[zipfile.ZipInfo, list[Edit]]:
    """What `write_cells` changes in each part. It raises the same errors, and writes nothing."""
    sheets: dict[Sheet, dict[tuple[int, int], Value]] = {}
    for name, cells in values.items():
        sheets.setdefault(book.sheet(name), {}).update(cells)
    if not (sheets := {sheet: cells for sheet, cells in sheets.items() if cells}):
        return {}
    member, dates = book.package.member, _DateStyles(book)
    edits: defaultdict[zipfile.ZipInfo, list[Edit]] = defaultdict(list)
    with reading(book.name):
        patches = {sheet: _Patch(book, sheet, cells, dates) for sheet, cells in sheets.items()}
        for sheet, patch in patches.items():
            edits[member(sheet.part)] += patch
        if styles := dates.edits():
            edits[member(book.parts["styles"])] += styles
        edits[member(book.part)].append(full_calculation(book))
        if any(patch.has_formulas for patch in patches.values()) and not is_manual(book):
            for sheet, places in outdated(book, sheets).items():
                last_answer = max(column for _, column in sheets[sheet])
                edits[member(sheet.part)] += without_values(book, sheet, places, last_answer)
    return edits


class _DateStyles:
    """Copies of cell styles that differ only in showing a number as a date."""

    def __init__(self, book: Workbook) -> None:
        self._book = book
        self._added: dict[tuple[int, str], int] = {}

    def like(self, index: int, value: date) -> int:
        styles = self._book.styles
        if styles.get(index, PLAIN).is_date:
            return index
        key = index if index in styles else 0, DATE_AND_TIME if isinstance(value, datetime) else SHORT_DATE
        return self._added.setdefault(key, len(styles) + len(self._added))

    def edits(self) -> list[Edit]:
        if not self._added:
            return []
        package, part = self._book.package, self._book.parts["styles"]
        found = list(tags(package, part, ("cellXfs", "xf")))
        opening, *_, closing = (tag for tag in found if tag.name == "cellXfs")
        entries = [tag for tag in found if tag.parent == "cellXfs"]
        starts, ends = [tag for tag in entries if tag.opens], [tag for tag in entries if tag.closes]
        xml, copies = b"".join(package.chunks(part)), ""
        for index, format in self._added:
            copies += starts[index].with_attributes({"numFmtId": format, "applyNumberFormat": "1"}).text
            copies += xml[starts[index].end : ends[index].end].decode()
        count = str(len(starts) + len(self._added))
        return [opening.with_attributes({"count": count}), closing.appending(copies)]


class _Patch:
    """The edits to one sheet. Rows and cells wait in reverse order, so that the next one is the last."""

    def __init__(self, book: Workbook, sheet: Sheet, cells: Cells, dates: _DateStyles) -> None:
        self._book, self._sheet, self._cells, self._dates = book, sheet, cells, dates
        self._rows: dict[int, list[int]] = {}
        for row, column in sorted(cells, reverse=True):
            if not (1 <= row <= EXCEL_ROWS and 1 <= column <= EXCEL_COLUMNS):
                raise InputError(f"a sheet has no cell in row {row}, column {column}")
            self._rows.setdefault(row, []).append(column)
        self._waiting = list(self._rows)
        self._prefix = ""
        self.has_formulas = False

    def __iter__(self) -> Iterator[Edit]:
        stream = tags(self._book.package, self._sheet.part, ("dimension", "sheetData", "row", "c", "f"))
        number, is_complete = 0, False
        for tag in stream:
            self._prefix = tag.prefix
            if tag.name == "dimension" and tag.opens:
                yield from self._widen(tag)
            elif tag.name == "row" and tag.parent == "sheetData":
                number = row_number(tag.attributes.get("r"), number)
                if new := self._new_rows(before=number):
                    yield Edit(tag.start, tag.start, new)
                yield from self._row(number, tag, stream)
            elif tag.name == "sheetData" and tag.closes:
                is_complete = True
                if new := self._new_rows(before=EXCEL_ROWS + 1):
                    yield tag.appending(new)
        if not is_complete:
            raise ValueError(f"the sheet {self._sheet.name!r} has no table of cells")

    def _row(self, row: int, opening: Tag, stream: Iterator[Tag]) -> Iterator[Edit]:
        """Takes the row's tags from `stream`, up to its end."""
        columns = self._rows[self._waiting.pop()] if self._waiting and self._waiting[-1] == row else []
        style = int(opening.attributes.get("s") or 0) if is_on(opening.attributes.get("customFormat")) else None
        tag = cell = opening
        column = 0
        while not (tag.name == "row" and tag.closes):
            tag = next(stream)
            if tag.name == "f" and tag.opens:
                self.has_formulas = True
                self._check_formula(tag, row, column)
            if tag.name == "c" and tag.opens:
                cell, previous, column = tag, column, column_number(tag.attributes.get("r"), column)
                if column <= previous and (row, column) in self._cells:
                    raise ValueError(f"the cell {reference(row, column)} is out of order")
                if new := self._new_cells(row, columns, style, before=column):
                    yield Edit(tag.start, tag.start, new)
            if tag.name == "c" and tag.closes and columns and columns[-1] == column:
                yield Edit(cell.start, tag.end, self._cell(row, columns.pop(), int(cell.attributes.get("s") or 0)))
        if new := self._new_cells(row, columns, style, before=EXCEL_COLUMNS + 1):
            yield tag.appending(new)

    def _check_formula(self, tag: Tag, row: int, column: int) -> None:
        owned = array_range(tag.attributes) or Range(row, column, row, column)
        rows = range(owned.top, owned.bottom + 1)
        for number in rows if len(rows) < len(self._rows) else filter(rows.__contains__, self._rows):
            for other in self._rows.get(number, ()):
                if owned.contains(number, other):
                    place = f"{reference(number, other)} on the sheet {self._sheet.name!r}"
                    raise InputError(f"{self._book.name}: {place} holds a formula, which is never replaced")

    def _widen(self, dimension: Tag) -> Iterator[Edit]:
        """Some readers stop at the range that a sheet declares."""
        old = parse_range(dimension.attributes.get("ref", ""))
        filled = [place for place, value in self._cells.items() if value is not None]
        if old and not all(old.contains(*place) for place in filled):
            rows, columns = zip(*filled, (old.top, old.left), (old.bottom, old.right), strict=True)
            corners = reference(min(rows), min(columns)), reference(max(rows), max(columns))
            yield dimension.with_attributes({"ref": ":".join(corners)})

    def _new_rows(self, before: int) -> str:
        rows = []
        while self._waiting and self._waiting[-1] < before:
            row = self._waiting.pop()
            if cells := self._new_cells(row, self._rows[row], None, before=EXCEL_COLUMNS + 1):
                rows.append(markup(f"{self._prefix}row", {"r": str(row)}, cells))
        return "".join(rows)

    def _new_cells(self, row: int, columns: list[int], style: int | None, before: int) -> str:
        cells = []
        while columns and columns[-1] < before:
            column = columns.pop()
            if self._cells[row, column] is not None:
                cells.append(
                    self._cell(row, column, self._sheet.column_style_index(column) if style is None else style)
                )
        return "".join(cells)

    def _cell(self, row: int, column: int, style: int) -> str:
        value, prefix = self._cells[row, column], self._prefix
        if isinstance(value, date):
            moment = value.replace(tzinfo=None) if isinstance(value, datetime) else value
            days = to_excel(moment, self._book.epoch)  # type: ignore[no-untyped-call]
            # A spreadsheet has no date before its epoch, and without styles it cannot show one.
            is_shown = days >= 1 and self._book.styles
            value, style = (days, self._dates.like(style, value)) if is_shown else (value.isoformat(), style)
        kind, content = None, ""
        if isinstance(value, bool):
            kind, content = "b", markup(f"{prefix}v", {}, str(int(value)))
        elif isinstance(value, int | float) and abs(value) < MAX_NUMBER:
            content = markup(f"{prefix}v", {}, str(value).removesuffix(".0"))
        elif value not in (None, ""):
            text = markup(f"{prefix}t", {"xml:space": "preserve"}, _escaped(str(value)))
            kind, content = "inlineStr", markup(f"{prefix}is", {}, text)
        return markup(
            f"{prefix}c", {"r": reference(row, column), "s": str(style) if style else None, "t": kind}, content
        )


def _escaped(text: str) -> str:
    """XML cannot hold control characters, so a workbook spells them `_x0007_`, and must escape that spelling too."""
    text = fitted(HALF_A_CHARACTER.sub("\ufffd", LINE_BREAK.sub("\n", text)))
    return escape(NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text))
