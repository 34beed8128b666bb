"""Approved answers that a question brings from a library, as evidence beside the knowledge base's records."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from orchestra.retrieval.base import KnowledgeBase, Record
from orchestra.schemas.calls import Transcript
from orchestra.schemas.questions import Precedent, Question
from orchestra.schemas.results import SynthesisResult

LOCATION = "library of approved answers"


def precedents(question: Question) -> dict[str, Precedent]:
    return {each.id: each for each in question.library.similar} if question.library else {}


def record_reader(question: Question, knowledge: KnowledgeBase) -> Callable[[str], Record]:
    """Gives, by its id, any record that the question's prompts can hold."""
    if not (approved := precedents(question)):
        return knowledge.record

    def record(id_: str) -> Record:
        if not (found := approved.get(id_)):
            return knowledge.record(id_)
        weight = min((knowledge.record(quote.source).weight for quote in found.quotes), default=1.0)
        return Record(id_, found.text, found.date, weight, location=LOCATION)

    return record


def searchable(question: Question, ids: Iterable[str]) -> list[str]:
    """Those of `ids` that are the knowledge base's own."""
    approved = precedents(question)
    return [id_ for id_ in ids if id_ not in approved]


def show_precedents(start: Transcript, question: Question) -> None:
    """They go last, so they are the first to go if the prompt is too long."""
    ids = [*start.record_ids, *precedents(question)]
    if start.order:
        start.order = [*start.order, *range(len(start.record_ids), len(ids))]
    start.record_ids = ids


def cite_through(result: SynthesisResult, question: Question) -> None:
    """A claim that rests on an approved answer rests on that answer's quotes too."""
    approved = precedents(question)
    for at, claim in enumerate(result.claims if approved else ()):
        behind = (quote for id_ in claim.sources if id_ in approved for quote in approved[id_].quotes)
        quotes = list({(each.source, each.text): each for each in (*claim.quotes, *behind)}.values())
        sources = list(dict.fromkeys([*claim.sources, *(each.source for each in quotes)]))
        result.claims[at] = claim.model_copy(update={"sources": sources, "quotes": quotes})
