"""The one model of a table, for every format: a line for each row, with each value after its column's heading."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby

from orchestra.ingest.document import Block, labelled, one_line
from orchestra.ingest.table_grid import Cell, Row, Slot, laid_out, shortened
from orchestra.ingest.table_headers import header_depth, is_pairs, starts_anew

__all__ = ["Cell", "table_blocks"]

_MAX_SECTION_CHARS = 150
_MAX_ROWS_TURNED = 50
_SIGN_BEFORE = re.compile(r"[$€£¥(]+")
_SIGN_AFTER = re.compile(r"[%)]+")


def table_blocks(
    rows: Sequence[Sequence[Cell]], *, caption: str = "", place: str = "", is_layout: bool = False
) -> list[Block]:
    """`rows` are as in HTML: a merged cell is given once, in its first row, and an empty cell is given too."""
    grid = laid_out(rows)
    caption = one_line(caption)
    if is_layout or _only_arranges(grid):
        blocks = [Block("prose", caption, place=place)] if caption else []
        return blocks + [block for row in rows for cell in row for block in _contents(cell, cell.place or place)]
    width = max(slot.left for row in grid for slot in row) + 1
    top = next(at for at, row in enumerate(grid) if len(row) > 1 or _is_over_values(row[0], width))
    depth = header_depth(grid[top:])
    if depth:  # what stands above a header is about the whole table
        caption, grid = " ".join(filter(None, [caption, *(row[0].text for row in grid[:top])])), grid[top:]
    lines = _headed(grid[:depth], grid[depth:], width) if depth else _unheaded(grid, width)
    blocks = []
    section: list[str] = []
    for where, group in groupby(lines, key=lambda line: line[1].cell.place or place):
        texts = [*section, *(text for text, _ in group)]
        section = [text for text in texts if text.endswith(":")][-1:]
        if caption:
            blocks.append(Block("prose", f"{caption.rstrip('.:')}:", place=where))
        blocks.append(Block("lines", "\n".join(texts), place=where))
    return blocks


def _only_arranges(grid: list[Row]) -> bool:
    """Whether the table is there to place things on the page, and relates nothing."""
    slots = [slot for row in grid for slot in row]
    if all(len(row) == 1 for row in grid):
        return True
    if any(slot.cell.is_header for slot in slots):
        return False
    if len(grid) == 1 and all(slot.cell.blocks for slot in slots) and len(slots[0].cell.blocks) > 1:
        return True
    return any(len(slot.cell.blocks) > 1 and any(b.kind == "heading" for b in slot.cell.blocks) for slot in slots)


def _is_over_values(slot: Slot, width: int) -> bool:
    """Whether a cell alone in its row may be a heading beside an empty corner, and is no title."""
    return slot.left > 0 and (slot.cell.is_header or slot.cell.columns > 1 or width == 2)


def _contents(cell: Cell, place: str) -> list[Block]:
    blocks = cell.blocks or [Block("prose", one_line(cell.text))]
    return [block._replace(place=block.place or place) for block in blocks if block.text]


def _headed(header: list[Row], body: list[Row], width: int) -> Iterator[tuple[str, Slot]]:
    """Each line, with a cell that says where it is."""
    are_labels_plain = not all(row[0].cell.is_bold for row in body)
    at = 0
    headings: dict[tuple[int, int], str] = {}  # by the columns that they are over
    while at < len(body):
        row = body[at]
        if _texts(row) in map(_texts, header):  # repeated, as at the top of a page
            at += 1
        elif starts_anew(row) and (depth := header_depth(body[at : at + 50])):
            header, headings = body[at : at + depth], {}
            at += depth
        else:
            at += 1
            is_set_off = (are_labels_plain and row[0].cell.is_bold) or row[0].text.endswith(":")
            if _is_alone(row) and (row[0].right >= width or is_set_off):
                yield _across(row[0].text, may_be_title=at < len(body)), row[0]
            else:
                yield labelled(_under(header, _with_signs(row), headings)), row[-1]


def _texts(row: Row) -> list[str]:
    return [slot.text for slot in row]


def _under(header: list[Row], row: Row, known: dict[tuple[int, int], str]) -> Iterator[tuple[str, str]]:
    def above(slot: Slot) -> str:
        columns = slot.left, slot.cell.columns
        return known.get(columns) or known.setdefault(columns, _heading(header, slot))

    for heading, slots in groupby(row, key=above):
        yield heading, ("; " if not heading else ", ").join(slot.text for slot in slots)


def _heading(header: list[Row], slot: Slot) -> str:
    """From the widest heading down. A value that lies under several has them all."""
    levels = []
    for row in header:
        first = bisect_right(row, slot.left, key=lambda head: head.right)
        heads = row[first : bisect_left(row, slot.right, key=lambda head: head.left)]
        levels.append(" / ".join(head.text.removesuffix(":") for head in heads if not head.is_repeat))
    heading = " ".join(filter(None, dict.fromkeys(levels)))
    return shortened(heading)


def _with_signs(row: Row) -> Row:
    """Accounts set a currency sign or a closing bracket in a cell of its own."""
    joined: Row = []
    for slot in row:
        if joined and _SIGN_BEFORE.fullmatch(joined[-1].text) and re.match(r"[(-]?\d", slot.text):
            joined[-1] = slot._replace(text=joined[-1].text + slot.text)
        elif joined and _SIGN_AFTER.fullmatch(slot.text) and joined[-1].text[-1].isdigit():
            joined[-1] = joined[-1]._replace(text=joined[-1].text + slot.text)
        else:
            joined.append(slot)
    return joined


def _is_alone(row: Row) -> bool:
    return len(row) == 1 and not row[0].left


def _across(text: str, *, may_be_title: bool) -> str:
    """A cell that belongs to no column: a note, or with a colon the title of the rows below."""
    text = text.removesuffix(":") or text
    is_title = may_be_title and len(text) <= _MAX_SECTION_CHARS and not text.endswith((".", "!", "?", "。"))
    return f"{text}:" if is_title else labelled([("", text)])


def _unheaded(grid: list[Row], width: int) -> Iterator[tuple[str, Slot]]:
    if _runs_sideways(grid):
        for column in range(1, len(grid[0])):
            yield labelled((shortened(row[0].text), row[column].text) for row in grid), grid[0][column]
        return
    in_pairs = is_pairs(grid)
    for row in grid:
        first = row[0]
        if _is_alone(row):  # A narrow one may be a field that was left empty, and no title of the fields below.
            is_set_off = first.cell.is_header or first.cell.is_bold or len(first.text.split()) < 5
            yield _across(first.text, may_be_title=first.right >= width and is_set_off and row is not grid[-1]), first
        else:
            yield labelled(_labelled_within(_with_signs(row), in_pairs or len(row) == 2)), row[-1]


def _runs_sideways(grid: list[Row]) -> bool:
    """With its headers down the side, each further column is about one thing."""
    lefts = [slot.left for slot in grid[0]]
    return (
        len(lefts) > 2
        and 1 < len(grid) <= _MAX_ROWS_TURNED
        and all([slot.left for slot in row] == lefts for row in grid)
        and all(slot.cell.is_header == (slot is row[0]) for row in grid for slot in row)
    )


def _labelled_within(row: Row, in_pairs: bool) -> Iterator[tuple[str, str]]:
    label = ""
    for at, slot in enumerate(row):
        is_label = at % 2 == 0 if in_pairs else slot.cell.is_header or slot.text.endswith(":")
        if is_label and slot is not row[-1]:
            label = f"{label.removesuffix(':')}, {slot.text}" if label else slot.text
        else:
            yield label, slot.text
            label = ""
