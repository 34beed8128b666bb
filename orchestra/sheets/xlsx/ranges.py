"""Cell references, such as `B7`, `$A$1:$C$9` and `D:D`."""

from __future__ import annotations

import re
from typing import NamedTuple

from openpyxl.utils import column_index_from_string, get_column_letter

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
CORNER = re.compile(r"(?:(\$?)([A-Za-z]{1,3}))?(?:(\$?)([0-9]{1,7}))?")


class Range(NamedTuple):
    """A rectangle, with its edges. It may hold a million rows, so never walk through one."""

    top: int
    left: int
    bottom: int
    right: int

    def contains(self, row: int, column: int) -> bool:
        return self.top <= row <= self.bottom and self.left <= column <= self.right


def parse_range(text: str, down: int = 0, across: int = 0) -> Range | None:
    """None if `text` is not a reference. Its parts without a `$` are moved `down` and `across`."""
    corners = [CORNER.fullmatch(corner) for corner in text.split(":")]
    rows, columns = [], []
    for corner in corners:
        if not corner or not corner[0]:
            return None
        if corner[2]:
            columns.append(column_index_from_string(corner[2]) + (0 if corner[1] else across))
        if corner[4]:
            rows.append(int(corner[4]) + (0 if corner[3] else down))
    if (len(corners), len(rows), len(columns)) not in ((1, 1, 1), (2, 2, 2), (2, 0, 2), (2, 2, 0)):
        return None
    rows, columns = rows or [1, EXCEL_ROWS], columns or [1, EXCEL_COLUMNS]
    if min(rows + columns) < 1 or max(rows) > EXCEL_ROWS or max(columns) > EXCEL_COLUMNS:
        return None
    return Range(min(rows), min(columns), max(rows), max(columns))


def reference(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def row_number(attribute: str | None, previous: int) -> int:
    """A row with no `r` attribute follows the one before."""
    number = int(float(attribute)) if attribute else previous + 1
    if number > EXCEL_ROWS:
        raise ValueError(f"it has more than {EXCEL_ROWS:,} rows")
    if number <= previous:
        raise ValueError(f"row {number} is out of order")
    return number


def column_number(attribute: str | None, previous: int) -> int:
    number = column_index_from_string(attribute.rstrip("0123456789")) if attribute else previous + 1
    if number > EXCEL_COLUMNS:
        raise ValueError(f"it has more than {EXCEL_COLUMNS:,} columns")
    return number
