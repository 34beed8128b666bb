"""Reads the questions of a layout's tables from the workbook, and works out what each answer cell takes."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import filterfalse
from typing import Any

from openpyxl.utils import column_index_from_string as number_of

from orchestra.errors import InputError
from orchestra.forms import wording
from orchestra.forms.grid import Grid
from orchestra.forms.layout import (
    MAX_CHOICE_LENGTH,
    AnswerCell,
    AnswerColumn,
    CellType,
    Doubt,
    FormLayout,
    FormQuestion,
    Skip,
    Table,
    spans_of,
    spans_text,
)
from orchestra.schemas.fields import MAX_CHOICES
from orchestra.sheets.questions import MAX_CONTENT_MB, MAX_ROWS, SPREADSHEET_ERRORS, question_problem
from orchestra.sheets.xlsx.reading import Workbook
from orchestra.sheets.xlsx.validations import Validation
from orchestra.sheets.xlsx.writing import Value, edits_for
from orchestra.text.lines import one_line

MAX_CONTEXT_LENGTH = 2_000
MAX_PROBLEMS = 20
VALIDATED: dict[str, CellType] = {"whole": "integer", "decimal": "number", "date": "date"}
NUMBER_FORMAT = re.compile(r"[0#]")
NO_TEXT = SPREADSHEET_ERRORS | {"N/A", "n/a", "NA", "None"}


class LayoutBuilder:
    """Takes one sheet at a time, so that only one is in memory."""

    def __init__(self, name: str) -> None:
        self.layout = FormLayout()
        self._name = name
        self._problems: list[str] = []
        self._size = 0
        self._shared: dict[Any, Any] = {}  # equal cells are kept once, however many rows have them

    def add(self, grid: Grid, tables: Sequence[Table]) -> None:
        numbers = list(grid.rows)
        written: set[tuple[int, int]] = set()
        questions: list[FormQuestion] = []
        unknown: defaultdict[str, list[int]] = defaultdict(list)
        for table in tables:
            for span in spans_of(table.rows):
                for row in numbers[bisect_left(numbers, span.start) : bisect_left(numbers, span.stop)]:
                    try:
                        questions += filter(None, [self._question(grid, table, row, written, unknown)])
                    except InputError as problem:
                        self._refuse(str(problem))
        for question in questions:
            if (question.row, question.column) in written:
                self._refuse(f"{grid.place(question.row, question.column)} cannot take an answer: it is a question")
        questions.sort(key=lambda question: (question.row, question.column))
        self.layout.tables += tables
        self.layout.questions += _with_leads(questions)
        self._size += sum(len(question.text) + sum(map(len, question.context.values())) for question in questions)
        if len(self.layout.questions) > MAX_ROWS or self._size > MAX_CONTENT_MB * 2**20:
            raise InputError(
                f"{self._name} has more than {MAX_ROWS:,} questions or {MAX_CONTENT_MB} MB of text; split it"
            )
        for column, rows in unknown.items():
            cells = f"column {column} of rows {spans_text(sorted(rows))}"
            self.layout.skipped.append(
                Skip(grid.name, cells, "the drop-down's options cannot be read, or are too many")
            )
            advice = "to have them filled, give the column `choices` in a --layout"
            self.layout.doubts.append(
                Doubt(f"In {grid.name!r}, drop-downs in column {column} have no usable options; {advice}.")
            )

    def finish(self, book: Workbook) -> FormLayout:
        if self._problems:
            raise self._error()
        questions = self.layout.questions
        edits_for(book, _samples(questions))  # so that a workbook which cannot be written costs nothing
        counts = Counter(question.id for question in questions)
        seen: set[str] = set()
        for index, question in enumerate(questions):
            id = question.id
            if counts[id] > 1 or id in seen:
                id = f"{id} ({question.sheet}, row {question.row})"
                while id in seen or id in counts:
                    id += "'"
                questions[index] = question._replace(id=id)
            seen.add(id)
        return self.layout

    def _refuse(self, problem: str) -> None:
        self._problems.append(problem)
        if len(self._problems) == MAX_PROBLEMS:
            self._problems.append("later rows were not checked")
            raise self._error()

    def _error(self) -> InputError:
        return InputError("\n  ".join([f"{self._name} cannot be used:", *self._problems]))

    def _question(
        self, grid: Grid, table: Table, row: int, written: set[tuple[int, int]], unknown: dict[str, list[int]]
    ) -> FormQuestion | None:
        column = number_of(table.question)
        cell = grid.cell(row, column)
        if cell and cell.is_formula and not cell.has_stored_value:
            raise InputError(
                f"{grid.place(row, column)}: the question is a formula with no stored value; "
                "open the workbook in a spreadsheet program and save it"
            )
        if not cell or not cell.text or column < table.answers[0].number <= grid.area(row, column).right:
            return None  # a gap or a title, within a range of rows
        text = cell.text.replace("\xa0", " ")
        if problem := question_problem(text):
            raise InputError(f"{grid.place(row, column)}: {problem}")
        answers = [answer for answer in table.answers if not is_joined(grid, row, answer, table.answers)]
        marks = [answer for answer in answers if answer.type == "mark"]
        if len(marks) == 1 < sum(answer.type == "mark" for answer in table.answers):
            # The marks are merged into one cell, to make room for an open question's answer.
            answers[answers.index(marks[0])] = AnswerColumn(column=marks[0].column, heading=marks[0].group or "Answer")
        for answer in answers:
            obstacle = grid.obstacle(row, answer.number)
            if obstacle or (row, answer.number) in written:
                raise InputError(
                    f"{grid.place(row, answer.number)} cannot take an answer: it is {obstacle or 'given twice'}"
                )
            written.add((row, answer.number))
        usable = []
        for answer, name in zip(answers, _names(answers), strict=True):
            target = _answer_cell(grid, row, answer, name)
            if target.type == "choice" and not target.choices:
                unknown[answer.column].append(row)
            else:
                usable.append((answer, target))
        if not usable:
            return None
        cells = _with_prose(usable)
        taken = frozenset(cell.column for cell in cells if grid.text(row, cell.column))
        cells, taken = self._shared.setdefault(cells, cells), self._shared.setdefault(taken, taken)
        id = one_line(grid.text(row, number_of(table.id)))[:100] if table.id else ""
        return FormQuestion(
            grid.name, row, column, id or grid.place(row, column), text, _context(grid, table, row), cells, taken
        )


def _samples(questions: list[FormQuestion]) -> dict[str, dict[tuple[int, int], Value]]:
    samples: defaultdict[str, dict[tuple[int, int], Value]] = defaultdict(dict)
    for question in questions:
        for cell in question.cells:
            samples[question.sheet][question.row, cell.column] = date.max if cell.type == "date" else None
    return samples


def is_joined(grid: Grid, row: int, answer: AnswerColumn, answers: Sequence[AnswerColumn]) -> bool:
    """Whether the cell is merged into another answer cell of its row, as an answer and its comment often are."""
    area = grid.area(row, answer.number)
    return area.top == row and area.left != answer.number and any(other.number == area.left for other in answers)


def _names(answers: Sequence[AnswerColumn]) -> Iterator[str]:
    """A name for each column's field. Marks side by side share one, until a heading comes again."""
    used: set[str] = set()
    labels: set[str] = set()
    name, group = "", None
    for answer in answers:
        is_mark = answer.type == "mark"
        if not (is_mark and answer.group == group and answer.heading not in labels):
            labels.clear()
            name = (answer.group or "Answer") if is_mark else answer.heading or f"Column {answer.column}"
            name = f"{name} ({answer.column})" if name.casefold() in used else name
            used.add(name.casefold())
        group = answer.group if is_mark else None
        labels.add(answer.heading)
        yield name


