"""A command's batch is its own until its rows are delivered, so the same command finds it again, with its cap."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

from orchestra.cli.access import say
from orchestra.cli.attending import attend
from orchestra.cluster.client.batch import Batch, control
from orchestra.cluster.client.deferral import find_waiting
from orchestra.cluster.client.submission import AlreadyAwaited, Earlier, Submission
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.view import ClusterView
from orchestra.local.archive import discard, left_open
from orchestra.local.journal import Journal
from orchestra.local.private_cluster import LocalStack
from orchestra.plugins.loading import Plugins

NEW_BATCH = "This is a new batch, with a cap of its own."
OWN_STATES_LOST = (
    "Without redis-server, a shared scaffold starts empty when a batch is taken up again, "
    "unless its state has a name, as in --scaffold glossary:NAME."
)


def adopt_or_start(store: Store, submission: Submission, stack: LocalStack | None, journal: Journal | None) -> str:
    """The id of the command's batch, which is then running or finished."""
    if stack and journal and (batch_id := _go_on_with_archived(store, submission, stack)):
        return batch_id
    while True:
        earlier = submission.earlier_batches(store)
        if own := [batch for batch in earlier if batch.is_awaited] or [batch for batch in earlier if batch.can_go_on]:
            _adopt(store, own[0].id, submission, stack)
            return own[0].id
        say_earlier_spend(earlier)
        with suppress(AlreadyAwaited):
            if journal is None:
                return submission.submit(store, awaited=True)
            if (spent := journal.delivered_usd) is not None:
                say(f"{NEW_BATCH} The last run asked the same, and spent ${spent:.4f}.")
            if journal.spent_usd and _has_states_of_its_own(submission):
                say(OWN_STATES_LOST)
            return submission.submit(store, journal.finished(), journal.spent_usd, awaited=True)


def _has_states_of_its_own(submission: Submission) -> bool:
    unnamed = {entry for role in submission.scenario.roles for entry in role.scaffolds if ":" not in entry}
    return bool(unnamed and unnamed & Plugins.with_installed(submission.plugins).shared)


def _go_on_with_archived(store: Store, submission: Submission, stack: LocalStack) -> str | None:
    """The journal knows nothing of what was decided or spent on a batch after its command ended."""
    for batch_id, is_worked_on in left_open(submission.fingerprint).items():
        if not is_worked_on:
            discard(batch_id)  # the journal has all of it, for the batch that takes its place
            continue
        stack.restore([batch_id])
        if store.redis.exists(key("batch", batch_id)):
            say(f"Continuing batch {batch_id}.")
            Batch(store, batch_id).retry(submission.max_cost)
            control(store, batch_id, "adopt", submission.settings)
            return batch_id
    return None


def say_earlier_spend(earlier: list[Earlier]) -> None:
    if not earlier:
        return
    latest, total = earlier[0], sum(batch.spent_usd for batch in earlier)
    others = f" (${total:.4f} in {len(earlier)} batches)" if len(earlier) > 1 else ""
    say(f"{NEW_BATCH} Batch {latest.id} asked the same, and spent ${latest.spent_usd:.4f}{others}.")


def say_left_waiting(store: Store, own_id: str) -> None:
    """Nothing fetches a private cluster's other batches, such as the one from before a document was edited."""
    view = ClusterView.read(store)
    for batch in view.batches.values():
        if batch.id != own_id and (out := [str(each) for each in find_waiting(view, batch) if each.calls]):
            say(
                f"note: batch {batch.id} asked something else, and has {'; '.join(out)}, which are billed. "
                f"`orchestra resume {batch.id} -o FILE` fetches its rows, and `orchestra cancel {batch.id}` stops it."
            )


def _say_mode(status: dict[str, Any], submission: Submission) -> None:
    """A batch goes on as it began, whatever the flags are now, so that nothing is asked twice."""
    if not (deferral := status.get("batch_api")):
        if submission.batch_api:
            say("note: it began without --batch-api, so it goes on live, at the full price")
    elif deferral["deadline_at"] and not submission.deadline_s:
        say(f"note: it began with --batch-api, and keeps its deadline of {deferral['deadline_at']}")
    elif not submission.batch_api:
        say("note: it began with --batch-api, and goes on so; `--batch-api --deadline 1s` answers the rest live")


def _adopt(store: Store, batch_id: str, submission: Submission, stack: LocalStack | None) -> None:
    batch = Batch(store, batch_id)
    status = batch.status()
    say(f"Continuing batch {batch_id}{', which has finished' if status['state'] == 'finished' else ''}.")
    if status["state"] != "finished":
        _say_mode(status, submission)
    if status["state"] == "cancelling":
        status = attend(store, batch_id, stack)
    old_cap = math.inf if status["max_cost_usd"] is None else status["max_cost_usd"]
    has_more_money = status["rows"]["over_budget"] and (submission.max_cost or 0) > old_cap
    # The retry sets the new cap. A command that is killed before it therefore still finds the old one next time.
    if has_more_money or status["rows"]["cancelled"]:
        batch.retry(submission.max_cost)
    control(store, batch_id, "adopt", submission.settings)
