"""Readers of text files. A reader finds rows and cells; its caller gives them meaning."""

from __future__ import annotations

import csv
import json
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from orchestra.errors import InputError
from orchestra.sheets.headers import (
    MAX_LINE_LENGTH,
    RawRow,
    Record,
    check_titles,
    find_header,
    named_rows,
    no_header,
    top_of,
)

MAX_NESTING = 50
DELIMITERS = ",;\t|"
NO_DELIMITER = "\0"  # refused in any line, so it splits nothing
EXCEL_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
JSON_LIST_START = re.compile(r'\s*(\{\s*"questions"\s*:\s*)?\[\s*', re.IGNORECASE)
AFTER_JSON_ITEM = re.compile(r"\s*(,?)\s*")


class EncodingError(InputError):
    """A file is not text in the encoding that was asked for."""


@dataclass(frozen=True)
class Source:
    """A file, and what messages call it."""

    path: Path
    name: str
    encoding: str | None = None

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        try:
            file = self.path.open(encoding=self.encoding or "utf-8-sig")
        except LookupError:
            raise EncodingError(f"there is no text encoding called {self.encoding!r}") from None
        with file:
            try:
                yield file
            except UnicodeError:
                raise EncodingError(f"{self.name} is not {self.encoding or 'UTF-8'} text; save it as UTF-8") from None

    def lines(self) -> Iterator[tuple[int, str]]:
        with self.open() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), start=1):
                if len(line.removesuffix("\n")) > MAX_LINE_LENGTH:
                    raise InputError(f"{self.name}: line {number} is longer than {MAX_LINE_LENGTH:,} characters")
                if "\0" in line:
                    raise EncodingError(f"{self.name}: line {number} holds a NUL character; remove it")
                yield number, line.removeprefix("\ufeff")  # joined files have a mark each


def read_csv(
    source: Source, names: Sequence[str], *, trust_header: bool = False, or_first_row: bool = False
) -> Iterator[RawRow]:
    """The rows below the header, which is the row that holds one of `names`. Its delimiter is the file's.

    A row that cannot be read comes with a `problem`. With `trust_header`, the rows above the header are skipped,
    however full, and a name may be a column's letter.
    With `or_first_row`, a first row of words is the header when no row holds one of `names`.
    """
    declared = _declared_delimiter(source)
    tops = _tops(source)
    found = {delimiter: find_header(top, names, or_letter=trust_header) for delimiter, top in tops.items()}
    headers = {delimiter: header for delimiter, header in found.items() if header}
    if not headers and or_first_row:
        headers = {delimiter: top[0] for delimiter, top in tops.items() if top and top[0].is_all_words}
    if not headers:
        raise no_header(source.name, max(tops.values(), key=lambda top: sum(len(row.cells) for row in top)), names)
    delimiter, header = max(headers.items(), key=lambda pair: (len(pair[1].filled), len(pair[1].cells)))
    if not trust_header:
        check_titles(source.name, tops[delimiter], header, names)
    if len(header.cells) == 1 and not declared:
        delimiter = NO_DELIMITER
    return named_rows((_fitted(record, header, delimiter) for record in _records(source, delimiter)), header)


def is_table(source: Source, names: Sequence[str]) -> bool:
    """Whether text has a header with one of `names`, or is split into even columns under some other header."""
    for top in filter(None, _tops(source).values()):
        header = find_header(top, names)
        is_even = len(top) > 1 and {len(row.cells) for row in top} == {len(top[0].cells)} - {1}
        if header is None or (header is not top[0] and len(header.filled) == 1):
            header = top[0] if is_even else None
        if header and not any("?" in cell for cell in header.cells):
            return True
    return False


def read_text(source: Source) -> Iterator[RawRow]:
    return (RawRow(number, {"question": line.strip()}) for number, line in source.lines() if line.strip())


def read_jsonl(source: Source) -> Iterator[RawRow]:
    return (_json_row(number, line.strip()) for number, line in source.lines() if line.strip())


