"""A questionnaire's layout: tables, which rules find or a person writes, and the questions that they hold."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Annotated, Literal, NamedTuple

from openpyxl.utils import column_index_from_string
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, field_validator

from orchestra.forms.grid import LAST_COLUMN
from orchestra.schemas.fields import MAX_FIELDS
from orchestra.sheets.xlsx.ranges import EXCEL_ROWS

CellType = Literal["prose", "text", "choice", "mark", "number", "integer", "date"]
MAX_CHOICE_LENGTH = 1_000
SPAN = re.compile(r"\s*([0-9]{1,7})\s*(?:[-–:]\s*([0-9]{1,7})\s*)?")


def _column(letters: str) -> str:
    if not re.fullmatch("[A-Za-z]{1,2}", letters) or column_index_from_string(letters) > LAST_COLUMN:
        raise ValueError("expected a column's letters, from A to CZ")
    return letters.upper()


ColumnName = Annotated[str, AfterValidator(_column)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=150)]
Choice = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_CHOICE_LENGTH)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class AnswerColumn(Strict):
    column: ColumnName
    heading: Name = ""
    type: CellType | None = None  # by default, what each cell's validation or format says
    choices: list[Choice] = Field(default_factory=list)  # for cells that have no drop-down
    group: Name = ""  # of a mark: the heading over it and its siblings
    prose: bool = True  # whether it may take the prose answer

    @property
    def number(self) -> int:
        return column_index_from_string(self.column)


ColumnOrLetters = Annotated[AnswerColumn, BeforeValidator(lambda it: {"column": it} if isinstance(it, str) else it)]


class Table(Strict):
    """Rows that share their columns and their section."""

    sheet: str
    section: str = ""
    rows: str
    id: ColumnName | None = None
    question: ColumnName
    context: dict[str, ColumnName] = Field(default_factory=dict)
    answers: list[ColumnOrLetters] = Field(min_length=1, max_length=MAX_FIELDS)  # the main one first

    @field_validator("rows")
    @classmethod
    def _check_rows(cls, rows: str) -> str:
        spans_of(rows)
        return rows


class AnswerCell(NamedTuple):
    """What an answer cell takes. The cells of a column mostly share one."""

    column: int
    type: CellType
    name: str  # of its field; marks that exclude each other share one
    choices: tuple[str, ...] = ()  # a mark has one: its heading
    minimum: float | None = None
    maximum: float | None = None
    hint: str = ""


class FormQuestion(NamedTuple):
    sheet: str
    row: int
    column: int
    id: str
    text: str
    context: dict[str, str]
    cells: tuple[AnswerCell, ...]  # the main one first
    taken: frozenset[int]  # the columns of those that already hold text

    def open_cells(self, overwrite: bool) -> tuple[AnswerCell, ...]:
        return self.cells if overwrite else still_open(self.cells, self.taken)


class Skip(NamedTuple):
    sheet: str
    what: str  # empty for the whole sheet
    reason: str


class Doubt(NamedTuple):
    text: str
    stops: bool = False  # an answer could land in the wrong place

    def __str__(self) -> str:
        return self.text


@dataclass
class FormLayout:
    tables: list[Table] = field(default_factory=list)
    questions: list[FormQuestion] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


def still_open(cells: tuple[AnswerCell, ...], taken: frozenset[int]) -> tuple[AnswerCell, ...]:
    """Nothing, once a person has given the main answer: a comment written beside it might contradict it."""
    closed = {cell.name for cell in cells if cell.column in taken}
    return () if cells[0].name in closed else tuple(cell for cell in cells if cell.name not in closed)


def spans_of(rows: str) -> list[range]:
    spans = []
    for part in rows.split(","):
        found = SPAN.fullmatch(part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= EXCEL_ROWS:
            raise ValueError(f"expected row numbers such as '5-40, 42', not {part.strip()[:20]!r}")
        spans.append(range(int(found[1]), int(found[2] or found[1]) + 1))
    return spans


def spans_text(rows: Iterable[int]) -> str:
    spans = []
    for _, run in groupby(enumerate(rows), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (row for _, row in run)
        spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ", ".join(spans)
