"""A question, as it travels from its file to its row."""

from __future__ import annotations

from operator import not_
from typing import Any

from pydantic import BaseModel, Field

from orchestra.schemas.calls import Quote
from orchestra.schemas.declarations import Declared

PRECEDENT_PREFIX = "approved:"  # of a precedent's id


class Precedent(BaseModel):
    """An approved answer as evidence. It is kept as the prompt shows it, so a row's prompts outlive the library."""

    id: str
    text: str
    date: str = ""
    quotes: list[Quote] = Field(default_factory=list)  # under the ids of the batch's records


class LibraryMatch(BaseModel):
    """What a library had for a question when it was submitted."""

    similar: list[Precedent] = Field(default_factory=list, exclude_if=not_)
    stale: str = Field(default="", exclude_if=not_)  # the reason for review, if its approved answer is out of date


class Question(BaseModel):
    """One row of a question file, with all that a model is told of it."""

    id: str
    question: str
    expected: str | None = None
    input: dict[str, Any] = Field(default_factory=dict)  # the other columns, `expected` among them
    fields: Declared = Field(default_factory=list, exclude_if=not_)
    context: dict[str, str] = Field(default_factory=dict, exclude_if=not_)  # by heading; searched for too
    instruction: str = Field(default="", exclude_if=not_)
    scope: list[str] = Field(default_factory=list, exclude_if=not_)  # the only files and folders that it sees
    library: LibraryMatch | None = Field(default=None, exclude_if=not_)  # None if no library was used


def lone_question(question: str | Question) -> Question:
    """A question that is part of no file."""
    return Question(id="1", question=question) if isinstance(question, str) else question


def is_plain(question: Question) -> bool:
    """Its text is all that a model is told."""
    return not (question.fields or question.context or question.instruction)


def as_asked(question: Question) -> Question | None:
    """What a run keeps of its question, beyond the text, to build its prompts again."""
    if is_plain(question) and not (question.scope or question.library):
        return None
    return question.model_copy(update={"input": {}, "expected": None})
