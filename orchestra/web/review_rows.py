"""What the Review page reads and changes, as the JSON that its scripts exchange."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import BaseModel, Field

from orchestra.cluster.client import history, review
from orchestra.cluster.client.standings import read_standings
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.store import Store
from orchestra.errors import InputError
from orchestra.schemas.decisions import Decision, Verdict
from orchestra.schemas.fields import FieldValue
from orchestra.sheets.result_table import needs_review
from orchestra.web.passages import passages, record_texts

Json = dict[str, Any]
Count = Annotated[int, Field(ge=0, lt=10**9)]


class RowChange(BaseModel):
    revision: Count
    verdict: Verdict | None
    answer: str
    fields: dict[str, FieldValue] = Field(default_factory=dict)
    note: str = ""
    by: str = ""


class Approvals(BaseModel):
    rows: list[tuple[Count, Count]] = Field(max_length=review.CHANGES_AT_ONCE)  # index and revision
    approved: bool  # false takes the approval back
    by: str = ""


class Hint(BaseModel):
    revision: Count
    hint: str = ""


def questions(store: Store, batch_id: str) -> Json:
    return {"questions": history.question_openings(store, read_batch(store, batch_id)[1])}


def marks(store: Store, batch_id: str) -> Json:
    """A mark is a row's index, status, doubt, verdict and revision. Only finished rows have one."""
    read_batch(store, batch_id)
    standings = read_standings(store, batch_id)
    return {"marks": [(row.index, row.status, row.is_doubtful, row.verdict, row.revision) for row in standings]}


def details(store: Store, batch_id: str, index: int) -> Json:
    found = _read(store, batch_id, index)
    question, row, decision = found.question, found.row, found.decision
    return {
        "index": index,
        "revision": found.revision,
        "mark": _mark(found),
        "id": question.id,
        "question": question.question,
        "context": question.context,
        "specs": [field.model_dump() for field in question.fields],
        "decision": decision and decision.model_dump(),
        "edited": bool(decision and decision.is_edit),
        "status": row.status if row else "",
        "answer": row.answer if row else "",
        "fields": row.fields if row else {},
        "review": row.review if row else [],
        "confidence": row.confidence if row else None,
        "from_library": bool(row and row.origin == "library"),
        "passages": list(map(asdict, passages(row.run.synthesis.claims, record_texts(store, batch_id)))) if row else [],
    }


def change_row(store: Store, batch_id: str, index: int, change: RowChange) -> Json:
    row = _read(store, batch_id, index).row
    if row and (change.verdict, change.note, change.answer, change.fields) == (None, "", row.answer, row.fields):
        review.undo(store, batch_id, index, change.revision)
    else:
        review.decide(store, batch_id, index, Decision(**change.model_dump(exclude={"revision"})), change.revision)
    # Not the revision that it has by now: an undo must not reach over a colleague's decision.
    return details(store, batch_id, index) | {"saved_as": change.revision + 1}


def change_approvals(store: Store, batch_id: str, change: Approvals) -> Json:
    """Returns the index and new revision of each row that nobody had changed meanwhile."""
    revisions = dict(change.rows)
    if change.approved:
        refused = review.approve_many(store, batch_id, revisions, change.by)
    else:
        refused = _take_back(store, batch_id, revisions, change.by)
    return {"changed": [(index, revision + 1) for index, revision in revisions.items() if index not in refused]}


def _take_back(store: Store, batch_id: str, revisions: dict[int, int], by: str) -> list[int]:
    """Edits and notes stay."""
    refused, plain = [], dict(revisions)
    for index, decision in history.read_decisions(store, batch_id, list(revisions)).items():
        if decision.is_edit or decision.note:
            reopened = decision.model_copy(update={"verdict": None, "by": by})
            try:
                review.decide(store, batch_id, index, reopened, plain.pop(index))
            except review.Conflict:
                refused.append(index)
    return refused + review.undo_many(store, batch_id, plain)


def _read(store: Store, batch_id: str, index: int) -> review.UnderReview:
    if not (found := review.read_under_review(store, batch_id, [index])):
        raise InputError(f"batch {batch_id} has no row {index + 1}")
    return found[0]


def _mark(found: review.UnderReview) -> tuple[object, ...]:
    row, decision = found.row, found.decision
    return (
        found.index,
        row.status if row else "",
        row and needs_review(row),
        decision and decision.verdict,
        found.revision,
    )
