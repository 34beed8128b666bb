"""What a reviewer made of a row."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

from orchestra.schemas.fields import FieldValue

Verdict = Literal["approved", "rejected"]


class Decision(BaseModel):
    """A verdict, an edit or a note, or several of them. The ledger sets `at` and `revision`."""

    format_version: Literal[1] = 1
    verdict: Verdict | None = None
    answer: str | None = None  # None unless it was edited
    fields: dict[str, FieldValue] | None = None  # only those that were edited
    note: str = ""
    by: str = ""
    at: str = ""  # as 2026-03-01T09:30:00+00:00
    revision: int = 0  # of the row: each decision, undo and new answer adds one

    @property
    def is_edit(self) -> bool:
        return self.answer is not None or self.fields is not None

    @property
    def label(self) -> str:
        return " and ".join(filter(None, ("edited" * self.is_edit, self.verdict))) or "noted"

    def in_words(self) -> str:
        """Such as `edited and approved by ana on 2026-03-01: checked with Legal`."""
        parts = (
            self.label,
            self.by and f" by {self.by}",
            self.at and f" on {self.at[:10]}",
            self.note and f": {self.note}",
        )
        return "".join(parts)
