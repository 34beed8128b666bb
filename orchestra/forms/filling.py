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
from orchestra.forms.layout import Slot, still_open
from orchestra.forms.questions import PLACEMENT_KEY, Placement
from orchestra.forms.wording import EMPTY_BOX, one_line, shortened
from orchestra.schemas.fields import FieldValue
from orchestra.schemas.results import Row
from orchestra.sheets.xlsx.ranges import reference
from orchestra.sheets.xlsx.reading import Validation, open_workbook
from orchestra.sheets.xlsx.writing import CUT, MAX_TEXT, Value, write_cells

HAS_ANSWER = ("answered", "partial")
MARK = "x"


@dataclass
class Filled:
    cells_written: int = 0
    cells_left_empty: int = 0
    questions_written: int = 0
    questions_left_empty: int = 0  # they have no answer, or none that their cells take
    questions_kept: int = 0  # somebody has answered them in the workbook since they were asked
    flags: dict[str, list[str]] = field(default_factory=dict)  # by row id: what the sender should look at


class _Answer(NamedTuple):
    """The little that is kept of a row while the others are read."""

    id: str
    question: str
    row: int
    column: int
    slots: tuple[Slot, ...]
    overwrite: bool
    values: Mapping[str, FieldValue]  # by the slot's name


class _Misfit(ValueError):
    """A cell does not take this value."""


def fill_workbook(source: Path, out: BinaryIO, rows: Iterable[Row]) -> Filled:
    """Raises InputError, before anything is written, unless `source` still has each question at its place."""
    by_sheet: defaultdict[str, list[_Answer]] = defaultdict(list)
    shared: dict[tuple[Slot, ...], tuple[Slot, ...]] = {}
    for row in rows:
        place = _placement(row)
        slots = shared.setdefault(place.slots, place.slots)
        values = {slot.name: row.answer if slot.type == "prose" else row.fields.get(slot.name) for slot in slots}
        answer = _Answer(
            row.id,
            row.question,
            place.row,
            place.column,
            slots,
            place.overwrite,
            values if row.status in HAS_ANSWER else {},
        )
        by_sheet[place.sheet].append(answer)
    filled = Filled()
    cells: dict[str, dict[tuple[int, int], Value]] = {}
    with open_workbook(source) as book:
        for name, answers in by_sheet.items():
            grid, cells[name] = Grid(book, book.sheet(name)), {}
            for answer in answers:
                _check_place(source, grid, answer)
                cells[name] |= _cells(grid, answer, filled)
            del grid
    write_cells(source, out, cells)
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
    for slot in answer.slots:
        if obstacle := grid.obstacle(answer.row, slot.column):
            raise InputError(f"{stranger}: {grid.place(answer.row, slot.column)} is {obstacle}")


def _cells(grid: Grid, answer: _Answer, filled: Filled) -> dict[tuple[int, int], Value]:
    row = answer.row
    taken = frozenset(slot.column for slot in answer.slots if grid.text(row, slot.column))
    slots = answer.slots if answer.overwrite else still_open(answer.slots, taken)
    cells: dict[tuple[int, int], Value] = {}
    flags: list[str] = []
    for slot in slots:
        value = answer.values.get(slot.name)
        if value is None or not str(value).strip():
            continue
        if slot.type == "mark":
            if value == slot.choices[0]:
                cells[row, slot.column] = next((o for o in grid.options(row, slot.column) if o not in EMPTY_BOX), MARK)
            elif slot.column in taken and any(s.name == slot.name and value == s.choices[0] for s in slots):
                cells[row, slot.column] = None
            continue
        try:
            cells[row, slot.column] = _value(grid, row, slot, value, flags)
        except _Misfit:
            flags.append(f"not written: {reference(row, slot.column)} does not take {shortened(str(value), 60)!r}")
    written = {slot.name for slot in slots if cells.get((row, slot.column)) is not None}
    if written and (old := [s.column for s in slots if s.column in taken and s.name not in written]):
        flags.append(f"kept: {reference(row, old[0])} still holds its earlier text, beside the new answer")
    filled.cells_written += len(written)
    filled.cells_left_empty += len({s.name for s in slots} - written - {s.name for s in slots if s.column in taken})
    filled.questions_written += bool(written)
    filled.questions_left_empty += bool(slots) and not written
    filled.questions_kept += not slots
    if flags:
        filled.flags[answer.id] = flags
    return cells


def _value(grid: Grid, row: int, slot: Slot, value: FieldValue, flags: list[str]) -> Value:
    rule = grid.rule(row, slot.column)
    if isinstance(value, list):
        raise _Misfit
    if rule and rule.type == "list":
        options = rule.options_at(row, slot.column)
        if options is None and slot.type == "choice":  # the layout gave them
            return value
        for option in options or ():
            if option.text == str(value):
                return option.text if option.number is None else option.number
        raise _Misfit
    if slot.type == "date":
        try:
            return _within(rule, date.fromisoformat(str(value)))
        except ValueError:
            raise _Misfit from None
    if not isinstance(value, str):
        return value
    limit = MAX_TEXT
    if rule and rule.type == "textLength" and isinstance(rule.maximum, int | float):
        limit = max(0, min(limit, int(rule.maximum) - (rule.operator == "lessThan")))
    if (text := _fitted(value, limit)) != value:
        flags.append(f"cut: {reference(row, slot.column)} holds at most {limit:,} characters")
    return text


def _within(rule: Validation | None, day: date) -> date:
    low, high = (rule.minimum, rule.maximum) if rule else (None, None)
    if (isinstance(low, date) and day < low) or (isinstance(high, date) and day > high):
        raise _Misfit
    return day


def _fitted(text: str, limit: int) -> str:
    """A spreadsheet counts UTF-16 units."""
    units = text.encode("utf-16-le", "surrogatepass")
    if len(units) <= 2 * limit:
        return text
    ending = CUT if limit > 4 * len(CUT) else ""
    return units[: 2 * (limit - len(ending))].decode("utf-16-le", "ignore") + ending
