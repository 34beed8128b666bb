"""Reviewers' decisions. Each is stored beside its row, and names the revision of the row that its reviewer saw."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from orchestra.answering.synthesis.field_values import typed_values
from orchestra.cluster.client.status import read_batch, unknown_batch
from orchestra.cluster.ledger.faults import reading
from orchestra.cluster.ledger.spec import NANO
from orchestra.cluster.ledger.store import Store, key, plain_errors
from orchestra.cluster.ledger.transitions import salvage_question, unpack_row
from orchestra.cluster.ledger.view import BatchView, ClusterView
from orchestra.context.field_prompt import wanted
from orchestra.errors import ClusterError, InputError
from orchestra.schemas.decisions import Decision
from orchestra.schemas.fields import FieldValue
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row

MAX_ANSWER = 32_000  # characters, so that it fits a cell; the edited fields get as many together
MAX_NOTE = 2000  # and a hint
MAX_NAME = 200
CHANGES_AT_ONCE = 500
HINT_HEADING = "Reviewer's hint"
FOLLOW_THE_HINT = "A reviewer was not content with an earlier answer. Follow the reviewer's hint."


class Conflict(InputError):
    """The row has changed since the reviewer saw it. `decision` and `revision` are what it has instead."""

    def __init__(self, index: int, decision: Decision | None, revision: int) -> None:
        self.index, self.decision, self.revision = index, decision, revision
        what = "was asked again, or its decision was undone,"
        if decision:
            what = f"was {decision.verdict or 'changed'} by {decision.by or 'someone else'}"
        super().__init__(f"this row {what} after you opened it")


@dataclass(frozen=True)
class UnderReview:
    """A question, the model's own row (None while it is being answered), and the decision on it."""

    index: int
    question: Question
    row: Row | None
    decision: Decision | None
    revision: int


def unpack_decision(stored: bytes | None, revision: bytes | None) -> Decision | None:
    if not stored:
        return None
    with reading("decisions"):
        return Decision.model_validate_json(stored).model_copy(update={"revision": int(revision or 0)})


def read_under_review(store: Store, batch_id: str, indexes: Sequence[int]) -> list[UnderReview]:
    """Those that the batch has, as they stood at one instant."""
    if not indexes:
        return []
    reads = store.redis.pipeline()
    for part in ("questions", "statuses", "rows", "decisions", "revisions"):
        reads.hmget(key("batch", batch_id, part), list(indexes))
    return [
        UnderReview(
            index,
            salvage_question(question, index),
            unpack_row(row) if status else None,
            unpack_decision(decision, revision),
            int(revision or 0),
        )
        for index, question, status, row, decision, revision in zip(indexes, *reads.execute(), strict=True)
        if question
    ]


def decide(store: Store, batch_id: str, index: int, decision: Decision, expected_revision: int) -> Decision:
    """Put `decision` in the place of any earlier one, and return it as stored. Raises Conflict or InputError."""
    found = _at_revision(store, batch_id, index, expected_revision)
    assert found.row
    decision = _stamped(decision)
    if decision.answer is not None:
        _check_text("the answer", decision.answer, MAX_ANSWER)
    edits = {
        "answer": None if decision.answer == found.row.answer else decision.answer,
        "fields": _edited_fields(found.question, found.row, decision.fields or {}) or None,
    }
    decision = decision.model_copy(update=edits)
    if _change(store, batch_id, [(index, expected_revision, decision)]):
        raise _conflict(store, batch_id, index)
    return decision.model_copy(update={"revision": expected_revision + 1})


def approve_many(store: Store, batch_id: str, revisions: Mapping[int, int], by: str) -> list[int]:
    """Approve rows as they stand, with their edits and notes. `revisions` is by index. Returns those in conflict."""
    approval = _stamped(Decision(verdict="approved", by=by)).model_dump(include={"verdict", "by", "at"})
    earlier = store.redis.hmget(key("batch", batch_id, "decisions"), list(revisions)) if revisions else []
    changes = [
        (index, revision, (unpack_decision(stored, None) or Decision()).model_copy(update=approval))
        for (index, revision), stored in zip(revisions.items(), earlier, strict=True)
    ]
    return _change(store, batch_id, changes)


def undo(store: Store, batch_id: str, index: int, expected_revision: int) -> int:
    """Leave the row as the model gave it. Returns its new revision. Raises Conflict."""
    _at_revision(store, batch_id, index, expected_revision)
    if _change(store, batch_id, [(index, expected_revision, None)]):
        raise _conflict(store, batch_id, index)
    return expected_revision + 1


def undo_many(store: Store, batch_id: str, revisions: Mapping[int, int]) -> list[int]:
    """`revisions` is by index. Returns those in conflict."""
    return _change(store, batch_id, [(index, revision, None) for index, revision in revisions.items()])


