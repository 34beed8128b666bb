"""Answers read back from results, which a person may have corrected: rows, or their sheet in XLSX or CSV."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import get_args

from orchestra.errors import InputError
from orchestra.schemas.calls import Quote
from orchestra.schemas.documents import Documents
from orchestra.schemas.fields import FieldValue
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row, RowStatus
from orchestra.sheets.formats import Choices, read_rows
from orchestra.sheets.headers import HeaderError, RawRow, plain_name
from orchestra.sheets.layout import DOCUMENT_COLUMN, Layout
from orchestra.sheets.result_table import as_text, quotes_of

NO_ANSWER, REJECTED, NOT_APPROVED = "no answer", "rejected", "not approved"

_EXPECTED = "expected results, with the columns answer, status and sources"
_LABEL = re.compile(r"\[(?P<source>[^\[\]\n]+)\] ?(?P<location>[^\n]*?) ?(?:\((?P<date>[^()\n]*\d[^()\n]*)\))?: “")
_NEXT_CITATION = re.compile(r"\n(?=\[[^\[\]\n]+\])")
_SOURCES = re.compile(r"sources( \(\d+\))?", re.IGNORECASE)
_DEFUSED = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")


@dataclass(frozen=True)
class Answered:
    question: Question  # its id says where it is in its file
    answer: str = ""
    fields: Mapping[str, FieldValue] = field(default_factory=dict)
    quotes: Sequence[Quote] = ()
    by: str = ""
    at: datetime | None = None  # of its approval
    left_out: str = ""  # why it cannot be taken
    is_doubtful: bool = False  # it has a reason for review, and no approval
    is_reused: bool = False  # it came from a library, and nobody has approved it since


def answers_of_rows(rows: Iterable[Row], *, approved_only: bool = False) -> Iterator[Answered]:
    for row in rows:
        question = row.run.asked or Question(id=row.id, question=row.question)
        question = question.model_copy(update={"id": row.id, "question": row.question})
        verdict = row.decision.verdict if row.decision else None
        approval = row.decision if verdict == "approved" else None
        is_corrected = row.answer != row.run.synthesis.answer
        if verdict == "rejected":
            yield Answered(question, left_out=REJECTED)
        elif approved_only and not approval:
            yield Answered(question, left_out=NOT_APPROVED)
        elif not (row.status == "answered" or is_corrected or (approval and row.status == "partial")):
            yield Answered(question, left_out=NO_ANSWER)
        else:
            yield Answered(
                question,
                row.answer,
                row.fields,
                quotes_of(row),
                by=approval.by if approval else "",
                at=_moment(approval.at, row) if approval and approval.at else None,
                is_doubtful=bool(row.review) and not (approval or is_corrected),
                is_reused=row.origin == "library" and not approval,
            )


def is_result_sheet(path: Path, choices: Choices) -> bool:
    """A customer's form may have the same headings, but not the same statuses."""
    try:
        return any(
            _ending(row) is not None and any(cell in get_args(RowStatus) for cell in row.cells.values())
            for row in _rows(path, choices)
        )
    except InputError:
        return False


def answers_of_sheet(
    path: Path, choices: Choices, context_columns: Sequence[str], scope_column: str | None, not_found: str
) -> Iterator[Answered]:
    """The sheet does not say which columns were context or scope. `not_found` is the text that is no answer."""
    for row in _rows(path, choices):
        if row.problem or (ending := _ending(row)) is None:
            problem = row.problem or _EXPECTED
            raise InputError(f"{path}: {row.place}: {problem}")
        layout = Layout(tuple(row.order))
        cells = {name: _DEFUSED.sub("", as_text(row.cells.get(name))).strip() for name in row.order}
        if not (text := cells[_question_column(layout, choices)]) or row.is_title:
            continue
        keys = [name.strip().casefold() for name in row.order]
        own = dict(zip(keys, cells.values(), strict=True))
        answer, status, review = (own.get(name + ending, "") for name in ("answer", "status", "review"))
        quotes = _quotes(own[f"sources{ending}"])
        context = [layout.column(name, "--context-column") for name in context_columns]
        if not scope_column and layout.columns[0] == DOCUMENT_COLUMN:  # as --each-document writes it
            scope_column = DOCUMENT_COLUMN
        question = Question(
            id=row.place,
            question=text,
            context={name: cells[name] for name in context if cells[name]},
            scope=_scope(cells[layout.column(scope_column, "--scope-column")], quotes) if scope_column else [],
        )
        if review.startswith(REJECTED):
            yield Answered(question, left_out=REJECTED)
        elif status.casefold() not in ("answered", "not_found", "") or answer == not_found:
            yield Answered(question, left_out=NO_ANSWER)
        else:
            between = row.order[keys.index(f"answer{ending}") + 1 : keys.index(f"status{ending}")]
            fields = {name.removesuffix(" (field)").removesuffix(ending): cells[name] or None for name in between}
            is_reused = own.get(f"origin{ending}") == "library"
            yield Answered(question, answer, fields, quotes, is_doubtful=bool(review), is_reused=is_reused)


def _moment(text: str, row: Row) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"row {row.id!r}: the time of its approval, {text[:40]!r}, is no date") from None


def _rows(path: Path, choices: Choices) -> Iterator[RawRow]:
    """The header is found by a column that all results have, whatever their questions' is called."""
    try:
        yield from read_rows(path, replace(choices, column="sources"))
    except InputError as error:
        if isinstance(error.__context__, HeaderError):  # its advice is for a file of questions
            raise InputError(f"{path}: {_EXPECTED}; a filled questionnaire must be a workbook") from None
        raise


def _ending(row: RawRow) -> str | None:
    """What the headings of the latest run's columns end in, such as " (2)"; None if there are none."""
    keys = [name.strip().casefold() for name in row.order]
    endings = (found[1] or "" for found in map(_SOURCES.fullmatch, reversed(keys)) if found)
    return next((end for end in endings if {f"answer{end}", f"status{end}"} <= set(keys)), None)


def _question_column(layout: Layout, choices: Choices) -> str:
    named = (name for name in layout.columns if plain_name(name) in choices.headings)
    return next(named, None) or layout.column(choices.headings[0], "--column")


def _quotes(cell: str) -> list[Quote]:
    """The reverse of how `result_table` writes them. A citation that was cut short, or has no quote, is left out."""
    return [
        Quote(text=citation[label.end() : -1], **label.groupdict(""))
        for citation in map(str.strip, _NEXT_CITATION.split(cell.replace("\r", "")))
        if citation.endswith("”") and (label := _LABEL.match(citation))
    ]


def _scope(cell: str, quotes: Sequence[Quote]) -> list[str]:
    """A cell may hold a file's short name. The quotes give its path."""
    quoted = Documents((quote.source, None, quote.location) for quote in quotes)
    return [quoted.find(name) or name for name in map(str.strip, re.split(r"[\r\n;|]", cell)) if name]
