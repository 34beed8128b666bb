"""Reads the answers of a filled questionnaire, under the names that filling the same form would ask for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from orchestra.forms import wording
from orchestra.forms.grid import Grid
from orchestra.forms.layout import AnswerCell, FormLayout, FormQuestion
from orchestra.schemas.fields import FieldValue
from orchestra.schemas.questions import Question
from orchestra.sheets.answers import NO_ANSWER, Answered
from orchestra.sheets.questions import SPREADSHEET_ERRORS
from orchestra.sheets.xlsx.reading import open_workbook
from orchestra.text.terms import stems

_PLACEHOLDER = re.compile(
    r"\[[^\[\]]*\]|<[^<>]*>|[\W_]+|tb[dc]\.?|(?:[dmy]{2,4}[/.-]?){3}|\(?555\W+555\W5555|see (?:the )?instructions.*"
    r"|(?:please )?(?:enter|type|insert) .{0,60} here\W*|\S*(?:example\.(?:com|org)|\.domain)(?:/\S*)?",
    re.IGNORECASE,
)
_UNTICKED = wording.EMPTY_BOX | {"FALSE", "0"}
_ECHO_WORDS = 2  # that a placeholder adds to its label, as "Contact e-mail address" does to "Contact e-mail"


def form_answers(path: Path, layout: FormLayout) -> Iterator[Answered]:
    with open_workbook(path) as book:
        for name, questions in groupby(layout.questions, key=lambda question: question.sheet):
            grid = Grid(book, book.sheet(name))
            yield from (_answered(grid, question) for question in questions)


def _answered(grid: Grid, asked: FormQuestion) -> Answered:
    """A comment alone is no answer: `fill` would still ask its question."""
    question = Question(id=asked.id, question=asked.text, context=asked.context)
    values: dict[str, FieldValue] = {cell.name: None for cell in asked.cells}
    for cell in asked.cells:
        if (value := _value(grid, asked, cell)) is not None:
            if values[cell.name] is not None:
                return Answered(question, left_out="several marks")
            values[cell.name] = value
    if values[asked.cells[0].name] is None:
        return Answered(question, left_out=NO_ANSWER)
    prose = [values.pop(cell.name) for cell in asked.cells if cell.type == "prose"]
    return Answered(question, str(prose[0] or "") if prose else "", values)


def _value(grid: Grid, asked: FormQuestion, target: AnswerCell) -> FieldValue:
    cell = grid.cell(asked.row, target.column)
    if not cell or not cell.text or cell.text in SPREADSHEET_ERRORS:
        return None
    if target.type == "mark":
        return None if cell.text in _UNTICKED else target.choices[0]
    if cell.text in target.choices:
        return cell.text
    if target.type in ("number", "integer") and cell.is_number:
        return cell.number
    return None if _is_placeholder(cell.text, asked.text) else cell.text


def _is_placeholder(text: str, question: str) -> bool:
    """What the form's author left in the cell, such as "mm/dd/yyyy", or "Vendor name" beside "Vendor name"."""
    if _PLACEHOLDER.fullmatch(text[: wording.READ_LENGTH]) or wording.PROMPT.fullmatch(text[: wording.READ_LENGTH]):
        return True
    if wording.asks(question) or text.endswith(".") or any(map(str.isdigit, text)):
        return False
    label, written = (set(stems(each.replace("-", ""))) for each in (question, text))
    return len(label) > 1 and label <= written and len(written - label) <= _ECHO_WORDS
