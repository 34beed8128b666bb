"""A page's runs and tables in reading order, as columns of lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from orchestra.ingest.pdf.pages import Box, Page, PlacedTable, Run, around
from orchestra.ingest.pdf.words import is_backwards, word_count

_MAX_DEPTH = 12
_MAX_GUTTERS = 6
_LEADER = re.compile(r"(?: ?[._·]){5,} ?")


class Line(NamedTuple):
    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    bold: bool
    italic: bool
    spread: bool  # it has a gap too wide for prose, as between a label and its value
    column: Box
    page: Page


def rows_of(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that stand side by side, from the top down, each row from the left."""
    rows: list[list[Run]] = []
    baseline = size = 0.0
    for run in sorted(runs, key=_baseline):
        if rows and _baseline(run) - baseline < 0.5 * min(size, run.size) + 1:
            rows[-1].append(run)
        else:
            rows.append([run])
            baseline, size = _baseline(run), run.size
    return [sorted(row, key=lambda run: run.left) for row in rows]


def _baseline(run: Run) -> float:
    return run.bottom - 0.2 * run.size


def columns_of(page: Page) -> Iterator[list[Line | PlacedTable]]:
    tables = {Run("", *table.box[:3], table.box.top + 2, 1): table for table in page.tables}
    drawn = {run: at for at, run in enumerate(page.runs)}
    for rows in _regions(rows_of([*drawn, *tables]), drawn, _MAX_DEPTH):
        box = around([run for row in rows for run in row if run.text] or rows[0])
        column: list[Line | PlacedTable] = []
        for row in rows:
            if runs := [run for run in row if run.text]:
                column.append(_line(runs, box, page))
            column += (tables[run] for run in row if not run.text)
        yield column


def _regions(rows: list[list[Run]], drawn: dict[Run, int], depth: int) -> Iterator[list[list[Run]]]:
    """Cuts at the longest gutter: what is above it, on each side of it, and below it."""
    gutter = max(_gutters(rows, drawn), default=None) if depth else None
    if gutter is None:
        yield from [rows] if rows else []
        return
    count, start, x = gutter
    runs = [run for row in rows[start : start + count] for run in row]
    sides = [rows_of(run for run in runs if run.left < x), rows_of(run for run in runs if run.left >= x)]
    if is_backwards("".join(run.text for run in runs)):
        sides.reverse()
    for part in (rows[:start], *sides, rows[start + count :]):
        yield from _regions(part, drawn, depth - 1)


def _gutters(rows: list[list[Run]], drawn: dict[Run, int]) -> Iterator[tuple[int, int, float]]:
    """Each as the number of rows beside it, the first of them, and where it is."""
    lefts = Counter(round(run.left) for row in rows for run in row)
    rights = Counter(round(run.right) for row in rows for run in row)
    margin = min(lefts, default=0) + 40
    edges = [x - 2 for x, count in lefts.most_common(_MAX_GUTTERS) if count > 1 and x > margin]
    edges += [x + 2 for x, count in rights.most_common(2) if count > 2 and x < max(lefts)]
    for x in edges:
        start = 0
        for crossed, group in groupby(rows, key=lambda row: any(run.left < x < run.right for run in row)):
            stretch = list(group)
            if not crossed:
                beside = _without_sequel(stretch, x, drawn)
                beside = _without_next_heading(beside, x) if start + len(stretch) < len(rows) else beside
                if _are_columns([run for row in beside for run in row if run.text], x, drawn):
                    yield len(beside), start, x
            start += len(stretch)


def _without_sequel(rows: list[list[Run]], x: float, drawn: dict[Run, int]) -> list[list[Run]]:
    """Where one side is drawn in one go, as a box beside the text is, what is drawn later and lower comes after it."""
    right = [drawn[run] for row in rows for run in row if run.text and run.left >= x]
    if not right or (last := max(right)) - min(right) >= len(right):
        return rows
    end = len(rows)
    while all(drawn.get(run, 0) > last for run in rows[end - 1]):
        end -= 1
    return rows[:end]


def _without_next_heading(rows: list[list[Run]], x: float) -> list[list[Run]]:
    """A short line below both columns belongs with the wide text that follows."""
    for at in range(max(1, len(rows) - 2), len(rows)):
        first = rows[at][0]
        if first.top - rows[at - 1][0].bottom > 0.8 * first.size and all(row[-1].left < x for row in rows[at:]):
            return rows[:at]
    return rows


def _are_columns(runs: list[Run], x: float, drawn: dict[Run, int]) -> bool:
    """Two flows of text, and not labels with their values."""
    left, right = [run for run in runs if run.left < x], [run for run in runs if run.left >= x]
    if len(left) < 2 or len(right) < 2:
        return False
    first, second = around(left), around(right)
    if first.bottom < second.top or second.bottom < first.top:
        return False
    order = [run.left < x for run in sorted(runs, key=drawn.__getitem__)]
    drawn_apart = sum(one != other for one, other in pairwise(order)) <= 1 + len(order) // 30
    if not drawn_apart:
        return _flows(left) and _flows(right)
    levels = {round(run.bottom) for run in left}
    paired = sum(round(run.bottom) in levels for run in right) >= 0.8 * len(right)
    return (
        not paired or _flows(left) or (_flows(right) and len(right) > len(left)) or min(map(_words, (left, right))) > 3
    )


def _words(runs: list[Run]) -> float:
    return median(word_count(run.text) for run in runs)


def _flows(runs: list[Run]) -> bool:
    """Whether sentences run on from line to line."""
    run_on = sum(not (run.text[0].isupper() or run.text[0].isdigit()) and word_count(run.text) > 1 for run in runs)
    return _words(runs) >= 3 and run_on >= 0.3 * len(runs)


def _line(runs: list[Run], column: Box, page: Page) -> Line:
    main = max(runs, key=lambda run: len(run.text))
    spread = any(
        after.left - before.right > 2.5 * main.size and (at or len(before.text) > 9 or before.text[-1].isalpha())
        for at, (before, after) in enumerate(pairwise(runs))
    )
    texts = [run.text for run in runs]
    text = " ".join(reversed(texts) if is_backwards("".join(texts)) else texts)
    text, leaders = _LEADER.subn(" … ", text)
    worded = [run for run in runs if len(run.text) > 2] or runs
    bold, italic = all(run.bold for run in worded), all(run.italic for run in worded)
    box = runs[0].left, main.top, max(run.right for run in runs), main.bottom
    return Line(text.strip(), *box, main.size, bold, italic, spread or leaders > 0, column, page)
