"""The tables of questions in an XLSX workbook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from orchestra.errors import InputError
from orchestra.sheets.headers import (
    ID_HEADINGS,
    LABEL_HEADINGS,
    RawRow,
    Record,
    check_titles,
    columns_headed,
    find_header,
    named_rows,
    no_header,
    top_of,
)
from orchestra.sheets.text_reader import Source
from orchestra.sheets.xlsx.ranges import Range, reference
from orchestra.sheets.xlsx.reading import Sheet, SheetRow, listed, open_workbook


def read_workbook(
    source: Source, names: Sequence[str], sheets: Sequence[str] = (), *, trust_header: bool = False
) -> Iterator[RawRow]:
    """The rows of `sheets`, or else of the one visible sheet with a header that holds one of `names`."""
    with open_workbook(source.path, source.name) as book:
        visible = [sheet for sheet in book.sheets if sheet.visible] or book.sheets
        groups = [[sheet] for sheet in dict.fromkeys(map(book.sheet, sheets))] or [visible]
        tables = [_table(source, group, names, trust_header) for group in groups]
        for sheet, header in tables:
            for row in named_rows(_below(sheet, header, names), header):
                yield row._replace(sheet=sheet.name) if len(tables) > 1 else row


def _table(source: Source, sheets: list[Sheet], names: Sequence[str], trust_header: bool) -> tuple[Sheet, Record]:
    """The one of `sheets` that has a header, and that header."""
    tops = {sheet: top_of(filter(None, map(_record, sheet.rows()))) for sheet in sheets}
    headers = {
        sheet: found for sheet, top in tops.items() if (found := find_header(top, names, or_letter=trust_header))
    }
    headers = {sheet: header for sheet, header in headers.items() if header.lettered is None} or headers
    if len(headers) > 1:
        raise InputError(
            f"{source.name} has questions on the sheets {listed(headers)}; name each you want with --sheet"
        )
    if not headers:
        fullest = max(tops, key=lambda sheet: len(tops[sheet]))
        others = f" (--sheet picks from {listed(tops)})" if len(tops) > 1 else ""
        raise no_header(f"{source.name}, sheet {fullest.name!r}{others},", tops[fullest], names)
    ((sheet, header),) = headers.items()
    if not trust_header:
        check_titles(f"{source.name}, sheet {sheet.name!r}", tops[sheet], header, names)
    return sheet, header


def _below(sheet: Sheet, header: Record, names: Sequence[str]) -> Iterator[Record]:
    """The rows under `header`. A cell merged downwards is in each of its rows, unless it is a question or id."""
    asked = columns_headed(header, names) if header.lettered is None else [header.lettered]
    once = {*asked, *columns_headed(header, (*ID_HEADINGS, *LABEL_HEADINGS))}
    merges: dict[int, list[Range]] = {}
    for merge in sheet.details.merges:
        merges.setdefault(merge.top, []).append(merge)
    carried: dict[int, tuple[int, str]] = {}  # by column, from 0: the last row, and the text
    for row in sheet.rows():
        if row.number <= header.line or not (record := _record(row)):
            continue
        cells = record.cells
        starting = [merge for merge in merges.get(row.number, ()) if merge.left <= len(cells)]
        if not any(cell.column - 1 in asked and (cell.text.strip() or cell.is_formula) for cell in row.cells):
            record = record._replace(problem="")  # a total's formula is never needed
        elif len(record.filled) == 1 and "?" not in record.filled[0]:
            spans = (header.cells[merge.left : merge.right] for merge in starting if merge.left - 1 in asked)
            record = record._replace(is_title=any(heading.strip() for span in spans for heading in span))
        carried = {column: held for column, held in carried.items() if held[0] >= row.number}
        for column, (_, text) in carried.items():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = text
        for merge in starting:
            if (column := merge.left - 1) not in once and cells[column].strip():
                carried[column] = merge.bottom, cells[column]
        yield record


def _record(row: SheetRow) -> Record | None:
    problem = ""
    if unstored := [cell for cell in row.cells if cell.is_formula and not cell.has_stored_value]:
        place = reference(row.number, unstored[0].column)
        problem = f"the formula in {place} has no stored value; open the workbook and save it"
    texts = {cell.column: cell.text for cell in row.cells}
    width = max((column for column, text in texts.items() if text.strip()), default=0)
    cells = [texts.get(column, "") for column in range(1, width + 1)]
    return Record(row.number, cells, problem) if cells or problem else None
