"""An approved answer, as one line of a library holds it."""

from __future__ import annotations

from datetime import UTC, datetime
from operator import not_
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from orchestra.schemas.calls import Quote
from orchestra.schemas.fields import FieldValue
from orchestra.sheets.result_table import field_text

DEFAULT_MAX_AGE_DAYS = 540  # a yearly questionnaire may come some months late


class Entry(BaseModel):
    """Keys that this release does not know are kept."""

    model_config = ConfigDict(extra="allow")

    format_version: Literal[1] = 1
    question: str = Field(pattern=r"\S")
    answer: str  # empty where a form took only a choice
    fields: dict[str, FieldValue] = Field(default_factory=dict, exclude_if=not_)
    context: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
    scope: list[str] = Field(default_factory=list, exclude_if=not_)
    quotes: list[Quote] = Field(default_factory=list)  # with none, it goes stale by age
    by: str = Field(default="", exclude_if=not_)
    at: datetime  # when it was approved
    added_from: str = Field(default="", exclude_if=not_)  # a batch's id or a file's name

    @field_validator("at")
    @classmethod
    def _with_zone(cls, at: datetime) -> datetime:
        return at if at.tzinfo else at.replace(tzinfo=UTC)

    @property
    def text(self) -> str:
        """The fields and the answer, for a person or a model to read."""
        values = (f"{name}: {field_text(value)}" for name, value in self.fields.items() if value is not None)
        return "; ".join(filter(None, [*values, self.answer]))
