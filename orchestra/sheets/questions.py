"""A file of questions: checked whole before anything is paid for, then streamed."""

from __future__ import annotations

import json
import math
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from orchestra.errors import InputError
from orchestra.schemas import Question
from orchestra.sheets.formats import Choices, name_of, read_rows
from orchestra.sheets.headers import MAX_COLUMNS, MAX_LINE_LENGTH, HeaderError, RawRow, plain_name
from orchestra.sheets.layout import Layout

MAX_QUESTION_LENGTH = 20_000
MAX_ROWS = 500_000
MAX_CONTENT_MB = 512  # a workbook can show one long string in any number of cells
MAX_PROBLEMS = 1_000
SPREADSHEET_ERRORS = frozenset(("#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"))


class Questions:
    """Construction raises an InputError that names each bad line.

    The rows are read once, into a temporary file, so what is asked is what was checked.
    """

    def __init__(self, name: str, rows: Iterable[RawRow | Question], choices: Choices | None = None) -> None:
        self._checked = SpooledTemporaryFile(max_size=2**20)  # noqa: SIM115
        weakref.finalize(self, self._checked.close)
        self.notes: list[str] = []  # what the user should know about how the rows were read
        columns = _Columns(choices or Choices())
        self._length = self._check(name, rows, columns)
        self.layout = columns.layout()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Question]:
        position = 0
        for _ in range(self._length):
            self._checked.seek(position)
            line = self._checked.readline()
            position += len(line)
            yield Question.model_validate_json(line)

    def _check(self, name: str, rows: Iterable[RawRow | Question], columns: _Columns) -> int:
        places: dict[str, str] = {}
        problems: list[str] = []
        size = 0
        for number, row in enumerate(rows, start=1):
            place = f"item {number}" if isinstance(row, Question) else row.place
            if number > MAX_ROWS:
                raise InputError(f"{name} has more than {MAX_ROWS:,} rows; split it")
            if size > MAX_CONTENT_MB * 2**20:
                raise InputError(f"{name} holds more than {MAX_CONTENT_MB} MB of text; split it")
            if len(problems) == MAX_PROBLEMS:
                problems.append(f"{place} and later lines were not checked")
                break
            try:
                question = _whole(row, columns) if isinstance(row, Question) else _question(row, number, columns)
                if question.id in places:
                    raise InputError(f"the id {question.id!r} is also that of {places[question.id]}")
                places[question.id] = place
                size += self._checked.write(question.model_dump_json().encode() + b"\n")
            except ValueError as problem:  # pydantic's too, for a value in memory that JSON cannot hold
                if (
                    isinstance(problem, HeaderError) and isinstance(row, RawRow) and row.order
                ):  # it is true of every row
                    raise InputError(f"{name}: {problem}") from None
                problems.append(f"{place}: {problem}")
        if problems:
            raise InputError("\n  ".join([f"{name} cannot be used:", *problems]))
        if not places:
            raise InputError(f"{name} holds no questions")
        return len(places)


class QuestionFile(Questions):
    def __init__(self, path: str | Path, choices: Choices | None = None) -> None:
        choices = choices or Choices()
        super().__init__(name_of(path), read_rows(path, choices), choices)


QuestionSource = str | Path | Questions | Iterable[str | Mapping[str, Any] | Question]


def as_questions(source: QuestionSource, choices: Choices | None = None) -> Questions:
    """The questions of a file, or of strings, rows or `Question`s in memory."""
    if isinstance(source, Questions):
        return source
    if isinstance(source, str | Path):
        return QuestionFile(source, choices)
    rows = (_row_in_memory(number, item) for number, item in enumerate(source, start=1))
    return Questions("the list of questions", rows, choices or Choices())


def question_problem(question: str) -> str | None:
    """Why this text cannot be asked, if there is a reason."""
    if not question.strip():
        return "the question is empty"
    if len(question) > MAX_QUESTION_LENGTH:
        return f"the question is longer than {MAX_QUESTION_LENGTH:,} characters"
    if question in SPREADSHEET_ERRORS:
        return f"the question is the spreadsheet error {question}"
    return None


class _Columns:
    """The columns seen so far. Rows of JSON may spell the id and the question differently; the first spelling stays."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._seen: dict[str, None] = {}
        self._order: Sequence[str] = ()
        self._id: str | None = None
        self._question: str | None = None

    def add(self, row: RawRow) -> tuple[str | None, str, str | None]:
        """The row's names for its id, question and expected answer."""
        id, question, expected = _roles(tuple(row.cells), self._choices)
        self._id, self._question = self._id or id, self._question or question
        spellings = {id: self._id, question: self._question}
        self._seen.update((spellings.get(name) or name, None) for name in row.cells)
        self._order = row.order
        self._check_count()
        return id, question, expected

    def add_whole(self, question: Question) -> None:
        def unused(name: str) -> str:
            return f"{name} (2)" if name in question.input else name

        self._id, self._question = self._id or unused("id"), self._question or unused("question")
        self._seen.update(dict.fromkeys([self._id, self._question, *question.input]))
        self._check_count()

    def _check_count(self) -> None:
        if len(self._seen) > MAX_COLUMNS:
            raise InputError(f"there are more than {MAX_COLUMNS:,} columns")

    def layout(self) -> Layout:
        columns = tuple(name for name in self._order or self._seen if name in self._seen)
        return Layout(columns, self._id, self._question or "question")


@lru_cache(maxsize=16)
def _roles(columns: tuple[str, ...], choices: Choices) -> tuple[str | None, str, str | None]:
    def headed(heading: str) -> list[str]:
        return [column for column in columns if plain_name(column) == plain_name(heading)]

    found = next(filter(None, map(headed, choices.headings)), [])
    if not found:
        raise InputError(
            f"there is no {choices.headings[0]!r} among the columns {list(columns[:10])}; name one with --column"
        )
    if choices.column in found:
        found = [choices.column]
    elif not choices.column:
        found += headed(f"{found[0]} (2)")
    if len(found) > 1:
        raise HeaderError(f"both {found[0]!r} and {found[1]!r} could hold the question; pick one with --column")
    ids = [column for column in headed("id") if column != found[0]]
    return next(iter(ids), None), found[0], next(iter(headed("expected")), None)


def _question(row: RawRow, number: int, columns: _Columns) -> Question:
    if row.problem:
        raise InputError(row.problem)
    id_column, question_column, expected_column = columns.add(row)
    question = (_text(row, question_column) or "").replace("\xa0", " ")  # as pasted from a web page
    if problem := question_problem(question):
        raise InputError(problem)
    return Question(
        id=_text(row, id_column) or str(number),
        question=question,
        expected=_text(row, expected_column),
        input={name: value for name, value in row.cells.items() if name not in (id_column, question_column)},
    )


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
