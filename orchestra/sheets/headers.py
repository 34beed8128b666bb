"""Find the header of a CSV file or a worksheet, and name the cells below it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import median_low
from typing import Any, NamedTuple

from orchestra.errors import InputError

MAX_TITLE_ROWS = 100
MAX_COLUMNS = 1_000
MAX_LINE_LENGTH = 1_000_000
ID_HEADINGS = ("id",)
LABEL_HEADINGS = ("question id", "question no", "question no.", "question number", "question #", "qid")
COLUMN_LETTER = re.compile(r"[A-Z]{1,2}")
BETWEEN_WORDS = re.compile(r"[\s_\-:*\u200b\ufeff]+")


class HeaderError(InputError):
    """The header cannot be told from the other rows."""


class Record(NamedTuple):
    """A row that is not empty, before its cells have names."""

    line: int
    cells: list[str]
    problem: str = ""
    is_title: bool = False  # one cell, merged across the table
    lettered: int | None = None  # in a header: the column, from 0, that the user named by its letter

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def is_all_words(self) -> bool:
        """Whether it has several cells, and none that is only a figure or a date."""
        return len(self.filled) > 1 and all(any(map(str.isalpha, cell)) for cell in self.filled)


class RawRow(NamedTuple):
    line: int
    cells: dict[str, Any]
    problem: str = ""  # why the row could not be read
    order: Sequence[str] = ()  # a table's columns; `cells` omits one that has neither a heading nor a value
    item: int = 0  # the position in a JSON list, which may be all on one line
    sheet: str = ""  # if several are read
    is_title: bool = False
    lettered: str | None = None  # the name of the column that the user named by its letter

    @property
    def place(self) -> str:
        line = f"line {self.line} of {self.sheet!r}" if self.sheet else f"line {self.line}"
        return f"item {self.item} ({line})" if self.item else line


def plain_name(heading: str) -> str:
    """A heading without its case, spacing and decoration: `Question Text:` is `question_text`."""
    return BETWEEN_WORDS.sub("", heading).casefold()


def top_of(records: Iterable[Record]) -> list[Record]:
    return list(islice(records, MAX_TITLE_ROWS + 1))


def find_header(top: Sequence[Record], names: Sequence[str], *, or_letter: bool = False) -> Record | None:
    """The first row with a cell that is one of `names`. A cell alone in its row may be a title, so it ranks last.

    With `or_letter`, a name such as `B` that is no heading is the letter of a column.
    """
    found = [record for name in names for record in top if columns_headed(record, [name])]
    full = [record for record in found if len(record.filled) > 1]
    header = min(full, key=lambda record: record.line, default=next(iter(found), None))
    if or_letter and COLUMN_LETTER.fullmatch(letter := names[0].strip().upper()):
        guess = _header_over(top, letter)
        if guess and (header is None or header.line > guess.line):  # further down, a `B` is a value
            return guess
    return header


def columns_headed(header: Record, names: Sequence[str]) -> list[int]:
    """Their positions, from 0."""
    wanted = set(map(plain_name, names))
    return [column for column, heading in enumerate(_headings(header)) if plain_name(heading) in wanted]


def no_header(name: str, top: Sequence[Record], names: Sequence[str]) -> InputError:
    if not top:
        return InputError(f"{name} is empty")
    if top[0].problem:
        return InputError(f"{name}: line {top[0].line}: {top[0].problem}")
    likely = max(top, key=lambda record: len(record.filled))
    cells = ", ".join(repr(cell[:40]) for cell in likely.filled[:20])
    return HeaderError(f"{name} has no column headed {names[0]!r}; line {likely.line} holds {cells}")


def check_titles(name: str, top: Sequence[Record], header: Record, names: Sequence[str]) -> None:
    """A value can look like a heading, as `Question` does in a column `Type`; the rows above it would be lost."""
    above = [record for record in top if record.line < header.line]
    rivals = [record for record in above if list(map(plain_name, record.filled)) == [plain_name(names[0])]]
    if above and above[-1].line == header.line - 1:
        rivals += [record for record in above if len(record.filled) >= max(len(header.filled), 2)]
    if rivals:
        raise HeaderError(f"{name}: either line {rivals[0].line} or line {header.line} could be the header")


def named_rows(records: Iterable[Record], header: Record) -> Iterator[RawRow]:
    """The rows below `header`. A column with no heading is `Column 4`, and a second `Note` is `Note (2)`."""
    order = _headings(header)
    headed = [bool(cell.strip()) or column == header.lettered for column, cell in enumerate(header.cells)]
    lettered = None if header.lettered is None else order[header.lettered]
    headings = header.filled
    for record in records:
        if record.line <= header.line or record.filled == headings:  # joined files repeat their header
            continue
        if problem := record.problem or _oversize(record) or _oversize(header):
            yield RawRow(record.line, {}, problem)
            continue
        if extra := max(len(record.cells) - len(order), 0):
            order = _headings(header._replace(cells=header.cells + [""] * (len(record.cells) - len(header.cells))))
            headed += [False] * extra
        cells = zip(order, record.cells + [""] * (len(order) - len(record.cells)), headed, strict=True)
        named = {name: cell for name, cell, kept in cells if kept or cell.strip()}
        yield RawRow(record.line, named, order=order, is_title=record.is_title, lettered=lettered)


def _header_over(top: Sequence[Record], letter: str) -> Record | None:
    """The header of a table whose questions are in the column `letter`: the first row that is as full as most."""
    column = sum(26**place * (ord(sign) - ord("@")) for place, sign in enumerate(reversed(letter))) - 1

    def text(record: Record) -> str:
        return "".join(record.cells[column : column + 1]).strip()

    if not (rows := [record for record in top if text(record)]):
        return None
    usual = median_low(len(record.filled) for record in rows)
    first = next(record for record in rows if len(record.filled) >= usual or "?" in text(record))
    if "?" in text(first):  # it is no heading, so the column has none
        above = [record for record in top if record.line == first.line - 1 and len(record.filled) >= usual - 1]
        first = above[0] if above else Record(first.line - 1, [""] * max(len(record.cells) for record in top))
    return first._replace(cells=first.cells + [""] * (column + 1 - len(first.cells)), lettered=column)


def _oversize(record: Record) -> str:
    if len(record.cells) > MAX_COLUMNS:
        return f"there are more than {MAX_COLUMNS:,} columns"
    if sum(map(len, record.cells)) > MAX_LINE_LENGTH:
        return f"the row is longer than {MAX_LINE_LENGTH:,} characters"
    return ""


def _headings(header: Record) -> list[str]:
    typed = [cell.strip() for cell in header.cells[:MAX_COLUMNS]]
    taken = set(typed)
    uses: Counter[str] = Counter()
    names = []
    for number, heading in enumerate(typed, start=1):
        name = base = heading or f"Column {number}"
        uses[base] += 1
        if not heading or uses[base] > 1:
            while name in taken:
                uses[base] = max(uses[base], 2) + (name != base)
                name = f"{base} ({uses[base]})"
            taken.add(name)
        names.append(name)
    return names
