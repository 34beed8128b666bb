"""A layout's questions as the pipeline takes them. Each carries its own place, so its row alone can be written back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from orchestra.errors import InputError
from orchestra.forms.layout import AnswerCell, CellType, FormLayout
from orchestra.schemas.fields import FieldSpec
from orchestra.schemas.questions import Question
from orchestra.sheets.questions import Questions
from orchestra.sheets.xlsx.ranges import reference

INSTRUCTION = (
    "The answer goes into a questionnaire that the organisation sends back. "
    "Write it in full sentences, as the organisation, and do not mention the records."
)
PLACEMENT_KEY = "_form"
BESIDE_THE_ANSWER = "A further cell of the form. Fill it only with what its heading asks for; do not repeat the answer."


class Placement(BaseModel):
    """Stored with the row, in its `input`."""

    format_version: Literal[1] = 1
    sheet: str
    row: int
    column: int  # of the question
    cells: list[tuple[int, CellType, str, str]] = Field(min_length=1)  # column, type, field, and a mark's heading
    overwrite: bool = False

    @property
    def answer_cells(self) -> tuple[AnswerCell, ...]:
        return tuple(AnswerCell(column, kind, name, (label,)) for column, kind, name, label in self.cells)


def open_questions(layout: FormLayout, workbook: Path, overwrite: bool) -> Questions:
    """What a batch asks in order to fill the workbook."""
    if not any(question.open_cells(overwrite) for question in layout.questions):
        raise InputError(f"every question of {workbook} is answered already; --overwrite replaces the answers")
    questions = Questions(str(workbook), form_questions(layout, overwrite))
    shown = tuple(column for column in questions.layout.columns if column != PLACEMENT_KEY)
    questions.layout = replace(questions.layout, columns=shown)
    return questions


def form_questions(layout: FormLayout, overwrite: bool) -> Iterator[Question]:
    """The questions that have a cell left to write."""
    for question in layout.questions:
        if not (cells := question.open_cells(overwrite)):
            continue
        placement = Placement(
            sheet=question.sheet,
            row=question.row,
            column=question.column,
            cells=[
                (cell.column, cell.type, cell.name, cell.choices[0] if cell.type == "mark" else "") for cell in cells
            ],
            overwrite=overwrite,
        )
        yield Question(
            id=question.id,
            question=question.text,
            context=question.context,
            fields=list(_fields(cells)),
            input={
                "sheet": question.sheet,
                "cells": ", ".join(reference(question.row, cell.column) for cell in cells),
                PLACEMENT_KEY: placement.model_dump(mode="json"),
            },
        )


@lru_cache(maxsize=256)
def _fields(cells: tuple[AnswerCell, ...]) -> tuple[FieldSpec, ...]:
    fields: dict[str, FieldSpec] = {}
    for cell in cells:
        if cell.type in ("choice", "mark"):
            choices = tuple(choice for sibling in cells if sibling.name == cell.name for choice in sibling.choices)
            fields[cell.name] = FieldSpec(name=cell.name, choices=choices)
        elif cell.type == "text":
            description = BESIDE_THE_ANSWER if len(cells) > 1 else ""
            fields[cell.name] = FieldSpec(name=cell.name, description=description)
        elif cell.type in ("number", "integer", "date"):
            fields[cell.name] = FieldSpec(
                name=cell.name, type=cell.type, minimum=cell.minimum, maximum=cell.maximum, description=cell.hint
            )
    return tuple(fields.values())
