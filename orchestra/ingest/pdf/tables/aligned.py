"""Tables that show their columns by alignment, with level rules, stripes or neither."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from orchestra.ingest.pdf.pages import Page, Run, around
from orchestra.ingest.pdf.tables.found import Span, Table
from orchestra.ingest.pdf.tables.headings import header_length, headings
from orchestra.ingest.pdf.tables.phrases import Line, is_figure, lines_of, middle
from orchestra.ingest.pdf.tables.regions import columns_of, has_figures, regions, settled_columns, under
from orchestra.ingest.pdf.tables.rows import Row, cells_of, rows_of
from orchestra.ingest.tables import Cell

_MAX_COLUMNS = 60
_PROSE_WIDTH = 11  # in sizes of the type
_MARKER = re.compile(r"\W{1,3}|o|\^\S+|\d\d?|[(\[]?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]+)[.)\]]|\d+(?:\.\d+)+\.?")


def aligned_tables(page: Page) -> Iterator[Table]:
    return _among(page.runs, page, splits_left=3)


def first_row(page: Page) -> Table | None:
    """One row makes no table, but it may be the last of a table on the page before."""
    return _lone_row(next(regions(lines_of(run for run in page.runs if run.top < 0.3 * page.height)), []))


def last_header(page: Page) -> Table | None:
    """A header that the break parts from all of its rows."""
    lines = [[], *regions(lines_of(run for run in page.runs if run.top > 0.7 * page.height))][-1]
    return _lone_row(lines) if all(phrase.bold for line in lines for phrase in line.phrases) else None


def _lone_row(lines: list[Line]) -> Table | None:
    columns = columns_of(lines)
    if not lines or len(rows := rows_of(lines, columns, [])) > 1:
        return None
    runs = [run for line in lines for run in line.runs]
    return Table(around(runs), columns, cells_of(rows, len(columns)), runs)


def _among(runs: list[Run], page: Page, splits_left: int) -> Iterator[Table]:
    lines = lines_of(runs)
    found = list(regions(lines))
    if splits_left and (gutter := _gutter(lines, found)):
        x, top, bottom = gutter
        beside = [run for run in runs if top <= run.top <= bottom]
        parts = (
            [run for run in runs if run.top < top],
            [run for run in beside if middle(run) < x],
            [run for run in beside if middle(run) >= x],
            [run for run in runs if run.top > bottom],
        )
        for part in parts:
            yield from _among(part, page, splits_left - 1)
        return
    for region in found:
        if table := _table(region, page):
            yield table


def _gutter(lines: list[Line], found: list[list[Line]]) -> tuple[float, float, float] | None:
    """Where a column of prose stands beside something else: x, top and bottom."""
    for region in found:
        if all(phrase.right - phrase.left < _PROSE_WIDTH * phrase.size for line in region for phrase in line.phrases):
            continue
        columns = columns_of(region)
        if len(columns) < 2:
            continue
        whole = columns[-1][1] - columns[0][0]
        for side, x in ((0, columns[0][1] + 1), (-1, columns[-1][0] - 1)):
            if 0.25 * whole < columns[side][1] - columns[side][0] < 0.56 * whole and _flows(region, columns, side):
                first, last = lines.index(region[0]), lines.index(region[-1])
                while first and not _crosses(lines[first - 1], x):
                    first -= 1
                while last + 1 < len(lines) and not _crosses(lines[last + 1], x):
                    last += 1
                tops = [run.top for line in lines[first : last + 1] for run in line.runs]
                return x, min(tops), max(tops)
    return None


def _crosses(line: Line, x: float) -> bool:
    return any(run.left < x < run.right for run in line.runs)


def _flows(region: list[Line], columns: list[Span], side: int) -> bool:
    """Whether sentences run down a column with no regard for the rows beside it."""
    left, right = columns[side]
    own = [(line.phrases[side], line) for line in region if left <= middle(line.phrases[side]) <= right]
    if len(own) < 4 or right - left < _PROSE_WIDTH * region[0].size:
        return False
    full = sum(phrase.right - phrase.left > 0.8 * (right - left) for phrase, _ in own)
    figures = [phrase for phrase, line in own if len(line.phrases) > 2 and any(is_figure(p.text) for p in line.phrases)]
    amid_sentence = sum(phrase.text[0].islower() for phrase in figures)
    is_unbroken = all(b.top - a.bottom < 0.7 * a.size for (a, _), (b, _) in pairwise(own))
    return full > 0.7 * len(own) and amid_sentence > 1 and (is_unbroken or 2 * amid_sentence > len(figures))


def _table(lines: list[Line], page: Page) -> Table | None:
    if len(lines) < 2:
        return None
    depth = header_length(lines)
    body = lines[depth:]
    columns = settled_columns([line for line in body if len(line.phrases) > 1] if depth else body)
    if not 2 <= len(columns) <= _MAX_COLUMNS:
        return None
    columns = _with_headed_columns(columns, lines[:depth], body)
    runs = [run for line in lines for run in line.runs]
    box, reach = around(runs), 2 * lines[0].size
    marks = [
        mark
        for mark in (*page.rules, *page.shades)
        if box.top - reach < mark.top < box.bottom + reach and mark.left < box.right and mark.right > box.left
    ]
    rules = [mark for mark in marks if mark.bottom - mark.top <= 3]
    across = [mark for mark in marks if mark.left < columns[0][0] + reach and mark.right > columns[0][1]]
    dividers = sorted({y for mark in across for y in (mark.top, mark.bottom)})
    rows = rows_of(body, columns, dividers)
    if not _is_a_table(rows, body, columns, bool(depth), sum(box.top < y < box.bottom for y in dividers) > 0):
        return None
    cells = cells_of(rows, len(columns))
    if depth:
        names = headings(lines[:depth], columns, rules)
        if names[-1].lower() == "page" and not any(is_figure(row.text(1)) for row in rows if len(names) > 2):
            return None
        cells.insert(0, [Cell(text, is_header=True) for text in names])
    return Table(box, columns, cells, runs)


def _with_headed_columns(columns: list[Span], header: list[Line], body: list[Line]) -> list[Span]:
    """A column may be empty, or have its figures at the other side of it from its heading."""
    if header and len(fullest := max(reversed(header), key=lambda line: len(line.phrases)).phrases) > len(columns):
        return sorted(columns + [(one.left, one.right) for one in fullest if not under(one, columns)])
    top = body[0].phrases
    if header or len(top) >= len(columns) or has_figures(body[0]) or len(below := columns_of(body[1:])) != len(top):
        return columns
    merged = [(min(left, one.left), max(right, one.right)) for (left, right), one in zip(below, top, strict=True)]
    return merged if all(a[1] < b[0] for a, b in pairwise(merged)) else columns


def _is_a_table(rows: list[Row], lines: list[Line], columns: list[Span], is_headed: bool, is_ruled: bool) -> bool:
    full = [row for row in rows if len(row.cells) > 1 and not row.is_unsure]
    if len(full) < (1 if is_headed else 2) or len(full) < sum(row.is_unsure for row in rows):
        return False
    is_aligned = 2 * sum(_keeps_an_edge(rows, column) for column in range(len(columns))) > len(columns)
    if is_headed:
        return is_aligned or len(full) < 3
    if _is_contents(full, columns):
        return False
    if len(columns) == 2 and all(_MARKER.fullmatch(row.text(0)) for row in full):
        return is_ruled and all(row.text(0)[-1].isdigit() for row in full)
    is_set_off = all(phrase.bold for phrase in lines[0].phrases) and len(lines[0].phrases) == len(columns)
    if _are_prose(rows, columns, lines[0].size) and not (is_set_off and (is_ruled or len(full) > 2)):
        return False
    return is_aligned


def _is_contents(rows: list[Row], columns: list[Span]) -> bool:
    """Titles, each with a page number no lower than the last."""
    texts = [row.text(len(columns) - 1) for row in rows if len(columns) - 1 in row.cells]
    texts = texts[1:] if texts and texts[0].lower() in ("page", "page no.") else texts
    if len(texts) < 3 or len(columns) > 3 or not all(text.isdecimal() and len(text) < 4 for text in texts):
        return False
    numbers = list(map(int, texts))
    return (
        numbers == sorted(numbers)
        and numbers[0] < 10
        and not any(is_figure(row.text(1)) for row in rows if len(columns) > 2)
    )


def _are_prose(rows: list[Row], columns: list[Span], size: float) -> bool:
    """Columns of text on a page are wide, and all as wide as each other."""
    widths = [right - left for left, right in columns]
    wide = [width for width in widths if width > _PROSE_WIDTH * size]
    phrases = [phrase for row in rows for own in row.cells.values() for phrase in own]
    long = sum(phrase.right - phrase.left > 0.7 * _PROSE_WIDTH * size for phrase in phrases)
    is_even = len(wide) > 1 and min(wide) > 0.7 * max(wide) and sum(wide) > 0.85 * sum(widths)
    return is_even and 2 * long > len(phrases)


def _keeps_an_edge(rows: list[Row], column: int) -> bool:
    """The gaps of justified text fall anywhere."""
    phrases = [row.cells[column][0] for row in rows if column in row.cells]
    for edges in ([one.left for one in phrases], [one.right for one in phrases], list(map(middle, phrases))):
        edges.sort()
        if 2 * sum(b - a < 1 for a, b in pairwise(edges)) >= max(1, len(edges) - 1):
            return True
    return (
        bool(phrases)
        and all(is_figure(phrase.text) for phrase in phrases[1:])
        and any(is_figure(p.text) for p in phrases)
    )