def read_json(source: Source) -> Iterator[RawRow]:
    """A list, alone or under the key `questions`. Items are parsed one by one, to know their lines and save memory."""
    with source.open() as file:
        text = file.read().removeprefix("\ufeff")
    if not (start := JSON_LIST_START.match(text)):
        raise InputError(f'{source.name} must hold only a list, such as [{{"question": "Why?"}}], or an object a line')
    decoder = json.JSONDecoder(parse_int=str)
    position, counted, line = start.end(), 0, 1
    try:
        for item in count(1):
            if text.startswith("]", position):
                break
            line += text.count("\n", counted, position)
            counted = position
            _, end = decoder.raw_decode(text, position)
            yield _json_row(line, text[position:end])._replace(item=item)
            after = AFTER_JSON_ITEM.match(text, end)
            assert after
            position = after.end()
            if not after[1] and not text.startswith("]", position):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
        if text[position + 1 :].strip() != ("}" if start[1] else ""):
            raise json.JSONDecodeError("Expecting the list to be all that the file holds", text, position)
    except json.JSONDecodeError as error:
        yield RawRow(error.lineno, {}, f"not valid JSON: {error.msg} (column {error.colno})")
    except RecursionError:
        yield RawRow(line, {}, f"nested more than {MAX_NESTING} deep")


def _tops(source: Source) -> dict[str, list[Record]]:
    """The first rows, as each possible delimiter splits them."""
    return {delimiter: top_of(_records(source, delimiter)) for delimiter in _declared_delimiter(source) or DELIMITERS}


def _declared_delimiter(source: Source) -> str:
    declared = EXCEL_DELIMITER.fullmatch(next(source.lines(), (0, ""))[1])
    return declared[1] if declared and declared[1] != '"' else ""


def _records(source: Source, delimiter: str) -> Iterator[Record]:
    """After a broken record, reading goes on from its second line, so that a stray quote hides no other row."""
    lines = (pair for pair in source.lines() if pair[0] > 1 or not EXCEL_DELIMITER.fullmatch(pair[1]))
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def next_line() -> str | None:
        if pair := again.popleft() if again else next(lines, None):
            taken.append(pair)
        return pair and pair[1]

    while True:
        try:
            taken.clear()
            for cells in csv.reader(
                iter(next_line, None), delimiter=delimiter, strict=True, skipinitialspace=delimiter != " "
            ):
                if any(map(str.strip, cells)):
                    yield Record(taken[0][0], cells)
                taken.clear()
            return
        except csv.Error as error:
            problem = 'a quote is not closed, or text follows it; inside a quoted cell, write " as ""'
            if "field limit" in str(error):
                problem = f"a cell is longer than {csv.field_size_limit():,} characters, or a quote is not closed"
            again.extendleft(reversed(taken[1:]))
            yield Record(taken[0][0], [], problem)


def _fitted(record: Record, header: Record, delimiter: str) -> Record:
    """Cells past the header's end are the pieces of a cell that lacks its quotes."""
    width = len(header.cells)
    if any(map(str.strip, record.cells[width:])):
        problem = f"it has {len(record.cells)} cells and the header has {width}; quote a cell that holds {delimiter!r}"
        return record._replace(problem=problem)
    return record._replace(cells=record.cells[:width])


def _json_row(line: int, text: str) -> RawRow:
    try:
        return RawRow(line, _json_object(text))
    except ValueError as error:
        return RawRow(line, {}, str(error))


def _json_object(text: str) -> dict[str, Any]:
    if len(text) > MAX_LINE_LENGTH:
        raise ValueError(f"longer than {MAX_LINE_LENGTH:,} characters")
    try:
        value = from_json(text)  # unlike `json`, it refuses half a surrogate pair, which could never be written back
    except ValueError as error:
        raise ValueError(f"not valid JSON: {str(error).replace('line 1 ', '')}") from None
    if isinstance(value, str):
        return {"question": value}
    if not isinstance(value, dict):
        raise ValueError('expected an object, such as {"question": "Why?"}')
    if _nesting(value) > MAX_NESTING:
        raise ValueError(f"nested more than {MAX_NESTING} deep")
    # Data frames write an empty cell as NaN.
    cells: dict[str, Any] = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=lambda _: None)
    return cells


def _nesting(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_nesting, value.values() if isinstance(value, dict) else value), default=0)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice")
    return cells
