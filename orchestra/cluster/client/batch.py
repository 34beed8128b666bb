"""A handle on one batch of a cluster."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

from orchestra.cluster.client.status import GOOD_STATUSES, batch_status, read_batch, unknown_batch
from orchestra.cluster.ledger.store import Store, key, plain_errors
from orchestra.errors import ClusterError, InputError

if TYPE_CHECKING:
    from orchestra.analysis.episode_types import Episode
    from orchestra.analysis.explorer import ContextExplorer
    from orchestra.plugins.loading import Plugin
    from orchestra.schemas.results import Row

SHORTEST_POLL_S = 0.02
LONGEST_POLL_S = 0.2
POLL_SHARE = 0.03  # of the time waited so far, so that a short batch's end is seen promptly
ROWS_AT_ONCE = 200
MISCONFIGURED_FOR_S = 2


class Batch:
    """A submitted batch. Get one from `Client.submit` or `Client.batch`."""

    def __init__(self, store: Store, batch_id: str) -> None:
        self.id = batch_id
        self._store = store

    def __repr__(self) -> str:
        return f"Batch({self.id!r})"

    def status(self) -> dict[str, Any]:
        """What `orchestra status BATCH --json` prints."""
        with plain_errors():
            return batch_status(*read_batch(self._store, self.id))

    def watch(self, timeout: float | None = None) -> Iterator[dict[str, Any]]:
        """The status, several times a second, until the batch has finished.

        Raises TimeoutError after `timeout` seconds, and ClusterError if every provider is misconfigured or the
        first replies are all empty. Either way the batch is kept.
        """
        started = last_workable = time.monotonic()
        while True:
            status = self.status()
            yield status
            if status["state"] == "finished":
                return
            now = time.monotonic()
            if not status["bottleneck"] or status["bottleneck"]["name"] != "misconfigured":
                last_workable = now
            elif now - last_workable > MISCONFIGURED_FOR_S:
                raise ClusterError(_why_stuck(status))
            if timeout is not None and now - started > timeout:
                raise TimeoutError(
                    f"batch {self.id} has {status['done']} of {status['total']} rows after {timeout:g} s"
                )
            time.sleep(min(max(POLL_SHARE * (now - started), SHORTEST_POLL_S), LONGEST_POLL_S))

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """The final status. Raises as `watch` does."""
        for status in self.watch(timeout):  # noqa: B007
            pass
        return status

    def rows(self, *, approved_only: bool = False) -> Iterator[Row]:
        """The rows finished so far, in input order, as reviewers left them. `approved_only` empties the others."""
        from orchestra.schemas.results import NOT_APPROVED

        for row in self._rows(decided=True):
            is_judged = row.decision and row.decision.verdict
            yield row.withheld(NOT_APPROVED) if approved_only and not is_judged else row

    def _rows(self, *, decided: bool) -> Iterator[Row]:
        total = self.status()["total"]
        for first in range(0, total, ROWS_AT_ONCE):
            indexes = range(first, min(first + ROWS_AT_ONCE, total))
            yield from (row for _, row in read_rows(self._store, self.id, indexes, decided=decided))

    def stream(self, timeout: float | None = None) -> Iterator[Row]:
        """Each row as it finishes, until the batch has. Raises as `watch` does."""
        feed = RowFeed(self._store, self.id)
        for _ in self.watch(timeout):
            yield from (row for _, row in feed.new_rows())

    def context(self, row_id: str, *, plugins: Iterable[Plugin] = ()) -> ContextExplorer:
        """What each call of a finished row was sent. It needs the plugins that the workers had."""
        from orchestra.analysis.explorer import ContextExplorer
        from orchestra.cluster.ledger.snapshots import read_scenario

        self.status()
        questions = self._store.redis.hscan_iter(key("batch", self.id, "questions"), count=1000)
        index = next((int(index) for index, text in questions if json.loads(text)["id"] == row_id), None)
        if index is None:
            raise InputError(f"batch {self.id} has no row with the id {row_id!r}")
        if not (found := read_rows(self._store, self.id, [index])):
            raise InputError(f"row {row_id!r} of batch {self.id} has not finished")
        return ContextExplorer(read_scenario(self._store, self.id), found[0][1].run, plugins=plugins)

    def episodes(self, *, plugins: Iterable[Plugin] = ()) -> Iterator[Episode]:
        """An episode for each row finished so far, in input order. It needs the plugins that the workers had."""
        from orchestra.analysis.episodes import to_episodes
        from orchestra.cluster.ledger.snapshots import read_scenario

        with plain_errors():
            submitted = datetime.fromisoformat(read_batch(self._store, self.id)[1].spec.clock)
            return to_episodes(
                read_scenario(self._store, self.id), self._rows(decided=False), plugins=plugins, now=submitted
            )

    def pause(self) -> None:
        """Start no more calls until `resume`."""
        control(self._store, self.id, "pause")

    def resume(self) -> None:
        control(self._store, self.id, "resume")

    def cancel(self) -> None:
        """Start no more calls. Finished rows stay, and the others end as `cancelled`."""
        control(self._store, self.id, "cancel")

    def delete(self) -> None:
        """Stop the batch and remove it, rows and all."""
        control(self._store, self.id, "delete")
        with plain_errors():
            self._store.run("indexing", action="tidy")  # an index holds the records' words, and no controller may run

    def retry(self, max_cost: float | None = None) -> int:
        """Rerun the rows that are neither `answered` nor `not_found` nor decided, and return how many there are.

        `max_cost` is the batch's new cap, which includes what it has spent.
        """
        from orchestra.cluster.client.submission import batch_settings, in_chunks

        _, batch = read_batch(self._store, self.id)
        if batch.state == "cancelling":
            raise ClusterError(f"batch {self.id} is still being cancelled; retry it when that has ended")
        settings = batch_settings(batch.spec.providers, max_cost)
        statuses = self._store.redis.hscan_iter(key("batch", self.id, "statuses"), count=1000)
        indexes = sorted({int(index) for index, status in statuses if status.decode() not in GOOD_STATUSES})
        stored = self._store.redis.hgetall(key("batch", self.id, "decisions"))
        decided = {
            int(index) for index, text in stored.items() if {"verdict", "answer", "fields"} & set(json.loads(text))
        }
        indexes = [index for index in indexes if index not in decided]
        for chunk in list(in_chunks(map(str, indexes))) or [[]]:
            control(self._store, self.id, "retry", settings, indexes=chunk)
        return len(indexes)


def _why_stuck(status: dict[str, Any]) -> str:
    detail, remedy = status["bottleneck"]["detail"], status["bottleneck"]["remedy"]
    if status["state"] == "paused":
        return f"batch {status['id']} has stopped, as {detail}. {remedy} The same command goes on too"
    return (
        f"no provider can be used: {detail}. {remedy} "
        f"Batch {status['id']} keeps its {status['done']} finished rows, and goes on once that is mended"
    )


def control(
    store: Store, batch_id: str, action: str, settings: dict[str, str] | None = None, payload: bytes = b"", **args: Any
) -> None:
    with plain_errors():
        if not (
            batch_id.isalnum()
            and store.run("control", payload, batch=batch_id, action=action, settings=settings, **args)
        ):
            raise unknown_batch(store, batch_id)


def read_rows(store: Store, batch_id: str, indexes: Iterable[int], *, decided: bool = True) -> list[tuple[int, Row]]:
    """Those of the rows that are finished. One that is being retried is not."""
    from orchestra.cluster.client.review import unpack_decision
    from orchestra.cluster.ledger.transitions import unpack_row

    wanted = list(indexes)
    reads = store.redis.pipeline()
    for part in ("statuses", "rows", "decisions", "revisions"):
        reads.hmget(key("batch", batch_id, part), wanted)
    return [
        (index, unpack_row(row).decided(unpack_decision(decision, revision) if decided else None))
        for index, status, row, decision, revision in zip(wanted, *reads.execute(), strict=True)
        if status
    ]


class RowFeed:
    """A batch's rows, in the order that they finish."""

    def __init__(self, store: Store, batch_id: str) -> None:
        self._store = store
        self._batch_id = batch_id
        self._after = 0.0

    def new_rows(self) -> Iterator[tuple[int, Row]]:
        finished = key("batch", self._batch_id, "finished")
        while found := self._store.redis.zrangebyscore(
            finished, f"({self._after:.0f}", "+inf", 0, ROWS_AT_ONCE, withscores=True
        ):
            self._after = found[-1][1]
            yield from read_rows(self._store, self._batch_id, (int(index) for index, _ in found))
