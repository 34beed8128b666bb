"""The table of questions in an XLSX workbook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from orchestra.errors import InputError
from orchestra.sheets.headers import RawRow, Record, check_titles, find_header, named_rows, no_header, top_of
from orchestra.sheets.text_reader import Source
from orchestra.sheets.xlsx.ranges import reference
from orchestra.sheets.xlsx.reading import Sheet, listed, open_workbook


def read_workbook(
    source: Source, names: Sequence[str], sheet: str | None = None, *, trust_header: bool = False
) -> Iterator[RawRow]:
    """The rows of `sheet`, or else of the one visible sheet with a header that holds one of `names`."""
    with open_workbook(source.path, source.name) as book:
        sheets = [book.sheet(sheet)] if sheet is not None else [s for s in book.sheets if s.visible] or book.sheets
        tops = {sheet: top_of(_records(sheet)) for sheet in sheets}
        headers = {sheet: found for sheet, top in tops.items() if (found := find_header(top, names))}
        if len(headers) > 1:
            raise InputError(f"{source.name} has questions on the sheets {listed(headers)}; pick one with --sheet")
        if not headers:
            fullest = max(tops, key=lambda sheet: len(tops[sheet]))
            others = f" (--sheet picks from {listed(tops)})" if len(tops) > 1 else ""
            raise no_header(f"{source.name}, sheet {fullest.name!r}{others},", tops[fullest], names)
        ((chosen, header),) = headers.items()
        if not trust_header:
            check_titles(source.name, tops[chosen], header, names)
        yield from named_rows(_records(chosen), header)


def _records(sheet: Sheet) -> Iterator[Record]:
    for row in sheet.rows():
        problem = ""
        if unstored := [cell for cell in row.cells if cell.is_formula and not cell.has_stored_value]:
            place = reference(row.number, unstored[0].column)
            problem = f"the formula in {place} has no stored value; open the workbook and save it"
        texts = {cell.column: cell.text for cell in row.cells}
        width = max((column for column, text in texts.items() if text.strip()), default=0)
        if width or problem:
            yield Record(row.number, [texts.get(column, "") for column in range(1, width + 1)], problem)
