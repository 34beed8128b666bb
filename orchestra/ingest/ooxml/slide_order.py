"""The order in which a person reads the shapes on a slide. The file's own order is only that of their layers."""

from __future__ import annotations

from typing import NamedTuple

from orchestra.ingest.document import Block

_MIN_LABELLED_ROWS = 3


class Shape(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    blocks: list[Block]


def in_reading_order(shapes: list[Shape]) -> list[Shape]:
    """Column by column, unless they are labels with a value beside each."""
    columns, rows = _bands(shapes, across=True), _bands(shapes, across=False)
    if len(columns) > 1:
        groups = rows if _are_pairs(rows) else columns
    else:
        groups = []
        for row in rows:  # columns go on until something lies across them
            if groups and len(_bands(groups[-1], across=True)) > 1 < len(_bands(groups[-1] + row, across=True)):
                groups[-1] += row
            else:
                groups.append(row)
    if len(groups) < 2:
        return sorted(shapes, key=lambda shape: (shape.top, shape.left))
    return [shape for group in groups for shape in in_reading_order(group)]


def _are_pairs(rows: list[list[Shape]]) -> bool:
    if len(rows) < 2 or any(len(row) != 2 for row in rows):
        return False
    labels = [min(row, key=lambda shape: shape.left).blocks for row in rows]
    is_brief = all(len(label) == 1 for label in labels)
    return is_brief and (len(rows) >= _MIN_LABELLED_ROWS or all(label[0].text.endswith(":") for label in labels))


def _bands(shapes: list[Shape], *, across: bool) -> list[list[Shape]]:
    """The groups that clear strips divide. Boxes are drawn loosely, so their edges do not count."""

    def extent(shape: Shape) -> tuple[int, int]:
        start, size = (shape.left, shape.width) if across else (shape.top, shape.height)
        return start + size // 20, start + size - size // 20

    bands: list[list[Shape]] = []
    reach = 0
    for shape in sorted(shapes, key=extent):
        start, end = extent(shape)
        if not bands or start > reach:
            bands.append([])
            reach = end
        bands[-1].append(shape)
        reach = max(reach, end)
    return bands