def why_not_ask_again(view: ClusterView, batch: BatchView) -> str | None:
    if batch.state not in ("running", "finished"):
        return f"the batch is {batch.state}"
    if not (view.controllers and any(map(view.is_served, batch.spec.providers))):
        return "no worker serves this batch's providers: give `orchestra review` its --providers or --model"
    return None


def ask_again(store: Store, batch_id: str, index: int, hint: str, expected_revision: int | None = None) -> None:
    """Answer one row anew, and drop its decision. Raises Conflict, InputError or ClusterError, and changes nothing."""
    _check_text("the hint", hint, MAX_NOTE)
    found = _at_revision(store, batch_id, index, expected_revision)
    assert found.row
    view, batch = read_batch(store, batch_id)
    if reason := why_not_ask_again(view, batch):
        raise ClusterError(f"cannot ask again, as {reason}")
    left_usd = (batch.count("cap") - batch.count("spent") - batch.count("held")) / NANO
    if "cap" in batch.stored and left_usd < (found.row.cost_usd or 0):
        raise InputError(
            f"only ${max(left_usd, 0):.4f} of the batch's cap is left: "
            f"raise it with `orchestra retry {batch_id} --max-cost USD`"
        )
    asked = _with_hint(found.question, hint.strip()).model_dump_json(exclude_defaults=True)
    if _run(store, batch_id, "ask", asked, index=str(index), revision=found.revision):
        raise _conflict(store, batch_id, index)


def mark_exported(store: Store, batch: BatchView) -> None:
    """`batch` was read before the export began, so a decision made meanwhile still counts as not exported."""
    if batch.count("changes"):
        _run(store, batch.id, "exported", through=batch.count("changes"))


def _with_hint(question: Question, hint: str) -> Question:
    """The hint is context, so that it is searched for too. It takes the place of an earlier one."""
    context = {heading: text for heading, text in question.context.items() if heading != HINT_HEADING}
    instruction = question.instruction.removesuffix(FOLLOW_THE_HINT).strip()
    if hint:
        context[HINT_HEADING], instruction = hint, f"{instruction}\n{FOLLOW_THE_HINT}".strip()
    return question.model_copy(update={"context": context, "instruction": instruction})


def _read_one(store: Store, batch_id: str, index: int) -> UnderReview:
    if not (found := read_under_review(store, batch_id, [index])):
        read_batch(store, batch_id)
        raise InputError(f"batch {batch_id} has no row {index + 1}")
    return found[0]


def _at_revision(store: Store, batch_id: str, index: int, revision: int | None) -> UnderReview:
    found = _read_one(store, batch_id, index)
    if revision not in (None, found.revision):
        raise Conflict(index, found.decision, found.revision)
    if not found.row:
        raise InputError("this row is still being answered")
    return found


def _conflict(store: Store, batch_id: str, index: int) -> Conflict:
    found = _read_one(store, batch_id, index)
    return Conflict(index, found.decision, found.revision)


def _stamped(decision: Decision) -> Decision:
    _check_text("the note", decision.note, MAX_NOTE)
    _check_text("the reviewer's name", decision.by, MAX_NAME)
    return decision.model_copy(update={"at": datetime.now(UTC).isoformat(timespec="seconds")})


def _check_text(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise InputError(f"{what} is longer than {limit:,} characters")
    if text.encode(errors="replace").decode() != text:
        raise InputError(f"{what} is not valid Unicode")


def _edited_fields(question: Question, row: Row, written: Mapping[str, FieldValue]) -> dict[str, FieldValue]:
    _check_text("the text of the fields", "".join(map(str, written.values())), MAX_ANSWER)
    specs, edited = {field.name: field for field in question.fields}, {}
    for name, value in written.items():
        if name not in specs:
            raise InputError(f"this row has no field {name[:100]!r}")
        try:
            typed, faults = typed_values([specs[name]], {name: value})
        except OverflowError:  # infinity
            typed, faults = {}, [name]
        if faults:
            raise InputError(f"{name} must be {wanted(specs[name])[:200]}")
        if typed[name] != row.fields.get(name):
            edited[name] = typed[name]
    return edited


def _change(store: Store, batch_id: str, changes: Sequence[tuple[int, int, Decision | None]]) -> list[int]:
    refused = []
    for first in range(0, len(changes), CHANGES_AT_ONCE):
        chunk = changes[first : first + CHANGES_AT_ONCE]
        packed = (each.model_dump_json(exclude={"revision"}, exclude_none=True) if each else "" for *_, each in chunk)
        refused += _run(store, batch_id, "decide", *packed, changes=[(str(index), seen) for index, seen, _ in chunk])
    return refused


def _run(store: Store, batch_id: str, action: str, *payloads: str, **args: Any) -> list[int]:
    with plain_errors():
        refused: Iterable[bytes] | None = (
            store.run("review", *payloads, batch=batch_id, action=action, **args) if batch_id.isalnum() else None
        )
    if refused is None:
        raise unknown_batch(store, batch_id)
    return list(map(int, refused))
