"""What a library has for each question: its whole row, evidence for a model, or word that its answer is stale."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

from orchestra.answering.rows import Found, make_row
from orchestra.answering.synthesis.field_values import typed_values
from orchestra.context.prompt import precedent_text
from orchestra.forms.questions import PLACEMENT_KEY
from orchestra.library.entries import Entry
from orchestra.library.lookup import Library
from orchestra.library.staleness import Standing
from orchestra.schemas.calls import Claim
from orchestra.schemas.fields import FieldValue
from orchestra.schemas.plans import Plan
from orchestra.schemas.questions import PRECEDENT_PREFIX, LibraryMatch, Precedent, Question, as_asked
from orchestra.schemas.results import Row, RunResult, SynthesisResult
from orchestra.schemas.scenario import Scenario

MOST_PRECEDENTS = 2
MOST_PRECEDENT_CHARS = 4_000  # a longer answer would crowd the records out, and a part of it might mislead


class Reuse:
    def __init__(self, library: Library, scenario: Scenario, max_age_days: int | None = None) -> None:
        self._library, self._standing = library, Standing(scenario, max_age_days)
        self._takes_evidence = scenario.policy.evidence == "records"

    def look_up(self, question: Question) -> Found:
        """A question that gets its row still carries its approved answer, in case a reviewer has it asked again."""
        match, row = LibraryMatch(), None
        question = question.model_copy(update={"library": match})
        same = self._library.same(question)
        if same and (stale := self._standing.check(same)):
            match.stale = stale.reason
        elif same:
            match.similar = self._as_evidence(same)
            row = self._row(question, same)
        for entry in () if row else self._library.similar(question):
            if entry is not same and len(match.similar) < MOST_PRECEDENTS and not self._standing.check(entry):
                match.similar += self._as_evidence(entry)
        return Found(question, row)

    def _as_evidence(self, entry: Entry) -> list[Precedent]:
        text = precedent_text(entry.question, entry.text)
        if not self._takes_evidence or len(text) > MOST_PRECEDENT_CHARS:
            return []
        id_ = PRECEDENT_PREFIX + hashlib.sha256(text.encode()).hexdigest()[:6]
        return [Precedent(id=id_, text=text, date=str(entry.at.date()), quotes=self._standing.quotes_today(entry))]

    def _row(self, question: Question, entry: Entry) -> Row | None:
        """None unless the entry has all that the question asks for."""
        written, review = _by_todays_names(question, entry.fields)
        values, misfits = typed_values(question.fields, written)
        if misfits or not (entry.answer.strip() or any(value is not None for value in values.values())):
            return None
        result = SynthesisResult(answer=entry.answer, fields=values, review=review)
        if quotes := self._standing.quotes_today(entry):
            sources = list(dict.fromkeys(quote.source for quote in quotes))
            result.claims = [Claim(text=entry.text, confidence=1, sources=sources, quotes=quotes)]
        text, by = question.question, entry.by and f" by {entry.by}"
        asked = as_asked(question.model_copy(update={"library": LibraryMatch()}))
        trace = [f"library: approved{by} on {entry.at.date()}" + ", with no quotes" * (not quotes)]
        run = RunResult(question=text, asked=asked, plan=Plan(query=text), synthesis=result, trace=trace)
        return make_row(question, run, "library")


def _by_todays_names(question: Question, approved: Mapping[str, FieldValue]) -> tuple[dict[str, FieldValue], list[str]]:
    """The approved values under the names of the question's fields, and any reason for review.

    Each customer has a heading of its own for a form's one drop-down, which may or may not ask the same.
    """
    by_name = {_plain(name): value for name, value in approved.items()} | dict(approved)
    written = {
        field.name: by_name[name]
        for field in question.fields
        if (name := field.name if field.name in by_name else _plain(field.name)) in by_name
    }
    if not written and PLACEMENT_KEY in question.input and len(question.fields) == len(approved) == 1:
        [field], [(name, value)] = question.fields, approved.items()
        if field.choices and value is not None:
            return {field.name: value}, [f'field: the value of "{field.name}" was approved under the heading "{name}"']
    return written, []


def _plain(name: str) -> str:
    return " ".join(name.casefold().split())
