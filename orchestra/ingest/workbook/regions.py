"""Finds the tables on a sheet. An empty row or column may part two tables, or only space out one."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from orchestra.ingest.table_grid import laid_out
from orchestra.ingest.table_headers import header_depth
from orchestra.ingest.tables import Cell

_SAMPLE_ROWS = 30
_FIGURE = re.compile(r"\W{0,3}\d")


class Placed(NamedTuple):
    """Rows and columns are counted without the hidden ones."""

    row: int
    column: int
    cell: Cell
    has_bold_font: bool = False


Line = list[Placed]
Region = list[Line]


def tables_of(lines: Region) -> Iterator[list[list[Cell]]]:
    table: Region = []
    titles: list[Region] = []  # which belong to the table if it goes on below them
    for part in (part for band in _bands(lines) for side in _sides(band) for part in _at_headers(side)):
        if all(len(line) == 1 for line in part):
            titles.append(part)
            continue
        if table and _goes_on(table, part):
            table += [line for region in (*titles, part) for line in region]
        else:
            yield from map(_rows, filter(None, (table, *titles)))
            table = part
        titles = []
    yield from map(_rows, filter(None, (table, *titles)))


def _bands(lines: Region) -> Iterator[Region]:
    band: Region = []
    end = 0
    for line in lines:
        if band and line[0].row > end:
            yield band
            band = []
        band.append(line)
        end = max(end, *(placed.row + placed.cell.rows for placed in line))
    if band:
        yield band


def _sides(band: Region) -> Iterator[Region]:
    """Tables that stand side by side."""
    spans = sorted({(placed.column, placed.column + placed.cell.columns) for line in band for placed in line})
    starts, end = [], spans[0][1]
    for left, right in spans:
        if left > end:
            starts.append(left)
        end = max(end, right)
    for start in starts[:_SAMPLE_ROWS]:
        first = [own for line in band if (own := [placed for placed in line if placed.column < start])]
        rest = [own for line in band if (own := [placed for placed in line if placed.column >= start])]
        if _are_apart(first, rest, start):
            yield first
            band = rest
    yield band


def _are_apart(left: Region, right: Region, start: int) -> bool:
    """The one on the right needs labels of its own. Answers beside their questions have none."""
    labels = [line[0].cell.text for line in right[1:] if line[0].column == start and len(line) > 1]
    if not labels or all(len(line) == 1 for line in left):
        return False
    if left[0][0].row != right[0][0].row or right[-1][0].row > left[-1][0].row:
        return True
    if {placed.cell.text for placed in left[0][:1]} & {placed.cell.text for placed in right[0]}:
        return True
    if any(map(_FIGURE.match, labels)) or any(placed.cell.text.endswith("?") for line in left for placed in line):
        return False
    return len(labels) == len(set(labels)) == len(right) - 1


def _at_headers(region: Region) -> Iterator[Region]:
    """Headings start a table even with no gap above them, if bold or below a few fields. Its title goes along."""
    starts, widest = [0], 0
    for at in range(1, len(region) - 1):
        line, above = region[at], region[at - 1]
        widest = max(widest, len(above))
        if len(line) < 3 or not (_is_bold(line) or (widest == 2 and not _depth(region[:_SAMPLE_ROWS]))):
            continue
        if len(above) > 1 and (_depth(region[at - 1 : at + _SAMPLE_ROWS]) > 1 or (len(above) > 2 and _is_bold(above))):
            continue
        if not any(_FIGURE.match(placed.cell.text) for placed in line) and _depth(region[at : at + _SAMPLE_ROWS]):
            is_titled = len(above) == 1 and above[0].column <= line[0].column
            if any(len(earlier) > 1 for earlier in region[starts[-1] : at - is_titled][:_SAMPLE_ROWS]):
                starts.append(at - is_titled)
    return (region[start:end] for start, end in pairwise([*starts, len(region)]))


def _is_bold(line: Line) -> bool:
    return all(placed.has_bold_font for placed in line)


def _depth(region: Region) -> int:
    first = next((at for at, line in enumerate(region) if len(line) > 1), len(region))
    return header_depth(laid_out(_rows(region[first : first + _SAMPLE_ROWS])))


def _goes_on(table: Region, part: Region) -> bool:
    """Whether rows below a gap are still under the table's headings: in its columns, with figures where it has them."""
    top, sample = table[:_SAMPLE_ROWS], part[:_SAMPLE_ROWS]
    if part[0][0].row <= table[-1][0].row:
        return False
    filled = [line for line in top if len(line) > 1]
    ours, theirs = ({placed.column for line in some if len(line) > 1 for placed in line} for some in (top, sample))
    if len(filled) == 1:  # perhaps a header, set off from its rows
        return len(ours) > 1 and len(theirs - ours) <= 1 and not _depth(sample) and _depth([*filled, *sample]) > 0
    if not theirs <= ours or not (depth := _depth(top)):
        return False
    if _depth(sample):
        return False
    figures, their_figures = _figure_columns(filled[depth:]), _figure_columns(sample)
    if figures & theirs != their_figures & figures:
        return False
    return len(theirs) > 2 or (bool(figures & theirs) and (theirs == ours or max(theirs) > min(theirs) + 1))


def _figure_columns(region: Region) -> set[int]:
    balance: dict[int, int] = {}
    for placed in (placed for line in region if len(line) > 1 for placed in line):
        balance[placed.column] = balance.get(placed.column, 0) + (1 if _FIGURE.match(placed.cell.text) else -1)
    return {column for column, count in balance.items() if count > 0}


def _rows(region: Region) -> list[list[Cell]]:
    """As in HTML. One wide empty cell stands for each gap."""
    if not region:
        return []
    left = min(line[0].column for line in region)
    rows: list[list[Cell]] = []
    above: list[Placed] = []
    numbers = [line[0].row for line in region]
    for at, line in enumerate(region):
        above = [placed for placed in above if placed.row + placed.cell.rows > numbers[at]]
        row, column = [], left
        for placed in sorted([*above, *line], key=lambda placed: placed.column):
            if placed.column > column:
                row.append(Cell("", columns=placed.column - column))
            if placed.row == numbers[at]:
                covered = bisect_left(numbers, placed.row + placed.cell.rows) - at
                row.append(placed.cell._replace(rows=covered))
            column = placed.column + placed.cell.columns
        above += [placed for placed in line if placed.cell.rows > 1]
        rows.append(row)
    return rows
