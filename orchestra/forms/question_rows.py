"""Tells the rows that ask something from the section titles, instructions and footers between them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from orchestra.forms import wording
from orchestra.forms.grid import Grid
from orchestra.forms.headers import Header
from orchestra.forms.wording import Role
from orchestra.sheets.questions import SPREADSHEET_ERRORS
from orchestra.text.lines import one_line

Kind = Literal["question", "section", "note", "unclear", "error"]
MAX_TITLE_LENGTH = 120
USUAL = 0.6


class Line(NamedTuple):
    row: int
    kind: Kind
    section: str
    column: int = 0  # of a question that stands beside the others, as an indented one does


class RowRules:
    """A row is judged against the habits of its own table: whether questions have ids, drop-downs, or bold type."""

    def __init__(self, grid: Grid, header: Header, id: int | None, answer: int) -> None:
        self._grid, self._header, self._id, self._answer = grid, header, id, answer
        self._question = question = header.question
        rows = [row for row in header.rows if grid.cell(row, question) and not self._spans(row)]
        asking = [row for row in rows if wording.asks(grid.text(row, question))]
        plain = [row for row in rows if not grid.style(row, question).bold]
        typical = (asking if len(asking) > len(rows) / 4 else plain) or rows

        def usually(flags: Iterator[object]) -> bool:
            return sum(map(bool, flags)) > USUAL * len(typical)

        self._mostly_asks = len(asking) > len(rows) / 2
        self._has_ids = usually(map(self._id_of, typical))
        self._has_lists = usually(grid.has_list(row, answer) for row in typical)
        self._is_bold = usually(grid.style(row, question).bold for row in typical)
        # Not `usually`: rows in alternating colours are no titles.
        self._is_filled = sum(grid.style(row, question).filled for row in typical) > 0.35 * len(typical)
        self._id_shapes = {_shape(self._id_of(row)) for row in typical} - {""}
        self._next = dict(pairwise(rows))

    def lines(self, above: list[int]) -> Iterator[Line]:
        """`above` has the rows over the first header, where only a row that is just like the rest is a question."""
        section = ""
        for row in above:
            kind = self._kind(row)
            text = self._grid.text(row, self._question)
            is_alike = _shape(self._id_of(row)) in self._id_shapes or text.endswith(("?", "？"))
            is_alike = is_alike and (kind in ("question", "unclear") or not self._id_of(row).rstrip(".").isdigit())
            could_ask = kind == "question" or (kind != "error" and wording.has_words(text))
            if is_alike and could_ask and not self._spans(row):
                yield Line(row, "question", section)
            elif kind == "section":
                section = self._title(row)
        titles = {block.top: self._title(block.top) for block in self._header.blocks if block.top}
        is_titled = len(set(titles.values())) > 1
        section = ""
        for block in self._header.blocks:
            section = titles[block.top] if is_titled else section
            is_signed, lead = False, 0
            for row in block.rows:
                if column := self._beside(row):
                    yield Line(row, "question", section, column)
                    continue
                kind = self._kind(row)
                if is_signed and not self._id_of(row) and not wording.asks(self._grid.text(row, self._question)):
                    kind = "note"  # the name and date that go with a signature
                is_signed = kind == "note" and (is_signed or wording.starts_with(wording.SIGNING, self._title(row)))
                section = self._title(row) if kind == "section" else section
                lead = lead if lead and _is_parent(self._id_of(lead), self._id_of(row)) else 0
                yield Line(row, kind, " / ".join(filter(None, (section, self._title(lead) if lead else ""))))
                lead = row if kind != "section" and self._leads_in(row) else lead

    def _beside(self, row: int) -> int:
        if self._grid.cell(row, self._question):
            return 0
        for column in (self._question + 1, self._question - 1):
            cell = self._grid.cell(row, column)
            may_ask = self._header.heading(column).role in (Role.QUESTION, Role.SUBJECT, Role.UNKNOWN)
            if cell and may_ask and cell.text.endswith(("?", "？")) and not cell.style.bold:
                is_note = wording.starts_with(wording.NOTE, cell.text)
                return column if self._grid.area(row, column).right < self._answer and not is_note else 0
        return 0

    def _leads_in(self, row: int) -> bool:
        """Such as `B.1 Does the policy cover:`, without which `B.1.1 Laptops?` means nothing."""
        id, text = self._id_of(row), self._grid.text(row, self._question)
        return bool(id) and text.endswith(":") and _is_parent(id, self._id_of(self._next.get(row, 0)))

    def _id_of(self, row: int) -> str:
        text = self._grid.text(row, self._id) if self._id else ""
        return text if wording.looks_like_id(text) else ""

    def _spans(self, row: int) -> bool:
        return self._grid.area(row, self._question).right >= self._answer > self._question

    def _title(self, row: int) -> str:
        cells = self._grid.rows[row].values()
        texts = (cell.text for cell in cells if cell.column <= self._question and wording.has_words(cell.text))
        return one_line(self._grid.text(row, self._question) or max(texts, key=len, default=""))

    def _kind(self, row: int) -> Kind:
        grid, id = self._grid, self._id_of(row)
        cell = grid.cell(row, self._question)
        if cell and cell.is_formula and not cell.has_stored_value and not self._spans(row):
            return "question"  # which is then refused, with the cause
        if cell and cell.text in SPREADSHEET_ERRORS:
            return "error"
        if not cell or not wording.has_words(cell.text) or self._spans(row):
            title = self._title(row)
            is_title = title and len(title) <= MAX_TITLE_LENGTH and not title.endswith((".", "?"))
            is_title = is_title and title != id and not grid.area(row, self._question).top < row
            return "section" if is_title and not wording.starts_with(wording.NOTE, title) else "note"
        text = cell.text
        stands_out = (cell.style.bold and not self._is_bold) or (cell.style.filled and not self._is_filled)
        if not id and not text.endswith(("?", "？")) and wording.starts_with(wording.NOTE, text):
            return "note"
        if self._has_lists and not grid.has_list(row, self._answer) and self._leads_in(row):
            return "note"
        if wording.has_question_mark(text) or (wording.asks(text) and (id or not stands_out)):
            return "question"
        is_short = len(text) <= MAX_TITLE_LENGTH and not wording.is_sentence(text)
        following = self._id_of(self._next.get(row, 0))
        if is_short and id and _is_parent(id, following):
            return "section"  # 2 before 2.1
        if stands_out:
            is_unlike = self._has_lists and cell.style.bold and not grid.has_list(row, self._answer)
            if id and (not is_short or not (is_unlike or id.rstrip(".").isdigit())):
                return "question" if _shape(id) in self._id_shapes else "section"
            return "section" if len(text) <= MAX_TITLE_LENGTH and not text.endswith(".") else "note"
        if id:
            return "question"
        if self._has_ids or (self._has_lists and not grid.has_list(row, self._answer)):
            if not self._has_ids and wording.FACT.search(text) and is_short:
                return "question"
            return "section" if is_short else "unclear"
        if is_short and (wording.NUMBERED_TITLE.match(text) or (text.isupper() and len(text) > 6)):
            return "section"
        if self._mostly_asks and is_short and not text.endswith(":") and not wording.FACT.search(text):
            return "section" if row in self._next else "unclear"
        is_apart = row not in self._next and row - 1 not in grid.rows
        return "unclear" if is_apart and self._mostly_asks else "question"


def _is_parent(id: str, following: str) -> bool:
    stem = id.removesuffix(".0").removesuffix(".")
    return following.startswith((f"{stem}.", f"{stem}-")) and len(following) > len(stem) + 1


def _shape(id: str) -> str:
    """`AB-12` and `XYZ-3` have one shape."""
    return re.sub(r"[^\W\d]+", "A", re.sub(r"\d+", "9", id))
