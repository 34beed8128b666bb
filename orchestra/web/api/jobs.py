"""The work whose time grows with a batch. Each function runs in a process of its own: see `apart.py`."""

from __future__ import annotations

import hashlib
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

from orchestra.cluster.client.batch import Batch
from orchestra.cluster.client.estimate import Costs, Estimate
from orchestra.cluster.client.exports import export, keep_workbook, workbook_name
from orchestra.cluster.client.submission import AlreadyAwaited, Once, Submission
from orchestra.cluster.ledger.spec import NANO
from orchestra.cluster.ledger.store import Store, key
from orchestra.errors import InputError
from orchestra.forms.describing import describe
from orchestra.forms.layout import FormLayout
from orchestra.local.launch import ProcessSettings
from orchestra.plugins.loading import Plugins
from orchestra.web.api import replies
from orchestra.web.api.orders import Ordered, Received, operators_fault
from orchestra.web.api.problems import Problem, blaming, in_api_terms
from orchestra.web.api.requests import UploadOptions

IDEMPOTENCY_KEY = "Idempotency-Key"
PREVIEWED = 5


def submit(store: Store, server: ProcessSettings, body: Received, idempotency_key: str) -> tuple[str, list[str]]:
    """The batch's id, and notes on its input."""
    ordered = Ordered(body)
    once = Once(hashlib.sha256(idempotency_key.encode()).hexdigest(), ordered.digest) if idempotency_key else None
    if not (batch_id := _earlier(store, once)):
        submission = ordered.submission(store, server)
        doubts = ordered.form.doubts if ordered.form else []
        if stops := [in_api_terms(doubt.text) for doubt in doubts if doubt.stops]:
            raise Problem(422, "file", "\n  ".join(["an answer could land in the wrong cell:", *stops]))
        ordered.notes += (in_api_terms(doubt.text) for doubt in doubts)
        with suppress(AlreadyAwaited), blaming(ordered.source_field):
            batch_id = submission.submit(store, once=once)
    batch_id = batch_id or _earlier(store, once)
    assert batch_id
    # On a repeat too: the first request may have died just before this.
    if ordered.workbook and not workbook_name(store, batch_id):
        keep_workbook(store, batch_id, ordered.workbook)
    return batch_id, ordered.notes


def _earlier(store: Store, once: Once | None) -> str | None:
    if not (once and (found := once.taken(store))):
        return None
    asked, batch_id = found
    if asked != once.asked:
        raise Problem(422, IDEMPOTENCY_KEY, "this key was used for a different request; choose a new one")
    if not store.redis.exists(key("batch", batch_id)):
        raise Problem(409, IDEMPOTENCY_KEY, f"this key started batch {batch_id}, which is gone; choose a new one")
    return batch_id


def dry_run(store: Store, server: ProcessSettings, body: Received) -> replies.DryRun:
    ordered = Ordered(body)
    submission = ordered.submission(store, server)
    with blaming(ordered.source_field):
        for _ in submission.briefed_questions():  # so that what fails below is no fault of the request
            pass
    try:
        estimate = Estimate.of(submission, store, Plugins.with_installed(server.plugins))
    except InputError as error:
        raise operators_fault(ordered.options.scenario, error) from None
    is_priced = all(provider.is_priced for provider in estimate.calls)
    return replies.DryRun(
        questions=len(submission.questions),
        notes=ordered.notes,
        max_cost_usd=submission.max_cost,
        layout=_layout(ordered, submission),
        estimate=replies.Estimated(
            calls=estimate.calls.total(),
            cached_calls=estimate.cached,
            input_tokens=estimate.input_tokens.total(),
            most_output_tokens=estimate.output_tokens.total(),
            least_cost_usd=estimate.costs.least / NANO if is_priced else None,
            most_cost_usd=estimate.costs.most / NANO if is_priced else None,
            least_seconds=estimate.least_seconds(),
            live=_price(estimate.live) if is_priced else None,
            batch_api=_price(estimate.batched) if is_priced and estimate.can_defer else None,
            batch_api_holds_usd=estimate.holds / NANO if is_priced and estimate.can_defer else None,
            lines=list(map(in_api_terms, estimate.lines(submission.max_cost))),
        ),
    )


def _price(costs: Costs) -> replies.Price:
    return replies.Price(least_usd=costs.least / NANO, most_usd=costs.most / NANO)


def _layout(ordered: Ordered, submission: Submission) -> replies.FoundLayout:
    table = submission.questions.layout
    found = replies.FoundLayout(
        columns=list(table.columns),
        question_column=table.question_column,
        id_column=table.id_column,
        preview=[
            replies.Preview(
                id=each.id,
                question=each.question,
                input={name: value for name, value in each.input.items() if name in table.columns},
            )
            for each in islice(submission.questions, PREVIEWED)
        ],
    )
    if (form := ordered.form) and isinstance(ordered.options, UploadOptions):
        found.lines = [in_api_terms(line) for line in describe(form, ordered.options.overwrite)]
        found.doubts = [replies.Doubt(text=in_api_terms(doubt.text), stops=doubt.stops) for doubt in form.doubts]
        found.tables = form.tables
        found.sheets = _sheets(form, ordered.options.overwrite)
    return found


def _sheets(form: FormLayout, overwrite: bool) -> list[replies.FoundSheet]:
    counts: Counter[str] = Counter()
    for question in form.questions:
        counts[question.sheet] += bool(question.open_cells(overwrite))
    reasons = {skip.sheet: in_api_terms(skip.reason) for skip in form.skipped if skip.sheet not in counts}
    return [
        replies.FoundSheet(name=name, questions=counts[name], skipped=reasons.get(name)) for name in (*counts, *reasons)
    ]


def write_file(store: Store, batch_id: str, out: Path, filled: bool, approved_only: bool) -> None:
    export(store, batch_id, out, into=filled, approved_only=approved_only)


def retry(store: Store, batch_id: str, max_cost: float | None) -> int:
    with blaming("max_cost"):
        return Batch(store, batch_id).retry(max_cost)
