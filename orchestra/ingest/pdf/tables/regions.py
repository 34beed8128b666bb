"""Stretches of lines whose phrases stand in columns."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter

from orchestra.ingest.pdf.pages import Run
from orchestra.ingest.pdf.tables.found import Span
from orchestra.ingest.pdf.tables.phrases import Line, is_figure

_MAX_GAP = 3.2  # between two lines of a table, in sizes of the type
MAX_HEADER_LINES = 8
_LEFT, _RIGHT = itemgetter(0), itemgetter(1)


def under(phrase: Run, columns: list[Span]) -> range:
    """The columns that a phrase overlaps."""
    first = bisect_right(columns, phrase.left + 0.5, key=_RIGHT)
    return range(first, bisect_left(columns, phrase.right - 0.5, key=_LEFT))


def columns_of(lines: list[Line]) -> list[Span]:
    """The fullest lines set the columns. A phrase that would join two of them is left out."""
    columns: list[Span] = []
    for line in sorted(lines, key=lambda line: -len(line.phrases)):
        _widen(columns, line)
    return columns


def settled_columns(lines: list[Line]) -> list[Span]:
    """Without the gutters that as many rows cross as keep: a stray gap in one cell makes no column."""
    columns = columns_of(lines)
    places = [under(phrase, columns) for line in lines if len(line.phrases) > 1 for phrase in line.phrases]
    within = Counter(place[0] for place in places if len(place) == 1)
    crossing = Counter(at for place in places for at in place[1:])
    settled = columns[:1]
    for at in range(1, len(columns)):
        if crossing[at] >= max(1, min(within[at - 1], within[at])):
            settled[-1] = settled[-1][0], columns[at][1]
        else:
            settled.append(columns[at])
    return settled


def _widen(columns: list[Span], line: Line) -> None:
    for phrase in line.phrases:
        found = under(phrase, columns)
        if not found:
            insort(columns, (phrase.left, phrase.right))
        elif len(found) == 1:
            left, right = columns[found[0]]
            columns[found[0]] = min(left, phrase.left), max(right, phrase.right)


def has_figures(line: Line) -> bool:
    """Among words, "(1)" points to a note."""
    values = [phrase.text for phrase in line.phrases[1:]]
    figures = list(filter(is_figure, values))
    return len(figures) == len(values) > 0 or any(len(text) != 3 or text[0] != "(" for text in figures)


def regions(lines: list[Line]) -> Iterator[list[Line]]:
    floor = at = 0
    while at < len(lines):
        if len(lines[at].phrases) < 2:
            at += 1
            continue
        end, columns = _extent(lines, at)
        yield lines[_top(lines, at, floor, columns) : end]
        floor = at = end


def _top(lines: list[Line], first: int, floor: int, columns: list[Span]) -> int:
    """Headings of one phrase may stand above the first full line, with the titles of sections between."""
    top = first
    for at in range(first - 1, max(floor, first - MAX_HEADER_LINES) - 1, -1):
        line, below = lines[at], lines[at + 1]
        if _leads(line, below, columns):
            top = at
            continue
        is_title = line.phrases[0].right < columns[1][0] and below.top - line.bottom < line.size
        if not (top == first and has_figures(lines[first]) and is_title):
            break
    return top


def _leads(line: Line, below: Line, columns: list[Span]) -> bool:
    """A heading over the values, or the first line of a cell that is taller than its neighbours."""
    gap = below.top - line.bottom
    is_beside_labels = line.phrases[0].left > max(columns[0][1], min(columns[0][0] + 4 * line.size, columns[1][0] - 1))
    return gap < -0.1 * line.size or (is_beside_labels and gap < 1.1 * line.size and line.size < 1.15 * below.size)


def _extent(lines: list[Line], start: int) -> tuple[int, list[Span]]:
    columns = [(phrase.left, phrase.right) for phrase in lines[start].phrases]
    last, in_figures = start, has_figures(lines[start])
    for at in range(start + 1, len(lines)):
        line, above = lines[at], lines[at - 1]
        gap = (line.top - above.bottom) / line.size
        if gap > _MAX_GAP or line.size > 1.3 * lines[last].size or at - last > 25:
            break
        places = [under(phrase, columns) for phrase in line.phrases]
        in_header = not in_figures and at - start < MAX_HEADER_LINES
        if len(places) == 1:
            if line.size > 1.12 * lines[last].size and gap > 0.7 and line.phrases[0].left < columns[0][1]:
                break  # a heading of the page
            if _is_prose(line.phrases[0], columns, lines[at + 1 : at + 4] if in_header else []):
                break
            continue
        is_apart = gap > 1.2 or any(lines[k].top - lines[k - 1].bottom > line.size for k in range(last + 1, at))
        if _starts_another(line, lines[last], columns, in_figures, is_apart):
            break
        splits = any(one and other and one[-1] == other[0] for one, other in pairwise(places))
        is_askew = splits or any(len(place) > 1 for place in places)
        if is_apart and not _lines_up(line, columns) and not (in_header and has_figures(line) and last - start < 3):
            break
        if splits and in_header:
            columns = max(columns_of(lines[start : at + 1]), columns, key=len)
        elif not is_askew:
            _widen(columns, line)
        last, in_figures = at, in_figures or has_figures(line)
    end = last + 1
    while end < len(lines) and _trails(lines[end], lines[end - 1], columns):
        end += 1
    return end, columns


def _is_prose(phrase: Run, columns: list[Span], below: list[Line]) -> bool:
    """Whether it runs from the labels into the values. Under a header, only the lines below show where labels are."""
    labels = min([columns[0][0], *(line.phrases[0].left for line in below)])
    values = columns[0 if labels < columns[0][0] - 4 * phrase.size else 1][0]
    return phrase.left < min(labels + 4 * phrase.size, values - 1) and phrase.right > values + phrase.size


def _starts_another(line: Line, last: Line, columns: list[Span], in_figures: bool, is_apart: bool) -> bool:
    """Whether the line is the header of a table that follows at once."""
    if has_figures(line):
        return False
    if in_figures and has_figures(last) and line.phrases[0].left > columns[0][1]:
        return is_apart or line.phrases[-1].bold
    return is_apart and line.phrases[-1].bold and not last.phrases[-1].bold


def _lines_up(line: Line, columns: list[Span]) -> bool:
    places = [under(phrase, columns) for phrase in line.phrases]
    hits = [place[0] for place in places if place]
    return all(len(place) < 2 for place in places) and len(set(hits)) == len(hits) >= len(places) - 1 and hits[-1] > 0


def _trails(line: Line, above: Line, columns: list[Span]) -> bool:
    """The rest of a cell in the last row."""
    place = under(line.phrases[0], columns)
    if len(line.phrases) > 1 or len(place) != 1 or line.top - above.bottom > 0.6 * line.size:
        return False
    return place[0] > 0 or line.phrases[0].text[0].islower() or line.top < above.bottom
