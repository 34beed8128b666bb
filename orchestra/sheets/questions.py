"""A file of questions: checked whole before anything is paid for, then streamed."""

from __future__ import annotations

import json
import math
import re
import weakref
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

from orchestra.errors import InputError
from orchestra.schemas.config_files import MAX_SHOWN
from orchestra.schemas.questions import Question
from orchestra.sheets.formats import Choices, name_of, read_rows
from orchestra.sheets.headers import (
    ID_HEADINGS,
    LABEL_HEADINGS,
    MAX_COLUMNS,
    MAX_LINE_LENGTH,
    HeaderError,
    RawRow,
    plain_name,
)
from orchestra.sheets.ids import Ids
from orchestra.sheets.layout import Layout

MAX_QUESTION_LENGTH = 20_000
MAX_ROWS = 500_000
MAX_CONTENT_MB = 512  # a workbook can show one long string in any number of cells
MAX_PROBLEMS = 1_000
NAMED_SKIPS = 5
TOTAL = re.compile(r"(grand |sub-?)?totals?:?", re.IGNORECASE)
SPREADSHEET_ERRORS = frozenset(("#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"))


class Questions:
    """Construction raises an InputError that names each bad line. `notes` tell the user what was skipped or assumed.

    The rows are read once, into a temporary file, so what is asked is what was checked.
    """

    def __init__(self, name: str, rows: Iterable[RawRow | Question], choices: Choices | None = None) -> None:
        self._checked = SpooledTemporaryFile(max_size=2**20)  # noqa: SIM115
        weakref.finalize(self, self._checked.close)
        columns, ids, skipped = _Columns(choices or Choices()), Ids(), _Skipped()
        with SpooledTemporaryFile(max_size=2**20) as draft:
            _check(name, rows, draft, columns, ids, skipped)
            self.layout = columns.layout(with_label=not ids.repeated_label)
            draft.seek(0)
            for id, line in zip(ids.settled(), draft, strict=True):
                question = Question.model_validate_json(line)
                question.id = id
                if columns.label and self.layout.id_column == columns.label:
                    question.input.pop(columns.label, None)
                self._checked.write(question.model_dump_json().encode() + b"\n")
        self._length = len(ids)
        self.notes = [*columns.notes(ids.repeated_label), *skipped.notes()]

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Question]:
        position = 0
        for _ in range(self._length):
            self._checked.seek(position)
            line = self._checked.readline()
            position += len(line)
            yield Question.model_validate_json(line)


class QuestionFile(Questions):
    def __init__(self, path: str | Path, choices: Choices | None = None) -> None:
        choices = choices or Choices()
        self.path = str(path)
        super().__init__(name_of(path), read_rows(path, choices), choices)


QuestionSource = str | Path | Questions | Iterable[str | Mapping[str, Any] | Question]


def as_questions(source: QuestionSource, choices: Choices | None = None) -> Questions:
    """The questions of a file, or of strings, rows or `Question`s in memory."""
    if isinstance(source, Questions):
        return source
    if isinstance(source, str | Path):
        return QuestionFile(source, choices)
    rows = (_row_in_memory(number, item) for number, item in enumerate(source, start=1))
    return Questions("the list of questions", rows, choices)


def question_problem(question: str) -> str | None:
    """Why this text cannot be asked, if there is a reason."""
    if not question.strip():
        return "the question is empty"
    if len(question) > MAX_QUESTION_LENGTH:
        return f"the question is longer than {MAX_QUESTION_LENGTH:,} characters"
    if question in SPREADSHEET_ERRORS:
        return f"the question is the spreadsheet error {question}"
    return None


class _Roles(NamedTuple):
    """A row's names for the columns that have a meaning."""

    id: str | None
    label: str | None  # such as `Question ID`, in a row that has no `id`
    question: str
    expected: str | None


