"""Find the header of a CSV file or a worksheet, and name the cells below it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from orchestra.errors import InputError

MAX_TITLE_ROWS = 100
MAX_COLUMNS = 1_000
MAX_LINE_LENGTH = 1_000_000
BETWEEN_WORDS = re.compile(r"[\s_\-:*\u200b\ufeff]+")


class HeaderError(InputError):
    """The header cannot be told from the other rows."""


class Record(NamedTuple):
    """A row that is not empty, before its cells have names."""

    line: int
    cells: list[str]
    problem: str = ""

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

    @property
    def place(self) -> str:
        return f"item {self.item} (line {self.line})" if self.item else f"line {self.line}"


def plain_name(heading: str) -> str:
    """A heading without its case, spacing and decoration: `Question Text:` is `question_text`."""
    return BETWEEN_WORDS.sub("", heading).casefold()


def top_of(records: Iterable[Record]) -> list[Record]:
    return list(islice(records, MAX_TITLE_ROWS + 1))


def find_header(top: Sequence[Record], names: Sequence[str]) -> Record | None:
    """The first row with a cell that is one of `names`. A cell alone in its row may be a title, so it ranks last."""
    found = [record for name in names for record in top if plain_name(name) in map(plain_name, _headings(record))]
    full = [record for record in found if len(record.filled) > 1]
    return min(full, key=lambda record: record.line, default=next(iter(found), None))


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
    headed = [bool(cell.strip()) for cell in header.cells]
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
        yield RawRow(record.line, {name: cell for name, cell, kept in cells if kept or cell.strip()}, order=order)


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
