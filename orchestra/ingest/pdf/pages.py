"""A page as plain values. Lengths are in points from the top left corner, with the page turned so that it reads."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestra.ingest.document import Block

_MARGIN = 0.13  # of a page's height, at its top and at its foot


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class Run(NamedTuple):
    """A stretch of one line with no wide gap in it. A raised mark is written `10^6`, and is inside its run."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    bold: bool = False  # all of it
    italic: bool = False
    gaps: tuple[tuple[int, float, float], ...] = ()  # its wider spaces, as between tight cells: which, from and to


class PlacedTable(NamedTuple):
    box: Box
    blocks: list[Block]  # their place is filled in later


@dataclass
class Page:
    number: int  # from 1
    width: float
    height: float
    runs: list[Run]  # in the order that they were drawn
    rules: list[Box] = field(default_factory=list)  # level and upright lines, with the sides of outlined boxes
    shades: list[Box] = field(default_factory=list)  # filled areas, such as a table's stripes
    pictures: list[Box] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)  # text that runs another way: a stamp, a note up the margin
    curves: int = 0  # shapes that are no rule or box, as letters drawn in outline are
    by_ocr: bool = False
    tables: list[PlacedTable] = field(default_factory=list)  # once found; their runs then leave `runs`

    @property
    def place(self) -> str:
        return f"page {self.number}" + " (OCR)" * self.by_ocr

    def in_margin(self, run: Run) -> bool:
        return run.bottom < _MARGIN * self.height or run.top > (1 - _MARGIN) * self.height


def around(boxes: Iterable[Box | Run]) -> Box:
    lefts, tops, rights, bottoms = zip(*((box.left, box.top, box.right, box.bottom) for box in boxes), strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))
