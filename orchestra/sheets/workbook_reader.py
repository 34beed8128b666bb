"""The rows of an XLSX workbook, streamed, with each cell as text."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import date, datetime, time
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL

from orchestra.errors import InputError
from orchestra.sheets.headers import RawRow, Record, check_titles, find_header, named_rows, no_header, top_of
from orchestra.sheets.text_reader import Source

MAX_UNPACKED_MB = 512
EXCEL_ROWS = 1_048_576
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # both .xls and an encrypted .xlsx start so
FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")
PERCENT = re.compile(r"([0#.,]+) ?%")
LINE_BREAK = re.compile(r"(_x000D_|\r)+\n?")


def read_workbook(
    source: Source, names: Sequence[str], sheet: str | None = None, *, trust_header: bool = False
) -> Iterator[RawRow]:
    """The rows of `sheet`, or else of the one visible sheet with a header that holds one of `names`."""
    try:
        _check_archive(source)
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="openpyxl")  # about features that saving would drop
            book = _Book(source, stack)
            tops = {title: top_of(book.records(title)) for title in book.titles(sheet)}
            headers = {title: found for title, top in tops.items() if (found := find_header(top, names))}
            if len(headers) > 1:
                raise InputError(f"{source.name} has questions on the sheets {_listed(headers)}; pick one with --sheet")
            if not headers:
                title = max(tops, key=lambda title: len(tops[title]))
                others = f" (--sheet picks from {_listed(tops)})" if len(tops) > 1 else ""
                raise no_header(f"{source.name}, sheet {title!r}{others},", tops[title], names)
            ((title, header),) = headers.items()
            if not trust_header:
                check_titles(source.name, tops[title], header, names)
            yield from named_rows(book.records(title), header)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile, zlib, XML or its own descriptors raise
        raise InputError(f"{source.name} is damaged, or is not an .xlsx workbook ({error})") from None


class _Book:
    def __init__(self, source: Source, stack: ExitStack) -> None:
        self._source = source
        self._stack = stack
        self._values = self._load(data_only=True)
        self._formulas: Any = None

    def titles(self, wanted: str | None) -> list[str]:
        sheets = self._values.worksheets
        if wanted is None:
            return [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
        titles = [sheet.title for sheet in sheets]
        if found := [title for title in titles if title.strip().casefold() == wanted.strip().casefold()]:
            return [wanted] if wanted in found else found
        raise InputError(f"{self._source.name} has no sheet {wanted!r}; --sheet picks from {_listed(titles)}")

    def records(self, title: str) -> Iterator[Record]:
        formula_rows = self._formula_rows(title)  # lazy: read only as far as the last cell that may be a formula
        for line, row in _rows(self._values[title]):
            if line > EXCEL_ROWS:
                raise ValueError(f"it has more than {EXCEL_ROWS:,} rows")
            problem = ""
            # A formula whose stored result is "" has the type "str".
            if blanks := [c for c in row if c is not EMPTY_CELL and c.value is None and c.data_type == "n"]:
                formulas = next(cells for number, cells in formula_rows if number == line)
                if unstored := [cell.coordinate for cell in blanks if formulas[cell.column - 1].data_type == "f"]:
                    problem = f"the formula in {unstored[0]} has no stored value; open the workbook and save it"
            cells = [_text(cell) for cell in row]
            while cells and not cells[-1].strip():
                cells.pop()
            if cells or problem:
                yield Record(line, cells, problem)

    def _formula_rows(self, title: str) -> Iterator[tuple[int, Any]]:
        self._formulas = self._formulas or self._load(data_only=False)
        yield from _rows(self._formulas[title])

    def _load(self, *, data_only: bool) -> Any:
        file = self._stack.enter_context(self._source.path.open("rb"))  # given a path, openpyxl judges by its suffix
        book = load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
        return self._stack.enter_context(closing(book))


def _check_archive(source: Source) -> None:
    with source.path.open("rb") as file:
        if file.read(len(OLE_SIGNATURE)) == OLE_SIGNATURE:
            raise InputError(f"{source.name} has a password, or is an old .xls; save it as .xlsx with no password")
        with zipfile.ZipFile(file) as archive:
            # zipfile never unpacks more than the size that a member declares.
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 2**20:
                raise InputError(f"{source.name} unpacks to more than {MAX_UNPACKED_MB} MB; split it")


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some programs declare too small a range, which would cut rows off
    return enumerate(sheet.iter_rows(), start=1)


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else LINE_BREAK.sub("\n", str(value))


def _number(value: float, format: str) -> str:
    """As its format shows it, as in 007, 1.10 and 25%, but never rounded."""
    if percent := PERCENT.fullmatch(format):
        return _number(float(f"{value * 100:.15g}"), percent[1]) + "%"
    if digits := FIXED_DIGITS.fullmatch(format):
        padded = "-" * (value < 0) + f"{abs(value):0{len(format)}.{len(digits[2] or '')}f}"
        if float(padded) == value:
            return padded
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _listed(titles: Any) -> str:
    return ", ".join(map(repr, titles))
