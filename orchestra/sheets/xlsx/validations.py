"""A sheet's data validations: drop-downs with their options, and bounds on numbers, dates and lengths."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.utils.datetime import from_excel

from orchestra.sheets.xlsx.package import unescaped
from orchestra.sheets.xlsx.ranges import Range, parse_range

if TYPE_CHECKING:
    from orchestra.sheets.xlsx.reading import Sheet, Workbook

MAX_OPTIONS = 10_000
MAX_NAME_HOPS = 10
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?")
QUOTED = re.compile(r'"((?:[^"]|"")*)"')
JOINED = re.compile(r'"(?:[^"]|"")*"(?:\s*&\s*"(?:[^"]|"")*")*')  # Excel splits a long list into "a,b"&",c"
ON_SHEET = re.compile(r"(?:\[0\])?(?:'((?:[^']|'')+)'|([^'!(),]*))!(.+)")


class Option(NamedTuple):
    text: str
    number: float | None = None  # what the cell holds once this option is picked, if it is a number


class Validation:
    """From a `dataValidation` element, plain or of the `x14` extension."""

    def __init__(self, element: Element, sheet: Sheet, lists: Lists) -> None:
        cells = element.get("sqref") or element.findtext("sqref") or ""
        self.ranges: list[Range] = [found for text in cells.split() if (found := parse_range(text))]
        self.type = element.get("type", "none")  # or list, whole, decimal, date, time, textLength, custom
        self.operator = element.get("operator", "between")
        self.formulas = ["".join(part.itertext()).strip() for part in element if part.tag.startswith("formula")]
        self._corner = min((r.top for r in self.ranges), default=1), min((r.left for r in self.ranges), default=1)
        self._sheet = sheet
        self._lists = lists

    def options_at(self, row: int, column: int) -> tuple[Option, ...] | None:
        """A list's options. None if only a spreadsheet program could work them out.

        A source such as `$F2:$H2` moves with the cell, and so gives each row options of its own.
        """
        if self.type != "list" or not self.formulas:
            return None
        return self._lists.resolve(self.formulas[0], self._sheet, row - self._corner[0], column - self._corner[1])

    @property
    def minimum(self) -> float | date | None:
        """The lower bound, which is itself allowed unless the `operator` is `greaterThan`."""
        return self._bound({"between": 0, "equal": 0, "greaterThan": 0, "greaterThanOrEqual": 0})

    @property
    def maximum(self) -> float | date | None:
        """The upper bound, which is itself allowed unless the `operator` is `lessThan`."""
        return self._bound({"between": 1, "equal": 0, "lessThan": 0, "lessThanOrEqual": 0})

    def _bound(self, positions: dict[str, int]) -> float | date | None:
        position = positions.get(self.operator, len(self.formulas))
        if self.type in ("none", "list", "custom") or position >= len(self.formulas):
            return None
        found = self._lists.resolve(self.formulas[position], self._sheet, 0, 0)
        if not found or (number := found[0].number) is None:
            return None
        if self.type != "date":
            return number
        with suppress(OverflowError, ValueError):
            if isinstance(moment := from_excel(number, self._lists.book.epoch), datetime):
                return moment.date()
        return None


class Lists:
    """Works out the values that a formula stands for. A sheet that holds lists is read once for all of them."""

    def __init__(self, book: Workbook) -> None:
        self.book = book
        self._sheets = {sheet.name.casefold(): sheet for sheet in book.sheets}
        self._columns: dict[Sheet, dict[int, list[tuple[int, Option]]]] = {}
        self._options_in = cache(self._read_options)

    def resolve(self, formula: str, sheet: Sheet, down: int, across: int) -> tuple[Option, ...] | None:
        for _ in range(MAX_NAME_HOPS):
            formula = formula.strip().removeprefix("=")
            if JOINED.fullmatch(formula):
                return _typed(unescaped("".join(QUOTED.findall(formula))).replace('""', '"'))
            if NUMBER.fullmatch(formula):
                return _typed(formula)
            if qualified := ON_SHEET.fullmatch(formula):
                title, formula = (qualified[1] or qualified[2]).replace("''", "'").casefold(), qualified[3]
                if title and title not in self._sheets:
                    return None
                sheet = self._sheets.get(title, sheet)
            if cells := parse_range(formula, down, across):
                return self._options_in(sheet, cells)
            names, name = self.book.defined_names, formula.casefold()
            formula = names.get((sheet.name, name)) or names.get((None, name), "")
        return None

    def _read_options(self, sheet: Sheet, cells: Range) -> tuple[Option, ...] | None:
        if sheet not in self._columns:
            self._columns[sheet] = {}
            for row in sheet.rows():
                for cell in row.cells:
                    if text := cell.text.strip():
                        self._columns[sheet].setdefault(cell.column, []).append((cell.row, Option(text, cell.number)))
        options: list[Option] = []
        for number, column in sorted(self._columns[sheet].items()):
            if cells.left <= number <= cells.right:
                start = bisect_left(column, cells.top, key=lambda entry: entry[0])
                end = bisect_right(column, cells.bottom, key=lambda entry: entry[0])
                if len(options) + end - start > MAX_OPTIONS:
                    return None
                options += (option for _, option in column[start:end])
        return tuple(dict.fromkeys(options)) or None


def _typed(options: str) -> tuple[Option, ...] | None:
    texts = dict.fromkeys(filter(None, map(str.strip, options.split(","))))
    return tuple(Option(text, _number(text)) for text in texts) or None


def _number(text: str) -> float | None:
    if not NUMBER.fullmatch(text):
        return None
    return float(text) if "." in text else int(text)
