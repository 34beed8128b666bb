"""The table of results as an Excel workbook, streamed a row at a time."""

from __future__ import annotations

import itertools
import math
import tempfile
from collections.abc import Iterable
from datetime import date
from typing import Any, BinaryIO

from orchestra.errors import InputError
from orchestra.schemas.results import Row
from orchestra.sheets.grid import Grid
from orchestra.sheets.layout import Layout
from orchestra.sheets.result_table import Cell, Table, as_text, tabulate

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
WIDTHS = {"answer": 60, "status": 13, "sources": 80, "review": 40, "confidence": 14, "cost_usd": 13, "correct": 11}
WIDEST = 50  # of the user's columns, in characters
NARROWEST = 20  # of a grid's columns, whose headings are questions
SAMPLE = 200  # rows that decide the widths
TALLEST = 12  # lines; a row that fills the window cannot be scrolled through
TALLEST_IN_GRID = 6
LINE_POINTS = 15
HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3A5F", "text_wrap": True, "valign": "vcenter"}
BODY = {"text_wrap": True, "valign": "top", "border": 1, "border_color": "#D9DEE5"}
MARKED = {**BODY, "bg_color": "#FFF2CC"}


def write_xlsx(file: BinaryIO, rows: Iterable[Row], layout: Layout) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryFile() as spool, tempfile.TemporaryDirectory() as scratch:
        grid = Grid(spool) if layout.scopes == "grid" else None
        with tabulate(grid.noting(rows) if grid else rows, layout) as table:
            book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
            _fill(book, table)
        if grid and len(grid.header()) <= MAX_COLUMNS:
            _fill_grid(book, grid)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError, as from the other writers


def _fill(book: Any, table: Table) -> None:
    sheet = book.add_worksheet("Answers")
    sample = list(itertools.islice(table.lines, SAMPLE))
    widths = _widths(table, [cells for cells, _ in sample])
    heading = book.add_format(HEADER)
    for column, (name, width) in enumerate(zip(table.header, widths, strict=True)):
        sheet.set_column(column, column, width)
        _write(sheet, 0, column, name, heading)
    styles, date_styles = {}, {}
    for marked, look in ((False, BODY), (True, MARKED)):
        styles[marked] = [book.add_format(look)] * len(widths)
        styles[marked][table.places["cost_usd"]] = book.add_format({**look, "num_format": "0.0000##"})
        date_styles[marked] = book.add_format({**look, "num_format": "yyyy-mm-dd"})
    number = 0
    for number, (cells, marked) in enumerate(itertools.chain(sample, table.lines), start=1):
        if max(map(_lines, cells, widths)) > TALLEST:
            sheet.set_row(number, TALLEST * LINE_POINTS)
        for column, cell in enumerate(cells):
            _write(
                sheet, number, column, cell, date_styles[marked] if isinstance(cell, date) else styles[marked][column]
            )
    _finish(sheet, number, len(widths), frozen_columns=0)


def _fill_grid(book: Any, grid: Grid) -> None:
    sheet, header, lines = book.add_worksheet("Grid"), grid.header(), grid.lines()
    sample = list(itertools.islice(lines, SAMPLE))
    widths = [
        min(WIDEST, max([NARROWEST, *(len(as_text(line[column].cell)) + 2 for line in sample)]))
        for column in range(len(header))
    ]
    sheet.set_row(0, _height(header, widths, TALLEST))
    heading = book.add_format(HEADER)
    for column, (name, width) in enumerate(zip(header, widths, strict=True)):
        sheet.set_column(column, column, width)
        _write(sheet, 0, column, name, heading)
    styles = {
        (marked, is_date): book.add_format(look | ({"num_format": "yyyy-mm-dd"} if is_date else {}))
        for marked, look in ((False, BODY), (True, MARKED))
        for is_date in (False, True)
    }
    number = 0
    for number, line in enumerate(itertools.chain(sample, lines), start=1):
        sheet.set_row(number, _height([cell for cell, _ in line], widths, TALLEST_IN_GRID))
        for column, (cell, marked) in enumerate(line):
            _write(sheet, number, column, cell, styles[marked, isinstance(cell, date)])
    _finish(sheet, number, len(header), frozen_columns=1)


def _height(cells: list[Cell], widths: list[int], tallest: int) -> int:
    """LibreOffice does not fit the rows of a second sheet. Words that wrap whole may take a line more."""
    lines = max(map(_lines, cells, widths))
    return min(lines + (lines > 1), tallest) * LINE_POINTS


def _finish(sheet: Any, rows: int, columns: int, frozen_columns: int) -> None:
    sheet.freeze_panes(1, frozen_columns)
    sheet.autofilter(0, 0, rows, columns - 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _widths(table: Table, sample: list[list[Cell]]) -> list[int]:
    widths = [
        # The header shares its cell with the filter's button.
        min(WIDEST, max([len(name) + 5, *(len(as_text(cells[column])) + 2 for cells in sample)]))
        for column, name in enumerate(table.header)
    ]
    for name, column in table.places.items():
        widths[column] = max(WIDTHS.get(name, 0), len(table.header[column]) + 5)
    return widths


def _lines(cell: Cell, width: int) -> int:
    return sum(math.ceil(len(line) / width) or 1 for line in cell.split("\n")) if isinstance(cell, str) else 1


def _write(sheet: Any, row: int, column: int, cell: Cell, style: Any) -> None:
    if row >= MAX_ROWS or column >= MAX_COLUMNS:
        raise InputError(f"a workbook holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns; write .csv or .jsonl")
    if not cell or not isinstance(cell, str):
        sheet.write(row, column, cell, style)
    elif cell.startswith("<r>") and cell.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup and would write it unescaped; in pieces it is escaped.
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], style)
    else:
        sheet.write_string(row, column, cell, style)
