"""The shape of a question file, kept with a batch so that its results can have the same columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from orchestra.errors import InputError
from orchestra.sheets.headers import plain_name

DOCUMENT_COLUMN = "document"  # of a grid's rows
VALUE_FIELD = "value"  # what a grid's `type` column declares


@dataclass(frozen=True)
class Layout:
    """The user's columns in order. A row's `input` holds all of them but the two named here."""

    columns: tuple[str, ...] = ("question",)
    id_column: str | None = None
    question_column: str = "question"
    scopes: Literal["", "rows", "grid"] = ""  # in a grid, each question is asked of each document

    def column(self, heading: str, option: str) -> str:
        """The column that an option names, spelled as the question file spells it."""
        alike = [column for column in self.columns if plain_name(column) == plain_name(heading)]
        if not alike:
            columns = ", ".join(map(repr, self.columns[:20]))
            raise InputError(f"{option}: the questions have no column {heading!r}, only {columns}")
        return heading if heading in alike else alike[0]
