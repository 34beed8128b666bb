"""Every visible sheet of an .xlsx file."""

from __future__ import annotations

import posixpath
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from orchestra.errors import InputError
from orchestra.ingest.document import Block, Document, Options, one_line
from orchestra.ingest.html.flow import as_label
from orchestra.ingest.splitting import document_of
from orchestra.ingest.tables import Cell, table_blocks
from orchestra.ingest.workbook.regions import Placed, Region, tables_of
from orchestra.ingest.workbook.values import rich_text, shown
from orchestra.sheets.xlsx.package import Package, open_package
from orchestra.sheets.xlsx.ranges import Range, reference
from orchestra.sheets.xlsx.reading import Sheet, Workbook

MAX_CELLS = 1_000_000
_MAX_NAMED = 10
_DRAWN = {"pic", "graphicFrame"}


def read_xlsx(path: Path, options: Options) -> Document:
    blocks: list[Block] = []
    omissions: list[str] = []
    room = MAX_CELLS
    with open_package(path, str(path)) as package:
        for sheet in Workbook(package, rich_text).sheets:
            if not sheet.visible:
                continue
            name = one_line(sheet.name)
            place = f"sheet {name}"
            lines, unstored = _lines(sheet, _notes(package, sheet), room)
            room -= sum(map(len, lines))
            blocks.append(Block("heading", name, level=2))
            blocks += (block for rows in tables_of(lines) for block in _blocks(rows, place))
            blocks += (Block("prose", text, place=place) for text in _text_boxes(package, sheet))
            if drawn := sum(1 for part in _linked(package, sheet, "drawing") for _ in package.elements(part, _DRAWN)):
                omissions.append(f"not read on {place}: {drawn} picture(s) or chart(s)")
            if unstored:
                cells = ", ".join(unstored[:_MAX_NAMED]) + " and more" * (len(unstored) > _MAX_NAMED)
                omissions.append(f"{place}: no value is stored for the formula in {cells}; open the file and save it")
    document = document_of([Block("heading", "", level=0), *blocks])  # so that no sheet's name is the file's title
    document.omissions += omissions
    return document


def _blocks(rows: list[list[Cell]], place: str) -> list[Block]:
    filled = [cell for row in rows for cell in row if cell.text]
    if len(filled) == 1 and filled[0].is_bold:  # the title of what follows
        return [Block("prose", as_label(one_line(filled[0].text)), place=place)]
    return table_blocks(rows, place=place)


def _lines(sheet: Sheet, notes: dict[str, str], room: int) -> tuple[Region, list[str]]:
    """The visible cells with text, and where a formula has no value."""
    merges = {(merge.top, merge.left): merge for merge in sheet.details.merges}
    hidden_columns, hidden_rows = sorted(sheet.hidden_columns), []
    found: list[tuple[Range, Cell, bool]] = []
    unstored: list[str] = []
    for row in sheet.rows():
        if row.hidden:
            hidden_rows.append(row.number)
        for cell in row.cells:
            text = shown(cell).strip()
            if notes and (note := notes.get(reference(cell.row, cell.column))):
                text = f"{text} [note: {note.removesuffix('.')}]".lstrip()
            if text:
                area = merges.get((cell.row, cell.column)) or Range(cell.row, cell.column, cell.row, cell.column)
                lines = [Block("prose", text)] if "\n" in text else ()
                found.append(
                    (area, Cell(text, is_bold=cell.style.bold or cell.style.filled, blocks=lines), cell.style.bold)
                )
            elif cell.is_formula and not (cell.has_stored_value or row.hidden or cell.column in sheet.hidden_columns):
                unstored.append(reference(cell.row, cell.column))
        if len(found) > room:
            raise InputError(f"it has more than {MAX_CELLS:,} filled cells; split it")
    return _placed(found, hidden_rows, hidden_columns), unstored


def _placed(found: list[tuple[Range, Cell, bool]], hidden_rows: list[int], hidden_columns: list[int]) -> Region:
    """A merged cell shows as long as any part of it does."""
    by_row: dict[int, list[Placed]] = {}
    for area, cell, is_bold in found:
        top, bottom = (at - bisect_left(hidden_rows, at) for at in (area.top, area.bottom + 1))
        left, right = (at - bisect_left(hidden_columns, at) for at in (area.left, area.right + 1))
        if top < bottom and left < right:
            placed = Placed(top, left, cell._replace(rows=bottom - top, columns=right - left), is_bold)
            by_row.setdefault(top, []).append(placed)
    lines: Region = []
    tall: list[Placed] = []
    for number in sorted(by_row):  # A merge may hide text that its other cells still hold.
        tall = [placed for placed in tall if placed.row + placed.cell.rows > number]
        line: list[Placed] = []
        end = 0
        for placed in sorted([*tall, *by_row[number]], key=lambda placed: placed.column):
            if placed.column >= end:
                end = placed.column + placed.cell.columns
                line += [placed] * (placed.row == number)
        tall += [placed for placed in line if placed.cell.rows > 1]
        lines += [line] * bool(line)
    return lines


def _linked(package: Package, sheet: Sheet, kind: str) -> list[str]:
    folder, file = posixpath.split(sheet.part)
    links = package.links(sheet.part).values() if package.has(f"{folder}/_rels/{file}.rels") else ()
    return [link.part for link in links if link.kind == kind and package.has(link.part)]


def _notes(package: Package, sheet: Sheet) -> dict[str, str]:
    return {
        note.get("ref", ""): one_line("".join(part.text or "" for part in note.iter("t")))
        for part in _linked(package, sheet, "comments")
        for note in package.elements(part, {"comment"})
    }


def _text_boxes(package: Package, sheet: Sheet) -> Iterator[str]:
    for part in _linked(package, sheet, "drawing"):
        for paragraph in package.elements(part, {"p"}):
            runs = (" " if run.tag == "br" else run.findtext("t") or "" for run in paragraph)
            if text := one_line("".join(runs)):
                yield text
