"""Makes a spreadsheet program work out anew the formulas that depend on the cells that were written.

Excel obeys the workbook's `fullCalcOnLoad`. LibreOffice ignores it, and computes only formulas with no stored value, so
the outdated values on the sheets that were written to are removed. Other sheets stay byte for byte what they were:
LibreOffice shows their old values until Data > Calculate > Recalculate Hard.
"""

from __future__ import annotations

import re
from bisect import bisect_left, insort
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from orchestra.sheets.xlsx.ranges import EXCEL_COLUMNS, EXCEL_ROWS, Range, column_number, parse_range, row_number
from orchestra.sheets.xlsx.reading import Sheet, Workbook
from orchestra.sheets.xlsx.splicing import Edit, markup, tags

MAX_PASSES = 20  # each follows a chain of formulas down a sheet to its end, but upwards by one formula
MAX_FORMULA_LENGTH = 8_192  # Excel's own limit
BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
OPERAND = re.compile(r""""[^"]*"|(?:'((?:[^']|'')++)'!|([\w.]++)!)?([\w.$:]++)(\(|\[(?!#Headers))?""")
EVERYWHERE = Range(1, 1, EXCEL_ROWS, EXCEL_COLUMNS)

Place = tuple[int, int]


class _Formula(NamedTuple):
    sheet: Sheet
    place: Place
    sources: list[tuple[str, Range]]  # by the sheet's name in lower case


def full_calculation(book: Workbook) -> Edit:
    found = list(tags(book.package, book.part, ("calcPr", *BEFORE_CALCULATION)))
    if settings := next((tag for tag in found if tag.name == "calcPr"), None):
        return settings.with_attributes({"fullCalcOnLoad": "1"})
    return Edit(found[-1].end, found[-1].end, markup(f"{found[-1].prefix}calcPr", {"fullCalcOnLoad": "1"}))


def is_manual(book: Workbook) -> bool:
    """LibreOffice shows 0 for a formula with no stored value, in a workbook that is only recalculated by hand."""
    return any(settings.get("calcMode") == "manual" for settings in book.package.elements(book.part, ("calcPr",)))


def outdated(book: Workbook, written: Mapping[Sheet, Collection[Place]]) -> dict[Sheet, set[Place]]:
    """The formulas on these sheets that depend on a written cell, directly or through each other."""
    changed: dict[str, dict[int, list[int]]] = {}  # the rows in each column of each sheet, in order

    def add(sheet: Sheet, row: int, column: int) -> None:
        insort(changed.setdefault(sheet.name.casefold(), {}).setdefault(column, []), row)

    def has_changed(title: str, cells: Range) -> bool:
        columns = (rows for column, rows in changed.get(title, {}).items() if cells.left <= column <= cells.right)
        return any(bisect_left(rows, cells.top) < bisect_left(rows, cells.bottom + 1) for rows in columns)

    for sheet, places in written.items():
        for place in sorted(places):
            add(sheet, *place)
    found: dict[Sheet, set[Place]] = {}
    waiting = [formula for sheet in written for formula in _formulas(book, sheet)]
    for _ in range(MAX_PASSES):
        earlier, waiting = waiting, []
        for formula in earlier:
            if any(has_changed(*source) for source in formula.sources):
                found.setdefault(formula.sheet, set()).add(formula.place)
                add(formula.sheet, *formula.place)
            else:
                waiting.append(formula)
        if len(waiting) == len(earlier):
            break
    return found


def without_values(book: Workbook, sheet: Sheet, places: Collection[Place], last_answer: int) -> Iterator[Edit]:
    """Text to the left of the column `last_answer` stays, since it may be a question or a section's title."""
    row = column = 0
    cell = value = None
    for tag in tags(book.package, sheet.part, ("row", "c", "v")):
        if tag.opens and tag.name == "row":
            row, column = row_number(tag.attributes.get("r"), row), 0
        elif tag.opens and tag.name == "c":
            cell, column = tag, column_number(tag.attributes.get("r"), column)
        elif tag.name == "v" and cell and (row, column) in places:
            value = tag if tag.opens else value
            if tag.closes and value and not (cell.attributes.get("t") in ("str", "s") and column < last_answer):
                yield cell.with_attributes({"t": "str"})  # readers then see an empty result, not a missing one
                yield Edit(value.start, tag.end, "")


def _formulas(book: Workbook, sheet: Sheet) -> Iterator[_Formula]:
    shared: dict[str | None, tuple[str, int, int]] = {}  # a filled-down formula is spelled out in its first cell only
    row = 0
    for element in book.package.elements(sheet.part, ("row",)):
        row, column = row_number(element.get("r"), row), 0
        for cell in element.findall("c"):
            column = column_number(cell.get("r"), column)
            if (formula := cell.find("f")) is not None:
                text, top, left = formula.text or "", row, column
                if formula.get("t") == "shared":
                    text, top, left = shared.setdefault(formula.get("si"), (text, top, left))
                yield _Formula(sheet, (row, column), list(set(_sources(book, sheet, text, row - top, column - left))))


def _sources(
    book: Workbook, sheet: Sheet, formula: str, down: int, across: int, *, is_name: bool = False
) -> Iterator[tuple[str, Range]]:
    for quoted, bare, word, bracket in OPERAND.findall(formula[:MAX_FORMULA_LENGTH]):
        title, name = (quoted.replace("''", "'") or bare or sheet.name).casefold(), word.casefold()
        if bracket:
            if bracket == "[" or name in ("indirect", "offset"):  # a table's column, or a computed reference
                yield title, EVERYWHERE
        elif cells := parse_range(word, down, across):
            yield title, cells
        elif not is_name:
            meaning = book.defined_names.get((sheet.name, name)) or book.defined_names.get((None, name), "")
            yield from _sources(book, sheet, meaning, 0, 0, is_name=True)
