"""Lines to paragraphs, across columns and pages."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator
from itertools import pairwise
from statistics import median

from orchestra.ingest.pdf.columns import Line, columns_of
from orchestra.ingest.pdf.pages import Page, PlacedTable
from orchestra.ingest.pdf.words import UNSPACED, is_backwards, word_count

BULLET = re.compile(r"[•◦▪▫■●○‣⁃∙·➢►\ue000-\uf8ff] ?|[-–*o] (?=\D)")
ITEM = re.compile(rf"{BULLET.pattern}|[☐☑☒✓✗]|\(?(\d{{1,2}}|[a-z]|[ivx]{{1,4}})[.)] |\d{{1,2}}(\.\d{{1,2}})+\.? [A-Z]")
SENTENCE_END = re.compile(r"[.!?:。！？：؟][\"'”’)\]]*( ?\^\S+)?$")
_OPEN_END = re.compile(r"(\b(a|an|and|at|by|for|from|in|is|are|of|on|or|than|the|to|with|within)|\w[-,])$")
_LABEL = re.compile(r"[A-Z][\w /-]{1,30}: \S")
_NOTE = re.compile(r"\(?\d{1,3}[.)]? ?\D|[*†‡]")


class Paragraph:
    def __init__(self, line: Line, *, note: bool = False) -> None:
        self.lines = [line]
        self.note = note  # at the foot of its page
        self.parts: list[str] = []  # the text of each line, ending as it joins the next
        self.level = 0  # of a heading

    @property
    def text(self) -> str:
        return "".join(self.parts)


Piece = Paragraph | tuple[Page, PlacedTable]


def body_size(pages: list[Page]) -> float:
    """The size of most of the prose, which may be less than the text of the tables."""
    sizes: Counter[float] = Counter()
    for page in pages:
        for run in page.runs:
            sizes[run.size] += len(run.text) ** 2
    return max(sizes, key=sizes.__getitem__, default=10.0)


def paragraphs_of(pages: list[Page], body: float, titles: Container[tuple[int, str]]) -> list[Piece]:
    columns = [(page, column) for page in pages for column in columns_of(page)]
    pitch = _usual_pitch([item for _, column in columns for item in column if isinstance(item, Line)])
    pieces: list[Piece] = []
    current: Paragraph | None = None
    for page, column in columns:
        foot = _foot(column, body)
        for item in column[:foot]:
            if isinstance(item, PlacedTable):
                pieces.append((page, item))
            elif (page.number, item.text) in titles and not (current and _OPEN_END.search(current.lines[-1].text)):
                pieces.append(Paragraph(item))
                current = None
            elif current and _continues(current.lines, item, pitch, after_table=_ends_in_table(pieces, current)):
                current.lines.append(item)
            else:
                pieces.append(current := Paragraph(item))
        pieces += _notes([line for line in column[foot:] if isinstance(line, Line)])
    return pieces


def _ends_in_table(pieces: list[Piece], current: Paragraph) -> bool:
    last = pieces[-1]
    return isinstance(last, tuple) and (last[0].number, last[1].box.top) > (
        current.lines[-1].page.number,
        current.lines[-1].top,
    )


def _usual_pitch(lines: list[Line]) -> float:
    """From one line of a paragraph to the next, in sizes of type."""
    pitches = [(line.top - above.top) / line.size for above, line in pairwise(lines) if _starts_small(line.text)]
    return median([pitch for pitch in pitches if 0.9 < pitch < 2.6] or [1.3])


def _starts_small(text: str) -> bool:
    return text[0].isalpha() and not text[0].isupper()


def _foot(column: list[Line | PlacedTable], body: float) -> int:
    """Where the small print at the foot of a column starts."""
    start = len(column)
    for at in range(len(column) - 1, -1, -1):
        line = column[at]
        if not isinstance(line, Line) or line.size > 0.93 * body or line.top < line.page.height / 2:
            break
        if _NOTE.match(line.text) or line.top > 0.8 * line.page.height:
            start = at
    above = column[start - 1] if start else None
    small_too = isinstance(above, Line) and above.size <= 0.93 * body
    first = column[start] if start < len(column) else None
    return len(column) if small_too and isinstance(first, Line) and not _NOTE.match(first.text) else start


def _notes(lines: list[Line]) -> Iterator[Paragraph]:
    notes: list[Paragraph] = []
    for line in lines:
        last = notes[-1].lines[-1] if notes else None
        if last and not (_NOTE.match(line.text) and (SENTENCE_END.search(last.text) or _is_short(last, line))):
            notes[-1].lines.append(line)
        else:
            notes.append(Paragraph(line, note=True))
    return iter(notes)


def _continues(lines: list[Line], line: Line, pitch: float, *, after_table: bool) -> bool:
    last = lines[-1]
    if abs(last.size - line.size) > (0.3 if line.page.by_ocr or last.page.by_ocr else 0.08) * line.size:
        return False
    if line.page.number > last.page.number + 1:
        return False
    ended, short = bool(SENTENCE_END.search(last.text[-20:])), _is_short(last, line)
    unfinished = bool(_OPEN_END.search(last.text[-10:]))
    if ITEM.match(line.text) and (
        ended or short or not unfinished or BULLET.match(line.text) or ITEM.match(lines[0].text)
    ):
        return False
    runs_on = not ended and (line.text[0].islower() or (unfinished and last.bold == line.bold))
    if last.spread or line.spread:
        runs_on = runs_on and not line.spread
        if not runs_on and (ended or short or line.spread or line.left < last.left + line.size):
            return False
    restyled = last.bold != line.bold or last.italic != line.italic
    if after_table:
        return runs_on and line.text[0].islower() and not short and last.column is not line.column
    if last.column is not line.column:
        wordy = word_count(last.text) > 4 and not _LABEL.match(line.text)
        return runs_on or (not ended and not restyled and wordy and (not short or line.text[0].isdigit()))
    step = (line.top - last.top) / line.size
    if runs_on:
        return step < max(1.35 * pitch, 1.7 if short else 2.6)
    if step > 1.18 * max(pitch, 1.2) or (_LABEL.match(line.text) and _LABEL.match(last.text) and len(lines) == 1):
        return False
    if restyled and (ended or short or (len(lines) == 1 and last.bold)):
        return False
    if last.bold and line.bold and is_centred(last) and is_centred(line):
        return True
    indented = line.left - last.left > 0.7 * line.size and not ITEM.match(lines[0].text) and not is_backwards(line.text)
    return not (short or (ended and indented))


def is_centred(line: Line) -> bool:
    return abs(line.left + line.right - line.page.width) < 2 * line.size and line.left > line.column.left + line.size


def _is_short(last: Line, following: Line) -> bool:
    """Whether the next word would have fitted, so that the line was ended on purpose."""
    word = 2 if UNSPACED.match(following.text) else len(following.text.partition(" ")[0]) + 1
    room = last.left - last.column.left if is_backwards(last.text) else last.column.right - last.right
    if last.column.right - last.column.left < 10 * last.size:
        return True
    return room > word * (following.right - following.left) / len(following.text) + 2 * last.size