class _Columns:
    """The columns seen so far. Rows may spell the id and the question differently; the first spelling stays."""

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.label: str | None = None
        self._seen: dict[str, None] = {}
        self._order: dict[str, None] = {}
        self._lettered: dict[str, None] = {}
        self._id: str | None = None
        self._question: str | None = None

    def add(self, row: RawRow, roles: _Roles) -> None:
        self._id, self.label = self._id or roles.id, self.label or roles.label
        self._question = self._question or roles.question
        spellings = {roles.id: self._id, roles.label: self.label, roles.question: self._question}
        self._seen.update((spellings.get(name) or name, None) for name in row.cells)
        self._order.update(dict.fromkeys(row.order))
        if row.lettered:
            self._lettered[row.lettered] = None
        self._check_count()

    def add_whole(self, question: Question) -> None:
        self._id = self._id or _unused("id", question.input)
        self._question = self._question or _unused("question", question.input)
        self._seen.update(dict.fromkeys([self._id, self._question, *question.input]))
        self._check_count()

    def layout(self, with_label: bool) -> Layout:
        columns = tuple(name for name in self._order or self._seen if name in self._seen)
        return Layout(columns, self._id or (self.label if with_label else None), self._question or "question")

    def notes(self, repeated_label: str) -> Iterator[str]:
        for heading in self._lettered:
            yield f"The questions are in column {self.choices.column}, {heading!r}."
        if repeated_label:
            yield f"{self.label!r} holds {repeated_label!r} more than once, so the questions are numbered instead."

    def _check_count(self) -> None:
        if len(self._seen) > MAX_COLUMNS:
            raise InputError(f"there are more than {MAX_COLUMNS:,} columns")


class _Skipped:
    """A table's rows that hold no question. The fullest are named, since a question may be missing from them."""

    def __init__(self) -> None:
        self._count = 0
        self._fullest: list[tuple[int, int, str]] = []

    def add(self, row: RawRow) -> None:
        self._count += 1
        filled = sum(bool(cell.strip()) for cell in row.cells.values())
        self._fullest = sorted([*self._fullest, (-filled, self._count, row.place)])[:NAMED_SKIPS]

    def notes(self) -> Iterator[str]:
        if self._count:
            places = ", ".join(place for *_, place in sorted(self._fullest, key=lambda entry: entry[1]))
            more = f" and {self._count - NAMED_SKIPS:,} more" if self._count > NAMED_SKIPS else ""
            yield f"Skipped {self._count:,} row{'s' * (self._count > 1)} with no question: {places}{more}."


def _check(
    name: str, rows: Iterable[RawRow | Question], draft: IO[bytes], columns: _Columns, ids: Ids, skipped: _Skipped
) -> None:
    """Writes each question to `draft`, with an id that is yet to be settled."""
    problems: list[str] = []
    size, unchecked = 0, []
    for number, row in enumerate(rows, start=1):
        place = f"item {number}" if isinstance(row, Question) else row.place
        if number > MAX_ROWS:
            raise InputError(f"{name} has more than {MAX_ROWS:,} rows; split it")
        if size > MAX_CONTENT_MB * 2**20:
            raise InputError(f"{name} holds more than {MAX_CONTENT_MB} MB of text; split it")
        if len(problems) == MAX_PROBLEMS:
            unchecked.append(f"{place} and later lines were not checked")
            break
        try:
            if isinstance(row, Question):
                question = _whole(row, columns)
                ids.add(place, "", question.id, None)
            elif row.problem:
                raise InputError(row.problem)
            elif _is_aside(row, roles := _roles(tuple(row.cells), row.lettered or columns.choices.column)):
                skipped.add(row)
                size += sum(map(len, row.cells.values()))
                continue
            else:
                question = _question(row, roles, columns, ids)
            size += draft.write(question.model_dump_json().encode() + b"\n")
        except ValueError as problem:  # pydantic's too, for a value in memory that JSON cannot hold
            if isinstance(problem, HeaderError) and isinstance(row, RawRow) and row.order:  # it is true of every row
                raise InputError(f"{name}: {problem}") from None
            problems.append(f"{place}: {problem}")
    if problems:
        more = [f"and {len(problems) - MAX_SHOWN:,} more"] * (len(problems) > MAX_SHOWN)
        raise InputError("\n  ".join([f"{name} cannot be used:", *problems[:MAX_SHOWN], *more, *unchecked]))
    if not ids:
        raise InputError(" ".join([f"{name} holds no questions.", *skipped.notes()]).removesuffix("."))


