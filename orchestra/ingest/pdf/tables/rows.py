"""The rows of a table that has no drawn cells: which lines belong together, and what each label stands under."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from orchestra.ingest.pdf.pages import Run
from orchestra.ingest.pdf.tables.found import Span
from orchestra.ingest.pdf.tables.phrases import Line, is_figure, joined
from orchestra.ingest.pdf.tables.regions import under
from orchestra.ingest.tables import Cell

_MAX_SECTION_CHARS = 100


@dataclass
class Row:
    cells: dict[int, list[Run]] = field(default_factory=dict)  # the lines of each, by column
    is_unsure: bool = False  # some phrase fits no one column

    def text(self, column: int) -> str:
        return joined(phrase.text for phrase in self.cells.get(column, []))


def rows_of(lines: list[Line], columns: list[Span], dividers: list[float]) -> list[Row]:
    """`dividers` are the heights of rules and of the edges of stripes, in order."""
    placed = [_placed(line, columns) for line in lines]
    gaps = [0.0, *((line.top - above.bottom) / line.size for above, line in pairwise(lines))]
    labelled = sum(0 in own.cells and len(own.cells) > 1 for own in placed)
    between_rows = sorted(gaps, reverse=True)[max(0, labelled - 2) // 2]
    is_spaced = any(gap < between_rows - 0.2 for gap in gaps[1:])  # rows lie farther apart than the lines of a cell
    crossed = [bisect_left(dividers, (line.top + line.bottom) / 2) for line in lines]
    is_divided = len(set(crossed)) > max(2, 0.6 * labelled)
    rows = placed[:1]
    for at in range(1, len(lines)):
        row, own, is_cut = rows[-1], placed[at], crossed[at] != crossed[at - 1]
        is_close = gaps[at] < min(0.7, between_rows - 0.2)
        opens_next = is_spaced and not is_close and at + 1 < len(lines) and gaps[at + 1] < gaps[at] - 0.2
        is_parted = is_cut or gaps[at] > 0.9 or (opens_next and 0 not in own.cells)
        if not is_parted and _continues(own, row, columns, is_close, is_divided):
            for column, phrases in own.cells.items():
                row.cells.setdefault(column, []).extend(phrases)
            row.is_unsure |= own.is_unsure
        else:
            rows.append(own)
    return rows


def _placed(line: Line, columns: list[Span]) -> Row:
    row = Row()
    for phrase in line.phrases:
        place = under(phrase, columns)
        column = min(place.start, len(columns) - 1)
        if not place and column and len(line.phrases) == 1 and phrase.right < columns[column][0] - 4 * phrase.size:
            column -= 1
        is_shared = column > 0 and column in row.cells
        row.is_unsure |= is_shared or (len(place) > 1 and (column > 0 or len(line.phrases) > 1))
        row.cells.setdefault(column, []).append(phrase)
    return row


def _continues(line: Row, row: Row, columns: list[Span], is_close: bool, is_divided: bool) -> bool:
    shared = [(column, row.cells[column][-1], own[0]) for column, own in line.cells.items() if column in row.cells]
    if any(is_figure(above.text) and (is_figure(below.text) or column) for column, above, below in shared):
        return False
    if not shared:
        top = min(own[0].top for own in line.cells.values())
        return is_close or top < max(own[-1].bottom for own in row.cells.values()) or set(row.cells) == {0}
    wraps = all(_is_full(above, below, columns, column) for column, above, below in shared)
    if 0 not in line.cells:
        return is_close or (wraps and not any(is_figure(below.text) for _, _, below in shared))
    if 0 not in row.cells:
        return is_close and wraps
    above, below = row.cells[0][-1], line.cells[0][0]
    if above.text.endswith(":") or above.bold != below.bold:
        return False
    runs_on = below.text[0].islower() and not row.cells[0][0].text[0].islower()
    if set(row.cells) == {0}:
        return runs_on or (wraps and above.right - above.left > 12 * above.size) or (wraps and is_close)
    if any(is_figure(own[0].text) for column, own in line.cells.items() if column):
        return False
    if set(line.cells) == {0} and below.text.endswith(":"):
        return False
    return (runs_on and (wraps or len(line.cells) == 1)) or (
        wraps and is_close and (is_divided or len(shared) < len(row.cells))
    )


def _is_full(above: Run, below: Run, columns: list[Span], column: int) -> bool:
    """Whether the next word had no room on the line above."""
    word = (below.right - below.left) * (len(below.text.split(" ", 1)[0]) + 1) / len(below.text)
    return above.right + word + above.size > columns[column][1]


def _sums_up(label: str, title: str) -> bool:
    """Such a total names what it covers, which may be more than the section that it is indented under."""
    words = label.lower().split(" ")
    return words[0] == "total" and title.lower().split(" ")[-1] in words


def cells_of(rows: list[Row], width: int) -> list[list[Cell]]:
    table: list[list[Cell]] = []
    for row, label in _with_sections(rows):
        texts = [label, *map(row.text, range(1, width))]
        if row.is_unsure:
            line = " ".join(filter(None, texts))
            table.append([Cell(line if line.endswith(".") else f"{line}.", columns=width)])
        else:
            bold = [at in row.cells and all(phrase.bold for phrase in row.cells[at]) for at in range(width)]
            table.append([Cell(text, is_bold=is_bold) for text, is_bold in zip(texts, bold, strict=True)])
    return table


def _with_sections(rows: list[Row]) -> Iterator[tuple[Row, str]]:
    """An indented label gets the title of its section in front, since "Basic" alone says nothing."""
    sections: list[tuple[float, str]] = []
    is_first = False
    for row, following in pairwise([*rows, Row()]):
        if 0 not in row.cells:
            yield row, ""
            continue
        start, label = row.cells[0][0], row.text(0)
        is_title = len(row.cells) == 1 and len(label) <= _MAX_SECTION_CHARS
        is_centred = is_title and not is_first and bool(sections) and start.left > sections[-1][0] + 8 * start.size
        sections = [section for section in sections if section[0] < start.left and not is_centred]
        indent = start.left + 0.3 * start.size
        if is_title and 0 in following.cells and indent < following.cells[0][0].left:
            sections.append((indent, label.removesuffix(":")))
            is_first = True
            continue
        titles = [title for _, title in sections]
        if titles and not is_first and _sums_up(label, titles[-1]):
            titles.pop()
        is_first = False
        yield row, ": ".join([*titles, label])
