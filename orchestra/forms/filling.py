"""Writes finished rows into a copy of the workbook that their questions came from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydantic import ValidationError

from orchestra.errors import InputError
from orchestra.forms.grid import Grid
from orchestra.forms.layout import AnswerCell, still_open
from orchestra.forms.questions import PLACEMENT_KEY, Placement
from orchestra.forms.wording import EMPTY_BOX, shortened
from orchestra.schemas.fields import FieldValue
from orchestra.schemas.results import Row
from orchestra.sheets.cell_text import MAX_CELL, fitted
from orchestra.sheets.xlsx.ranges import reference
from orchestra.sheets.xlsx.reading import open_workbook
from orchestra.sheets.xlsx.validations import Validation
from orchestra.sheets.xlsx.writing import Value, write_cells
from orchestra.text.lines import one_line

HAS_ANSWER = ("answered", "partial")
MARK = "x"


@dataclass
class Filled:
    questions_written: int = 0
    questions_left_empty: int = 0  # they have no answer, or none that their cells take
    questions_kept: int = 0  # somebody has answered them in the workbook since they were asked
    doubtful: int = 0  # answers with a reason for review
    flags: dict[str, list[str]] = field(default_factory=dict)  # by row id: what the sender should look at


class _Answer(NamedTuple):
    """The little that is kept of a row while the others are read."""

    id: str
    question: str
    row: int
    column: int
    cells: tuple[AnswerCell, ...]
    overwrite: bool
    values: Mapping[str, FieldValue]  # by the cell's name


class _Misfit(ValueError):
    """A cell does not take this value."""


def fill_workbook(source: Path, out: BinaryIO, rows: Iterable[Row]) -> Filled:
    """Raises InputError, before anything is written, unless `source` still has each question at its place."""
    by_sheet: defaultdict[str, list[_Answer]] = defaultdict(list)
    shared: dict[tuple[AnswerCell, ...], tuple[AnswerCell, ...]] = {}
    filled = Filled()
    for row in rows:
        filled.doubtful += bool(row.review and row.answer)
        place = _placement(row)
        cells = shared.setdefault(place.answer_cells, place.answer_cells)
        answered = cells if row.status in HAS_ANSWER else ()
        values = {cell.name: row.answer if cell.type == "prose" else row.fields.get(cell.name) for cell in answered}
        answer = _Answer(row.id, row.question, place.row, place.column, cells, place.overwrite, values)
        by_sheet[place.sheet].append(answer)
    changes: dict[str, dict[tuple[int, int], Value]] = {}
    with open_workbook(source) as book:
        for name, answers in by_sheet.items():
            grid, changes[name] = Grid(book, book.sheet(name)), {}
            for answer in answers:
                _check_place(source, grid, answer)
                changes[name] |= _changes(grid, answer, filled)
            del grid
    write_cells(source, out, changes)
    return filled


def _placement(row: Row) -> Placement:
    if PLACEMENT_KEY not in row.input:
        raise InputError(
            f"the question {row.id!r} did not come from `orchestra fill`, so it has no place in a workbook"
        )
    try:
        return Placement.model_validate(row.input[PLACEMENT_KEY])
    except ValidationError:
        raise InputError(f"the place of the question {row.id!r} is damaged, or from a later Orchestra") from None


def _check_place(source: Path, grid: Grid, answer: _Answer) -> None:
    stranger = f"{source} is not the workbook that these answers were made for"
    if one_line(grid.text(answer.row, answer.column)) != one_line(answer.question):
        question = shortened(one_line(answer.question), 80)
        raise InputError(f"{stranger}: {grid.place(answer.row, answer.column)} should hold {question!r}")
    for cell in answer.cells:
        if obstacle := grid.obstacle(answer.row, cell.column):
            raise InputError(f"{stranger}: {grid.place(answer.row, cell.column)} is {obstacle}")


def _changes(grid: Grid, answer: _Answer, filled: Filled) -> dict[tuple[int, int], Value]:
    row = answer.row
    taken = frozenset(cell.column for cell in answer.cells if grid.text(row, cell.column))
    cells = answer.cells if answer.overwrite else still_open(answer.cells, taken)
    changes: dict[tuple[int, int], Value] = {}
    flags: list[str] = []
    for cell in cells:
        value = answer.values.get(cell.name)
        if value is None or not str(value).strip():
            continue
        if cell.type == "mark":
            if value == cell.choices[0]:
                ticks = (option for option in grid.options(row, cell.column) if option not in EMPTY_BOX)
                changes[row, cell.column] = next(ticks, MARK)
            elif cell.column in taken and any(each.name == cell.name and value == each.choices[0] for each in cells):
                changes[row, cell.column] = None
            continue
        try:
            changes[row, cell.column] = _value(grid, row, cell, value, flags)
        except _Misfit:
            flags.append(f"not written: {reference(row, cell.column)} does not take {shortened(str(value), 60)!r}")
    written = {cell.name for cell in cells if changes.get((row, cell.column)) is not None}
    if written and (old := [each.column for each in cells if each.column in taken and each.name not in written]):
        flags.append(f"kept: {reference(row, old[0])} still holds its earlier text, beside the new answer")
    filled.questions_written += bool(written)
    filled.questions_left_empty += bool(cells) and not written
    filled.questions_kept += not cells
    if flags:
        filled.flags[answer.id] = flags
    return changes


def _value(grid: Grid, row: int, cell: AnswerCell, value: FieldValue, flags: list[str]) -> Value:
    rule = grid.rule(row, cell.column)
    if isinstance(value, list):
        raise _Misfit
    if rule and rule.type == "list":
        options = rule.options_at(row, cell.column)
        if options is None and cell.type == "choice":  # the layout gave them
            return value
        for option in options or ():
            if option.text == str(value):
                return option.text if option.number is None else option.number
        raise _Misfit
    if cell.type == "date":
        try:
            return _within(rule, date.fromisoformat(str(value)))
        except ValueError:
            raise _Misfit from None
    if not isinstance(value, str):
        return value
    limit = MAX_CELL
    if rule and rule.type == "textLength" and isinstance(rule.maximum, int | float):
        limit = max(0, min(limit, int(rule.maximum) - (rule.operator == "lessThan")))
    if (text := fitted(value, limit)) != value:
        flags.append(f"cut: {reference(row, cell.column)} holds at most {limit:,} characters")
    return text


def _within(rule: Validation | None, day: date) -> date:
    low, high = (rule.minimum, rule.maximum) if rule else (None, None)
    if (isinstance(low, date) and day < low) or (isinstance(high, date) and day > high):
        raise _Misfit
    return day
