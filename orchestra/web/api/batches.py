"""The routes that start, list, steer and follow batches."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from typing import Any

from orchestra.cluster.client.batch import Batch
from orchestra.cluster.client.status import batch_status, read_view
from orchestra.cluster.ledger.store import Store, key
from orchestra.errors import ClusterError, InputError
from orchestra.web.api import jobs, replies
from orchestra.web.api.handler import MAX_ORDER_BYTES, Handler
from orchestra.web.api.orders import under_ceiling
from orchestra.web.api.problems import Problem

KEY_PATTERN = r"^[ -~]{1,255}$"
EVENT_STREAM = "text/event-stream"
EVENT_EVERY_S = 1
MAX_STREAMS = 100


async def list_scenarios(call: Handler) -> replies.Scenarios:
    """The scenarios that a request may name, and this server's limits."""
    offer = call.application.offer
    return replies.Scenarios(
        scenarios=offer.scenarios, max_cost_ceiling_usd=offer.ceiling_usd, max_body_bytes=MAX_ORDER_BYTES
    )


async def dry_run(call: Handler) -> replies.DryRun:
    """What submitting the same body would find and cost. No model is called."""
    return await call.apart(jobs.dry_run, call.application.process, call.body)


async def submit_batch(call: Handler) -> replies.Started:
    """Start a batch, from questions as JSON or from an uploaded file."""
    given = call.request.headers.get(jobs.IDEMPOTENCY_KEY)
    if given is not None and not re.match(KEY_PATTERN, given):
        raise Problem(422, jobs.IDEMPOTENCY_KEY, "the key must be 1 to 255 printable ASCII characters")
    batch_id, notes = await call.apart(jobs.submit, call.application.process, call.body, given or "")
    call.set_header("Location", f"/api/v1/batches/{batch_id}")
    return replies.Started(**dict(await get_batch(call, batch_id)), notes=notes)


async def list_batches(call: Handler) -> replies.Batches:
    """The batches, newest first."""

    def read(store: Store) -> replies.Batches:
        # The cursor is a place in time, so batches that come or go do not shift the next page.
        at, _, name = call.query.after.partition("-")
        found = store.redis.zrevrangebyscore(key("batches"), at or "+inf", "-inf", withscores=True)
        places = [(int(when), batch.decode()) for batch, when in found]
        places = [place for place in places if not at or place < (int(at), name)]
        page = places[: call.query.limit]
        view = read_view(store, [batch for _, batch in page])
        shown = [view.batches[batch] for _, batch in page if batch in view.batches]
        return replies.Batches(
            batches=[replies.Status(**batch_status(view, batch)) for batch in shown],
            next="{}-{}".format(*page[-1]) if len(places) > len(page) else None,
        )

    return await call.read(read)


async def get_batch(call: Handler, batch_id: str) -> replies.Status:
    """A batch's status."""
    return replies.Status(**await call.read(lambda store: Batch(store, batch_id).status()))


async def _steer(call: Handler, batch_id: str, action: Callable[[Batch], None]) -> replies.Status:
    await call.read(lambda store: action(Batch(store, batch_id)))
    return await get_batch(call, batch_id)


async def pause_batch(call: Handler, batch_id: str) -> replies.Status:
    """Start no more calls until the batch is resumed."""
    return await _steer(call, batch_id, Batch.pause)


async def resume_batch(call: Handler, batch_id: str) -> replies.Status:
    """Go on with a paused batch."""
    return await _steer(call, batch_id, Batch.resume)


async def cancel_batch(call: Handler, batch_id: str) -> replies.Status:
    """Start no more calls. Finished rows stay, and the others end as `cancelled`."""
    return await _steer(call, batch_id, Batch.cancel)


async def delete_batch(call: Handler, batch_id: str) -> None:
    """Stop the batch and remove it, with its rows and decisions."""
    await call.read(lambda store: Batch(store, batch_id).delete())


async def retry_under_ceiling(dashboard: Any, batch_id: str, asked: float | None) -> int:
    status = await dashboard.reader.run(lambda store: Batch(store, batch_id).status())
    if status["state"] == "cancelling":
        raise Problem(409, None, "the batch is still being cancelled; retry it when that has ended")
    cap = under_ceiling(asked, dashboard.offer)
    if asked is None and cap is not None and status["max_cost_usd"] is not None:
        cap = min(cap, status["max_cost_usd"])
    count: int = await dashboard.apart.run(jobs.retry, batch_id, cap)
    return count


async def retry_batch(call: Handler, batch_id: str) -> replies.Retried:
    """Rerun the rows that are neither `answered` nor `not_found` nor decided. The cap stays under the ceiling."""
    count = await retry_under_ceiling(call.application, batch_id, call.body.max_cost)
    return replies.Retried(**dict(await get_batch(call, batch_id)), retried=count)


async def follow_batch(call: Handler, batch_id: str) -> None:
    """Server-sent events, whose data is the status: `status` each second, and `end` once the batch has finished.

    If the batch is deleted or Redis fails, the last event is `error`.
    """
    status, streams = await get_batch(call, batch_id), call.application.streams
    if streams.locked():
        raise Problem(429, None, f"{MAX_STREAMS} streams are open already; poll the batch's status instead")
    call.set_header("Content-Type", EVENT_STREAM)
    call.set_header("X-Accel-Buffering", "no")  # or nginx would hold the events back
    async with streams:
        try:
            while status.state != "finished":
                call.write(f"event: status\ndata: {status.model_dump_json()}\n\n")
                await call.flush()
                await asyncio.sleep(EVENT_EVERY_S)
                status = await get_batch(call, batch_id)
            call.write(f"event: end\ndata: {status.model_dump_json()}\n\n")
        except (InputError, ClusterError) as error:
            call.write(f"event: error\ndata: {call.error_for(error).model_dump_json()}\n\n")