@lru_cache(maxsize=16)
def _roles(columns: tuple[str, ...], chosen: str | None) -> _Roles:
    def headed(headings: Sequence[str]) -> list[str]:
        """The columns under the first of `headings` that any column has."""
        groups = ([name for name in columns if plain_name(name) == plain_name(heading)] for heading in headings)
        return next(filter(None, groups), [])

    headings = Choices(chosen).headings
    if not (found := headed(headings)):
        raise InputError(f"there is no {headings[0]!r} among the columns {list(columns[:10])}; name one with --column")
    if chosen in found:
        found = [chosen]
    elif not chosen:
        found += headed([f"{found[0]} (2)"])
    if len(found) > 1:
        raise HeaderError(f"both {found[0]!r} and {found[1]!r} could hold the question; pick one with --column")
    id, label = (
        next((name for name in headed(kind) if name != found[0]), None) for kind in (ID_HEADINGS, LABEL_HEADINGS)
    )
    return _Roles(id, None if id else label, found[0], next(iter(headed(["expected"])), None))


def _is_aside(row: RawRow, roles: _Roles) -> bool:
    """Whether this is a table's section title, repeated heading, units, total or footer."""
    if not row.order:
        return False
    question = row.cells[roles.question].strip()
    if row.is_title or not question or plain_name(question) == plain_name(roles.question):
        return True
    words = [cell.strip() for cell in row.cells.values() if any(map(str.isalpha, cell))]
    return len(words) == 1 and TOTAL.fullmatch(words[0]) is not None and len(row.order) > 1


def _question(row: RawRow, roles: _Roles, columns: _Columns, ids: Ids) -> Question:
    if row.sheet:
        column = _unused("sheet", row.order)
        row = row._replace(cells={column: row.sheet, **row.cells}, order=[column, *row.order])
    columns.add(row, roles)
    question = (_text(row, roles.question) or "").replace("\xa0", " ")  # as pasted from a web page
    if problem := question_problem(question):
        raise InputError(problem)
    label = None if isinstance(row.cells.get(roles.label or ""), dict | list) else _text(row, roles.label)
    ids.add(row.place, row.sheet, _text(row, roles.id), label)
    spellings = {roles.label: columns.label}
    others = {
        spellings.get(name) or name: row.cells[name] for name in row.cells if name not in (roles.id, roles.question)
    }
    return Question(id="", question=question, expected=_text(row, roles.expected), input=others)


def _unused(name: str, taken: Container[str]) -> str:
    return f"{name} (2)" if name in taken else name


def _whole(question: Question, columns: _Columns) -> Question:
    columns.add_whole(question)
    if problem := question_problem(question.question):
        raise InputError(problem)
    if not question.id.strip():
        raise InputError("the id is empty")
    if len(question.model_dump_json()) > MAX_LINE_LENGTH:
        raise InputError(f"the row is longer than {MAX_LINE_LENGTH:,} characters")
    return question


def _row_in_memory(number: int, item: Any) -> RawRow | Question:
    if isinstance(item, Question):
        return item
    if isinstance(item, str):
        return RawRow(number, {"question": item})
    if isinstance(item, Mapping):
        return RawRow(number, {str(name): value for name, value in item.items()})
    return RawRow(number, {}, "expected a string, or a dict with a question")


def _text(row: RawRow, column: str | None) -> str | None:
    """A cell as text; None if it is absent or blank."""
    value: Any = None if column is None else row.cells[column]
    if isinstance(value, dict | list):
        raise InputError(f"{column!r} must be text or a number")
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():  # a data frame turns 7 into 7.0 if its column has a gap
        value = int(value)
    return json.dumps(value) if isinstance(value, bool) else str(value).strip() or None
