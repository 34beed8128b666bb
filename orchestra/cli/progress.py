"""Shows a batch's progress on stderr: a bar on a terminal, a line now and then in a log."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from tqdm import tqdm

from orchestra.cli.access import printable, say
from orchestra.cli.status import explained, progress, waiting
from orchestra.cluster.client.batch import Batch

LOG_EVERY_S = 10
LOG_WAIT_EVERY_S = 600  # while a batch API has the calls, and no row comes
STALLED_AFTER_S = 2
STARTING_S = 20  # that a private cluster may take to come up unremarked
STARTING_STALLS = ("no_controller", "no_worker", "batch_api_error")
COUNTING_STALLS = ("indexing", "no_reply")  # their figures keep changing
STALLS = ("no_controller", "no_worker", "misconfigured", "cooldown", "redis_full", "unreadable", *COUNTING_STALLS)
WAITS = (*STALLS, "batch_api", "batch_api_error")
Status = dict[str, Any]


def follow(
    batch: Batch, on_status: Callable[[Status], None] = lambda status: None, *, starting: bool = False
) -> Status:
    """Wait for a batch, saying so whenever nothing can happen. Returns its final status."""
    status = batch.status()
    started = logged = changed = time.monotonic()
    stall, said, said_at = "", "", started - LOG_EVERY_S
    logged_counts = None
    named: set[str] = set()
    shape = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {desc}"
    with tqdm(total=status["total"], bar_format=shape, disable=None, leave=False, dynamic_ncols=True) as bar:
        for status in batch.watch():
            on_status(status)
            now, figures = time.monotonic(), progress(status)
            bar.n = status["done"]
            bar.set_description_str(figures)
            name, detail = _stall(status)
            counts = status["done"], [each["calls"] for each in waiting(status)]
            is_quiet = name == "batch_api" and counts == logged_counts
            if bar.disable and now - logged > (LOG_WAIT_EVERY_S if is_quiet else LOG_EVERY_S):
                logged, logged_counts = now, counts
                say(f"{status['done']}/{status['total']} rows, {figures}")
            for provider, reason in _parked(status).items():
                if provider not in named:
                    named.add(provider)
                    bar.clear()
                    say(f"{provider} is parked: {reason}.")
            if name != stall:
                stall, changed = name, now
            is_excused = starting and stall in STARTING_STALLS and now - started < STARTING_S
            is_too_soon = stall in COUNTING_STALLS and now - said_at < LOG_EVERY_S
            if stall and detail != said and now - changed > STALLED_AFTER_S and not (is_excused or is_too_soon):
                said, said_at = detail, now
                bar.clear()  # the next status draws it again
                say(printable(f"waiting: {detail}"))
    return status


def _parked(status: Status) -> dict[str, str]:
    """With every provider parked, `watch` is about to say why."""
    parked = status.get("parked", {})
    return parked if len(parked) < len(status["providers"]) else {}


def _stall(status: Status) -> tuple[str, str]:
    bottleneck = status["bottleneck"]
    if status["state"] == "paused":  # if it stopped by itself, `watch` is about to say why
        return ("", "") if bottleneck else ("paused", f"the batch is paused: `orchestra resume {status['id']}`")
    return (bottleneck["name"], explained(bottleneck)) if bottleneck and bottleneck["name"] in WAITS else ("", "")