def _answer_cell(grid: Grid, row: int, answer: AnswerColumn, name: str) -> AnswerCell:
    column = answer.number
    if answer.type == "mark":
        return AnswerCell(column, "mark", name, (answer.heading or answer.column,))
    rule = grid.rule(row, column)
    if grid.has_list(row, column) or answer.choices or answer.type == "choice":
        options = grid.options(row, column)
        if strangers := [choice for choice in answer.choices if options and choice not in options]:
            raise InputError(f"{grid.place(row, column)}: {strangers[0]!r} is not an option of its drop-down")
        if not (options or answer.choices or rule):
            raise InputError(f"{grid.place(row, column)} has no drop-down, so the layout must give its `choices`")
        choices = tuple(dict.fromkeys(answer.choices or filterfalse(wording.PROMPT.fullmatch, options)))
        fits = len(choices) <= MAX_CHOICES and all(len(choice) <= MAX_CHOICE_LENGTH for choice in choices)
        return AnswerCell(column, "choice", name, choices if fits else ())
    style = grid.style(row, column)
    kind = answer.type or VALIDATED.get(rule.type if rule else "")
    if not kind and wording.role_of(answer.heading) is not wording.Role.COMMENT:
        kind = "date" if style.is_date else "number" if NUMBER_FORMAT.search(style.number_format) else None
    if kind in ("number", "integer"):
        hint = "A fraction: 0.5 stands for 50%." if "%" in style.number_format else ""
        return AnswerCell(column, kind, name, (), *_bounds(rule), hint)
    return AnswerCell(column, kind or "text", name)


def _bounds(rule: Validation | None) -> tuple[float | None, float | None]:
    if not rule or rule.type not in ("whole", "decimal"):
        return None, None
    low, high = (None if isinstance(bound, date) else bound for bound in (rule.minimum, rule.maximum))
    step = rule.type == "whole" and rule.operator in ("greaterThan", "lessThan")
    if low is not None and high is not None and low > high:
        return None, None
    return None if low is None else low + step, None if high is None else high - step


def _with_prose(usable: list[tuple[AnswerColumn, AnswerCell]]) -> tuple[AnswerCell, ...]:
    """One cell takes the prose: the one that the layout names, or else the first that takes any text."""
    named = (cell for _, cell in usable if cell.type == "prose")
    free = (cell for answer, cell in usable if cell.type == "text" and not answer.type and answer.prose)
    prose = next(named, None) or next(free, None)
    return tuple(
        cell._replace(type="prose" if cell is prose else "text") if cell.type in ("prose", "text") else cell
        for _, cell in usable
    )


def _context(grid: Grid, table: Table, row: int) -> dict[str, str]:
    context = {"Section": table.section} if table.section else {}
    for heading, column in table.context.items():
        text = grid.shown(row, number_of(column))
        if wording.has_words(text) and text not in NO_TEXT:
            context[heading] = wording.shortened(text, MAX_CONTEXT_LENGTH)
    return context


def _with_leads(questions: list[FormQuestion]) -> list[FormQuestion]:
    """`If yes, how often?` means nothing without the question that it follows."""
    lead = ""
    for question in questions:
        if not wording.starts_with(wording.FOLLOW_UP, question.text):
            lead = question.text
        elif lead:
            question.context["Follows the question"] = wording.shortened(lead, MAX_CONTEXT_LENGTH)
    return questions
