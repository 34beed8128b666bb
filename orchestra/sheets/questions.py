"""A file of questions: checked whole before anything is paid for, then streamed."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from orchestra.documents import MissingFileError
from orchestra.errors import InputError
from orchestra.schemas import Question
from orchestra.sheets.layout import Layout
from orchestra.sheets.readers import READERS, RawRow

MAX_QUESTION_LENGTH = 20_000
MAX_PROBLEMS = 100


class Questions:
    """Construction raises an InputError that names each bad line. `columns` lists the user's columns in order."""

    def __init__(self, name: str, read: Callable[[], Iterable[RawRow]]) -> None:
        self._name = name
        self._read = read
        self._length, columns = self._check()
        self.layout = Layout(tuple(columns))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Question]:
        for number, row in enumerate(self._read(), start=1):
            yield _question(row, number)

    def _check(self) -> tuple[int, list[str]]:
        lines_by_id: dict[str, int] = {}
        columns: dict[str, None] = {}
        problems: list[str] = []
        for number, row in enumerate(self._read(), start=1):
            if len(problems) == MAX_PROBLEMS:
                problems.append(f"line {row.line} and later lines were not checked")
                break
            columns.update(dict.fromkeys(row.cells))
            try:
                id = _question(row, number).id
                if lines_by_id.setdefault(id, row.line) != row.line:
                    raise InputError(f"the id {id!r} is also that of line {lines_by_id[id]}")
            except InputError as problem:
                problems.append(f"line {row.line}: {problem}")
        if problems:
            raise InputError("\n  ".join([f"{self._name} cannot be used:", *problems]))
        if not lines_by_id:
            raise InputError(f"{self._name} holds no questions")
        return len(lines_by_id), list(columns)


class QuestionFile(Questions):
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not self.path.exists():
            raise MissingFileError(f"{path}: no such file")
        if self.path.suffix.lower() not in READERS or not self.path.is_file():
            raise InputError(f"{path}: expected a file whose name ends in one of {', '.join(READERS)}")
        self._stamp = _stamp(self.path)
        super().__init__(str(path), self._read_unchanged)

    def _read_unchanged(self) -> Iterable[RawRow]:
        if _stamp(self.path) != self._stamp:
            raise InputError(f"{self.path} changed after it was checked; run the command again")
        return READERS[self.path.suffix.lower()](self.path)


def as_questions(source: str | Path | Iterable[str | Mapping[str, Any]]) -> Questions:
    """The questions of a file, or of strings or rows in memory."""
    if isinstance(source, str | Path):
        return QuestionFile(source)
    cells = ({"question": item} if isinstance(item, str) else dict(item) for item in source)
    rows = [RawRow(number, row) for number, row in enumerate(cells, start=1)]
    return Questions("the list of questions", lambda: rows)


def question_problem(question: str) -> str | None:
    """Why this text cannot be asked, if there is a reason."""
    if not question.strip():
        return "the question is empty"
    if len(question) > MAX_QUESTION_LENGTH:
        return f"the question is longer than {MAX_QUESTION_LENGTH:,} characters"
    return None


def _question(row: RawRow, number: int) -> Question:
    if row.problem:
        raise InputError(row.problem)
    id_column, question_column = _column(row, "id"), _column(row, "question")
    if question_column is None:
        raise InputError(f"there is no 'question' among the columns {list(row.cells)[:10]}")
    question = _text(row, question_column) or ""
    if problem := question_problem(question):
        raise InputError(problem)
    return Question(
        id=_text(row, id_column) or str(number),
        question=question,
        expected=_text(row, _column(row, "expected")),
        input={name: value for name, value in row.cells.items() if name not in (id_column, question_column)},
    )


def _column(row: RawRow, name: str) -> str | None:
    """The row's spelling of a column: people head one `Question` or `ID`."""
    if name in row.cells:
        return name
    spellings = [column for column in row.cells if column.strip().lower() == name]
    if len(spellings) > 1:
        raise InputError(f"both {spellings[0]!r} and {spellings[1]!r} could be the column {name!r}")
    return spellings[0] if spellings else None


def _text(row: RawRow, column: str | None) -> str | None:
    """A cell as text; None if it is absent or blank."""
    value: Any = None if column is None else row.cells[column]
    if isinstance(value, dict | list):
        raise InputError(f"{column!r} must be text or a number")
    if isinstance(value, str):
        return value if value.strip() else None
    return None if value is None else json.dumps(value)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
