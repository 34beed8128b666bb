"""Ties each question to its documents: those that a column names, or each document in turn."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

from orchestra.errors import InputError
from orchestra.schemas.declarations import declared_fields
from orchestra.schemas.documents import AmbiguousName, Documents
from orchestra.schemas.questions import Question
from orchestra.schemas.scenario import Scenario
from orchestra.sheets.headers import plain_name
from orchestra.sheets.layout import DOCUMENT_COLUMN, VALUE_FIELD
from orchestra.sheets.questions import MAX_ROWS, Questions
from orchestra.sheets.result_table import as_text

MAX_SCOPE_LENGTH = 20_000
_SEPARATORS = (re.compile(r"[\r\n;|]"), re.compile(","))  # a comma may be part of a name, so it is tried last
_NAMED_ROWS = 5
_SAMPLED_ROWS = 200
_KEPT_CELLS = 4096
_VALUE = "The answer to the question."


@dataclass(frozen=True)
class Scoping:
    """How questions get their scopes."""

    column: str | None = None
    each_document: bool = False


class ScopedQuestions(Questions):
    """Construction refuses a scope that names no document. The rows are made as they are read."""

    def __init__(self, questions: Questions, scenario: Scenario, scoping: Scoping) -> None:
        self._questions, self._each_document = questions, scoping.each_document
        self._documents = Documents((item.id, item.parent, item.location) for item in scenario.knowledge)
        self._paths = lru_cache(_KEPT_CELLS)(self._read_cell)
        self._prefixes: dict[str, str] = {}  # the folders that names give above the documents', each with an example
        self.layout, self.notes = questions.layout, []
        self._column = None if scoping.column is None else self.layout.column(scoping.column, "--scope-column")
        self._type_column = next((name for name in self.layout.columns if plain_name(name) == "type"), None)
        if (self._column or self._each_document) and not self._documents.records:
            raise InputError("a scope needs documents: give a folder, or a scenario that `orchestra ingest` made")
        if self._each_document:
            self._add_document_column()
        self._length = self._check()
        if not (self._column or self.layout.scopes):
            self.notes += self._hints()

    def __iter__(self) -> Iterator[Question]:
        if not self._each_document:
            yield from map(self._scoped, self._questions)
            return
        asked = [(each, self._files(each) if each.scope else None) for each in map(self._scoped, self._questions)]
        for file in self._documents.records:  # a document's rows are neighbours, so they share its part of the index
            for question, files in asked:
                if files is None or file in files:
                    cells = question.input | {DOCUMENT_COLUMN: file}
                    yield question.model_copy(update={"id": f"{question.id}:{file}", "input": cells, "scope": [file]})

    def _add_document_column(self) -> None:
        if DOCUMENT_COLUMN in self.layout.columns and self._column != DOCUMENT_COLUMN:
            raise InputError(
                f"--each-document fills the column {DOCUMENT_COLUMN!r}, which the questions have already: "
                f"rename it, or use --scope-column {DOCUMENT_COLUMN}"
            )
        columns = tuple(dict.fromkeys([DOCUMENT_COLUMN, *self.layout.columns]))
        self.layout = replace(self.layout, columns=columns, scopes="grid")

    def _check(self) -> int:
        """Returns the number of rows."""
        rows, blank, problems = 0, [], list[str]()
        for question in self._questions:
            try:
                scoped = self._scoped(question)
            except InputError as problem:
                problems.append(f"row {question.id!r}: {problem}")
                if len(problems) == _NAMED_ROWS:
                    break
                continue
            if scoped.scope and not self.layout.scopes:
                self.layout = replace(self.layout, scopes="rows")
            if self._column and not scoped.scope:
                blank.append(question.id)
            rows += len(self._files(scoped) if scoped.scope else self._documents.records) if self._each_document else 1
        if problems:
            raise InputError("\n".join(problems))
        if rows > MAX_ROWS:
            raise InputError(f"--each-document makes {rows:,} rows, and a batch has at most {MAX_ROWS:,}")
        if len(self._prefixes) > 1:  # so one of them is another folder, whose file only has the same name
            self._documents.path(self._prefixes[next(filter(None, reversed(self._prefixes)))])
        self.notes += [f"The documents are taken to be those of the folder {top!r}." for top in self._prefixes if top]
        if blank:
            named = ", ".join(map(repr, blank[:_NAMED_ROWS])) + ", ..." * (len(blank) > _NAMED_ROWS)
            self.notes.append(f"{self._column!r} is blank in {len(blank):,} row(s), which see every document: {named}.")
        return rows

    def _scoped(self, question: Question) -> Question:
        scope = list(map(self._documents.path, question.scope))
        if self._column:
            cell = self._cell(question, self._column)
            scope += [
                path for each in (cell if isinstance(cell, list) else [cell]) for path in self._paths(as_text(each))
            ]
        question.scope = list(dict.fromkeys(scope))
        if (
            self._each_document
            and self._type_column
            and (kind := as_text(question.input.get(self._type_column)).strip())
        ):
            [value] = declared_fields([f"{VALUE_FIELD}: {kind}"])
            question.fields = declared_fields([*question.fields, value.model_copy(update={"description": _VALUE})])
        return question

    def _cell(self, question: Question, column: str) -> Any:
        return question.id if column == self.layout.id_column else question.input.get(column)

    def _files(self, question: Question) -> set[str]:
        return {file for path in question.scope for file in self._documents.files(path)}

    def _read_cell(self, text: str, level: int = 0) -> list[str]:
        if len(text) > MAX_SCOPE_LENGTH:
            raise InputError(f"the scope is longer than {MAX_SCOPE_LENGTH:,} characters")
        if not (text := text.strip()):
            return []
        if path := self._documents.find(text):
            self._prefixes[""] = text
            return [path]
        for at, separator in enumerate(_SEPARATORS[level:], start=level + 1):
            if len(names := separator.split(text)) > 1 and any(map(str.strip, names)):
                return [path for name in names for path in self._read_cell(name, at)]
        return [self._below_its_folder(text) or self._documents.path(text)]

    def _below_its_folder(self, name: str) -> str | None:
        """A file whose whole path is given after the folder that was ingested, as a listing of files gives it."""
        name = name.replace("\\", "/")
        for slash in re.finditer("/", name):
            top, rest = name[: slash.end()], name[slash.end() :]
            if rest in self._documents.records and not self._documents.files(top):
                self._prefixes[top] = name
                return rest
        return None

    def _hints(self) -> Iterator[str]:
        sample = list(islice(self._questions, _SAMPLED_ROWS)) if len(self._documents.records) > 1 else []
        for column in self.layout.columns:
            cells = [text for question in sample if (text := as_text(self._cell(question, column)).strip())]
            if 2 * sum(map(self._is_a_name, cells)) > len(cells):
                yield (
                    f"The column {column!r} names documents, but every row searches all of them. "
                    f"To keep each row to its own, add --scope-column {column!r}."
                )
                return

    def _is_a_name(self, text: str) -> bool:
        with suppress(AmbiguousName):
            return len(text) <= MAX_SCOPE_LENGTH and bool(self._documents.find(text) or self._below_its_folder(text))
        return True
