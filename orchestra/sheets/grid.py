"""The rows of an `--each-document` batch as a grid: a line for each document, a column for each question."""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import BinaryIO, NamedTuple

from orchestra.schemas.results import Row
from orchestra.sheets.layout import DOCUMENT_COLUMN, VALUE_FIELD
from orchestra.sheets.result_table import Cell, as_cell, field_cells, needs_review

Column = tuple[str, str | None]  # a question's id, and one of its fields or else its answer


class Square(NamedTuple):
    cell: Cell = None
    marked: bool = False


def place_of(row: Row) -> tuple[str, str]:
    """A row's document, and the id of its question."""
    document = row.input[DOCUMENT_COLUMN]
    return document, row.id.removesuffix(f":{document}")


def squares_of(row: Row) -> dict[str | None, Cell]:
    """By field; or the answer alone, under None. Where a document does not say, a square is empty."""
    cells: dict[str | None, Cell] = {field.name: None for field in row.run.asked.fields} if row.run.asked else {}
    if cells:
        cells.update(field_cells(row))
    else:
        cells[None] = None if row.status == "not_found" else as_cell(row.answer) or None
    if row.status in ("answered", "not_found"):
        return cells
    return {name: f"({row.status.replace('_', ' ')})" if cell is None else cell for name, cell in cells.items()}


class Grid:
    """Its columns are known only when every row has passed, so the squares wait in `spool`."""

    def __init__(self, spool: BinaryIO) -> None:
        self._spool, self._count = spool, 0
        self._questions: dict[Column, str] = {}

    def noting(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            document, question = place_of(row)
            squares = {(question, name): Square(cell, needs_review(row)) for name, cell in squares_of(row).items()}
            self._questions.update(dict.fromkeys(squares, row.question))
            pickle.dump((document, squares), self._spool)
            self._count += 1
            yield row

    def header(self) -> list[Cell]:
        names = {
            (id, field): text if field in (None, VALUE_FIELD) else f"{text}\n{field}"
            for (id, field), text in self._questions.items()
        }
        uses = Counter(names.values())
        return [DOCUMENT_COLUMN, *(as_cell(name + f" ({id})" * (uses[name] > 1)) for (id, _), name in names.items())]

    def lines(self) -> Iterator[list[Square]]:
        """A document's rows are neighbours in a batch."""
        self._spool.seek(0)
        for document, rows in groupby((pickle.load(self._spool) for _ in range(self._count)), key=lambda row: row[0]):
            squares = {column: square for _, own in rows for column, square in own.items()}
            yield [Square(as_cell(document)), *(squares.get(column, Square()) for column in self._questions)]
