"""One sheet in memory, with quick answers to what stands at a row and column."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import Generic, TypeVar

from orchestra.errors import InputError
from orchestra.sheets.questions import MAX_CONTENT_MB, MAX_ROWS
from orchestra.sheets.xlsx.ranges import Range, reference
from orchestra.sheets.xlsx.reading import Cell, Sheet, Workbook
from orchestra.sheets.xlsx.styles import PLAIN, Style
from orchestra.sheets.xlsx.validations import Validation

LAST_COLUMN = 104  # CZ
INVISIBLE = " \t\r\n\xa0\u200b\u3000\ufeff"
Value = TypeVar("Value")


class Areas(Generic[Value]):
    """Rectangles, each with a value. Where they overlap, the one that starts higher wins."""

    def __init__(self, areas: Iterable[tuple[Range, Value]]) -> None:
        self._columns: dict[int, tuple[list[int], list[tuple[Range, Value]]]] = {}
        for area in sorted(areas, key=lambda area: area[0].top):
            cells = area[0]
            for column in range(cells.left, min(cells.right, LAST_COLUMN) + 1):
                bottoms, found = self._columns.setdefault(column, ([], []))
                if not bottoms or cells.bottom > bottoms[-1]:
                    bottoms.append(cells.bottom)
                    found.append(area)

    def at(self, row: int, column: int) -> Value | None:
        bottoms, found = self._columns.get(column, ((), ()))
        index = bisect_right(bottoms, row - 1)
        return found[index][1] if index < len(found) and found[index][0].top <= row else None


class Grid:
    def __init__(self, book: Workbook, sheet: Sheet) -> None:
        self.sheet = sheet
        self.name = sheet.name
        self.rows: dict[int, dict[int, Cell]] = {}  # the cells that show text or hold a formula
        self.hidden_rows: set[int] = set()
        self._merges = Areas((cells, cells) for cells in sheet.details.merges)
        rules = (rule for rule in sheet.details.validations if rule.type != "none")
        self._rules = Areas((cells, rule) for rule in rules for cells in rule.ranges)
        self._column_styles = [book.styles.get(sheet.column_style_index(n), PLAIN) for n in range(LAST_COLUMN + 1)]
        self._row_styles: dict[int, Style] = {}
        self._blank_styles: dict[int, dict[int, Style]] = {}
        self._read()
        owned = (cell.owns for cells in self.rows.values() for cell in cells.values())
        self._arrays = Areas((cells, cells) for cells in owned if cells)

    def cell(self, row: int, column: int) -> Cell | None:
        cells = self.rows.get(row)
        return cells.get(column) if cells else None

    def text(self, row: int, column: int) -> str:
        return cell.text if (cell := self.cell(row, column)) else ""

    def shown(self, row: int, column: int) -> str:
        """The text of the cell, or of the merged cell that covers it."""
        area = self.area(row, column)
        return self.text(area.top, area.left)

    def area(self, row: int, column: int) -> Range:
        return self._merges.at(row, column) or Range(row, column, row, column)

    def is_covered(self, row: int, column: int) -> bool:
        area = self._merges.at(row, column)
        return area is not None and (area.top, area.left) != (row, column)

    def is_formula(self, row: int, column: int) -> bool:
        return bool(((cell := self.cell(row, column)) and cell.is_formula) or self._arrays.at(row, column))

    def is_locked(self, row: int, column: int) -> bool:
        return self.sheet.details.protected and self.style(row, column).locked

    def is_unlocked(self, row: int, column: int) -> bool:
        return self.sheet.details.protected and not self.style(row, column).locked

    def style(self, row: int, column: int) -> Style:
        """Of a blank cell, only `locked` and the number format are exact."""
        if cell := self.cell(row, column):
            return cell.style
        return self._blank_styles.get(row, {}).get(column) or self._row_styles.get(row) or self._column_styles[column]

    def rule(self, row: int, column: int) -> Validation | None:
        return self._rules.at(row, column)

    def has_list(self, row: int, column: int) -> bool:
        rule = self.rule(row, column)
        return rule is not None and rule.type == "list"

    def options(self, row: int, column: int) -> tuple[str, ...]:
        rule = self.rule(row, column)
        return tuple(option.text for option in (rule and rule.options_at(row, column)) or ())

    def obstacle(self, row: int, column: int) -> str | None:
        """Why nothing may ever be written in this cell."""
        if self.is_formula(row, column):
            return "a formula"
        return "the covered part of a merged cell" if self.is_covered(row, column) else None

    def place(self, row: int, column: int) -> str:
        return f"{self.name}!{reference(row, column)}"

    def _read(self) -> None:
        size = 0
        for number, hidden, cells, row_style in self.sheet.rows():
            if hidden:
                self.hidden_rows.add(number)
            if row_style:
                self._row_styles[number] = row_style
            for cell in cells:
                if cell.column > LAST_COLUMN:
                    break
                text = cell.text.strip(INVISIBLE)
                if (text or cell.is_formula) and not self.is_covered(number, cell.column):
                    kept = cell if text == cell.text else cell._replace(text=text)
                    self.rows.setdefault(number, {})[cell.column] = kept
                    size += len(text)
                    continue
                usual = row_style or self._column_styles[cell.column]
                if (cell.style.locked, cell.style.number_format) != (usual.locked, usual.number_format):
                    self._blank_styles.setdefault(number, {})[cell.column] = cell.style
            if len(self.rows) > MAX_ROWS:
                raise InputError(f"the sheet {self.name!r} has more than {MAX_ROWS:,} rows; split it")
            if size > MAX_CONTENT_MB * 2**20:
                raise InputError(f"the sheet {self.name!r} holds more than {MAX_CONTENT_MB} MB of text; split it")
