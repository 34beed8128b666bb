"""Tables whose cells are drawn."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from orchestra.ingest.document import Block
from orchestra.ingest.pdf.pages import Box, Page, Run
from orchestra.ingest.pdf.tables.found import Table
from orchestra.ingest.pdf.tables.phrases import is_figure, joined, level_groups, middle
from orchestra.ingest.tables import Cell

_TOUCH = 3.0  # points; lines nearer than this are one, as are those of a double border
_MAX_CELLS = 20_000  # more is a drawing

Stroke = tuple[float, float, float]  # where it lies, and its two ends
Area = tuple[int, int, int, int]  # first row, first column, and the row and column past it


def ruled_tables(page: Page) -> Iterator[Table]:
    uprights = _strokes(((r.left + r.right) / 2, r.top, r.bottom) for r in page.rules if r.bottom - r.top > _TOUCH)
    if not uprights:
        return
    levels = _strokes(((r.top + r.bottom) / 2, r.left, r.right) for r in page.rules if r.right - r.left > _TOUCH)
    if len(uprights) * len(levels) > 10 * _MAX_CELLS:
        return
    free = page.runs
    for own_levels, own_uprights in _lattices(levels, uprights):
        if table := _table(own_levels, own_uprights, free):
            taken = set(table.runs)
            free = [run for run in free if run not in taken]
            yield table


def _strokes(pieces: Iterable[Stroke]) -> list[Stroke]:
    """Borders are often drawn cell by cell."""
    tracks: list[list[Stroke]] = []
    for piece in sorted(pieces):
        if tracks and piece[0] - tracks[-1][0][0] <= _TOUCH:
            tracks[-1].append(piece)
        else:
            tracks.append([piece])
    strokes: list[Stroke] = []
    for track in tracks:
        at = track[0][0]
        for _, start, end in sorted(track, key=lambda piece: piece[1]):
            if strokes and strokes[-1][0] == at and start <= strokes[-1][2] + _TOUCH:
                strokes[-1] = at, strokes[-1][1], max(end, strokes[-1][2])
            else:
                strokes.append((at, start, end))
    return strokes


def _lattices(levels: list[Stroke], uprights: list[Stroke]) -> list[tuple[list[Stroke], list[Stroke]]]:
    """The sets of strokes that touch each other, the smallest first."""
    lattices: list[tuple[set[Stroke], list[Stroke]]] = []
    for upright in uprights:
        x, top, bottom = upright
        near = levels[bisect_left(levels, (top - _TOUCH,)) : bisect_left(levels, (bottom + _TOUCH,))]
        crossed, own = {level for level in near if level[1] - _TOUCH <= x <= level[2] + _TOUCH}, [upright]
        if crossed:
            for other in [other for other in lattices if not crossed.isdisjoint(other[0])]:
                lattices.remove(other)
                crossed, own = crossed | other[0], own + other[1]
            lattices.append((crossed, own))
    return sorted(((sorted(crossed), own) for crossed, own in lattices), key=lambda one: one[0][-1][0] - one[0][0][0])


def _edges(strokes: list[Stroke], crossing: list[Stroke]) -> list[float]:
    """A table may have no outer border, or lose one to a page break."""
    edges = sorted({stroke[0] for stroke in strokes})
    start, end = min(stroke[1] for stroke in crossing), max(stroke[2] for stroke in crossing)
    return [start] * (start < edges[0] - 2 * _TOUCH) + edges + [end] * (end > edges[-1] + 2 * _TOUCH)


def _table(levels: list[Stroke], uprights: list[Stroke], runs: list[Run]) -> Table | None:
    xs, ys = _edges(uprights, levels), _edges(levels, uprights)
    if len(xs) < 3 or len(ys) < 2 or len(xs) * len(ys) > _MAX_CELLS:
        return None
    areas = _areas(xs, ys, levels, uprights)
    held: dict[Area, list[Run]] = defaultdict(list)
    for run in runs:
        x, y = middle(run), (run.top + run.bottom) / 2
        if xs[0] < x < xs[-1] and ys[0] < y < ys[-1]:
            held[areas[bisect_right(ys, y) - 1, bisect_right(xs, x) - 1]].append(run)
    lines = {area: level_groups(own) for area, own in held.items()}
    if len({area[1] for area in held}) < 2 or _has_undrawn_cells(lines):
        return None
    rows: list[list[Cell]] = [[] for _ in ys[1:]]
    for area in sorted(set(areas.values())):
        top, left, bottom, right = area
        is_bold = area in held and all(run.bold for run in held[area])
        blocks = _paragraphs(lines.get(area, []), xs[right] - xs[left])
        text = " ".join(block.text for block in blocks)
        spans = bottom - top, right - left
        rows[top].append(Cell(text, False, *spans, is_bold=is_bold, blocks=blocks if len(blocks) > 1 else ()))
    taken = [run for own in held.values() for run in own]
    box = Box(xs[0], ys[0], xs[-1], ys[-1])
    return Table(box, list(pairwise(xs)), rows, taken)


def _areas(
    xs: list[float], ys: list[float], levels: list[Stroke], uprights: list[Stroke]
) -> dict[tuple[int, int], Area]:
    """The cell that each square of the lattice belongs to. A cell reaches as far as no line stops it."""
    walls, floors = _sides(uprights, xs, ys), _sides(levels, ys, xs)
    areas: dict[tuple[int, int], Area] = {}
    height, width = len(ys) - 1, len(xs) - 1
    for top in range(height):
        for left in range(width):
            if (top, left) in areas:
                continue
            right, bottom = left + 1, top + 1
            while right < width and (right, top) not in walls and (top, right) not in areas:
                right += 1
            while bottom < height and not any((bottom, column) in floors for column in range(left, right)):
                bottom += 1
            area = top, left, bottom, right
            areas.update({(row, column): area for row in range(top, bottom) for column in range(left, right)})
    return areas


def _sides(strokes: list[Stroke], places: list[float], marks: list[float]) -> set[tuple[int, int]]:
    middles = [(start + end) / 2 for start, end in pairwise(marks)]
    return {
        (bisect_left(places, at), step)
        for at, start, end in strokes
        for step in range(bisect_left(middles, start), bisect_right(middles, end))
    }


def _has_undrawn_cells(lines: dict[Area, list[list[Run]]]) -> bool:
    """Whether the lines only frame a page or part its columns, and the rows must be found from the text."""
    row_count = len({area[0] for area in lines})
    tall: dict[int, int] = defaultdict(int)
    for area, own in lines.items():
        figures = sum(is_figure(line[-1].text) for line in own)
        if figures > 2 and sum(len(other) >= figures for at, other in lines.items() if at[0] == area[0]) > 1:
            return True
        if row_count <= 3 and len(own) > 2:
            tall[area[0]] += len(own) > 14 or (row_count == 2 and all(line[0].text[0].isupper() for line in own))
    return any(count > 1 for count in tall.values()) or (row_count == 1 and max(map(len, lines.values())) > 25)


def _ends_an_item(line: list[Run], below: Run, width: float) -> bool:
    """A line that stops with room to spare, above one that starts anew. Bullets are often shapes, and no text."""
    word = (below.right - below.left) * len(below.text.split(" ")[0]) / len(below.text)
    has_room = line[-1].right - line[0].left + word + 3 * below.size < width
    return has_room and line[-1].text[-1].isalnum() and below.text[0].isupper() and not below.bold


def _paragraphs(lines: list[list[Run]], width: float) -> list[Block]:
    """One figure above another is kept apart from it."""
    groups: list[list[str]] = []
    for above, line in pairwise([[], *lines]):
        text = " ".join(run.text for run in line)
        if is_figure(whole := text.replace("$ ", "$")):
            text = whole
        if groups and not (is_figure(text) and is_figure(groups[-1][-1])):
            groups[-1][-1] += "," if _ends_an_item(above, line[0], width) else ""
            groups[-1].append(text)
        else:
            groups.append([text])
    return [Block("prose", joined(group)) for group in groups]
