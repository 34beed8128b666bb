"""The shape of a question file, kept with a batch so that its results can have the same columns."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """The user's columns in order. A row's `input` holds all of them but the two named here."""

    columns: tuple[str, ...] = ("question",)
    id_column: str | None = None
    question_column: str = "question"
