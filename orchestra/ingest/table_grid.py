"""A table's cells, and where each lies once merged cells have taken their room."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from orchestra.errors import InputError
from orchestra.ingest.document import Block, one_line

MAX_REPEATED_CELLS = 100_000
_MAX_REPEATED_CHARS = 200


class Cell(NamedTuple):
    text: str
    is_header: bool = False  # only where the file says so
    rows: int = 1
    columns: int = 1
    is_bold: bool = False  # or shaded: set off as a header might be
    blocks: Sequence[Block] = ()  # in place of `text`: the paragraphs, lists and tables that it holds
    place: str = ""  # in a table over several pages


class Slot(NamedTuple):
    """A cell in one of the rows that it covers."""

    cell: Cell
    text: str
    left: int
    is_repeat: bool = False

    @property
    def right(self) -> int:
        """The first column past it."""
        return self.left + max(1, self.cell.columns)


Row = list[Slot]


def laid_out(rows: Sequence[Sequence[Cell]]) -> list[Row]:
    """The cells with text, in the rows that have any of their own. A wide cell costs no more than a narrow one."""
    grid: list[Row] = []
    above: list[tuple[Slot, int]] = []  # each with the first row past it
    allowance = MAX_REPEATED_CELLS + sum(map(len, rows))
    for number, cells in enumerate(rows):
        above = sorted((held for held in above if held[1] > number), key=lambda held: held[0].left)
        if (allowance := allowance - len(above)) < 0:
            raise InputError(f"a table's merged cells cover more than {MAX_REPEATED_CELLS:,} others; split it")
        waiting = deque(slot for slot, _ in above)
        row: Row = []
        column = 0
        for cell in cells:
            while waiting and waiting[0].left <= column:
                row.append(waiting.popleft())
                column = max(column, row[-1].right)
            row.append(slot := Slot(cell, _text(cell), column))
            column = slot.right
            if cell.rows > 1:
                above.append((slot._replace(text=shortened(slot.text), is_repeat=True), number + cell.rows))
        if any(slot.text and not slot.is_repeat for slot in row):
            grid.append([slot for slot in (*row, *waiting) if slot.text])
    return grid


def shortened(text: str) -> str:
    """As much as is repeated in row after row."""
    return text if len(text) <= _MAX_REPEATED_CHARS else text[:_MAX_REPEATED_CHARS].rsplit(" ", 1)[0] + " …"


def _text(cell: Cell) -> str:
    """A cell's own lines stay apart: 12 above 500 is not 12 500."""
    if not cell.blocks:
        return one_line(cell.text)
    lines = [line for block in cell.blocks for line in block.text.split("\n")]
    *earlier, last = list(filter(None, map(one_line, lines))) or [""]
    following = [*earlier, last][1:]
    ended = (
        f"{line}," if line[-1].isdigit() and after[0].isdigit() else line
        for line, after in zip(earlier, following, strict=True)
    )
    return " ".join([*ended, last])
