"""Sees a batch through from the command line, looking after the private cluster if it runs on one."""

from __future__ import annotations

import argparse
import time
from typing import Any

from orchestra.cli.access import process_settings, say
from orchestra.cli.progress import follow
from orchestra.cli.status import waiting
from orchestra.cluster.client.batch import Batch
from orchestra.cluster.client.deferral import is_at_a_provider
from orchestra.cluster.ledger.store import Store
from orchestra.local.private_cluster import LocalStack
from orchestra.providers.config import ProviderConfig

CLEARING_S = 60


def start_services(stack: LocalStack, args: argparse.Namespace, providers: list[ProviderConfig]) -> None:
    stack.pause_all()
    stack.start_services(process_settings(args, stack.store.url, providers), args.workers, args.concurrency)


def attend(store: Store, batch_id: str, stack: LocalStack | None) -> dict[str, Any]:
    """Returns the batch's final status."""
    batch = Batch(store, batch_id)

    def look_after(_: dict[str, Any]) -> None:
        if stack:
            stack.keep_alive()

    try:
        status = follow(batch, look_after, starting=stack is not None)
    except KeyboardInterrupt:
        if stack is None:
            say(f"Batch {batch_id} goes on. The same command follows it, and `orchestra cancel` stops it.")
            raise
        batch.pause()
        say("Stopping once the calls in flight end (Ctrl-C again to stop now). Run the same command to continue.")
        stack.await_idle()
        if "batch_api" in batch.status():
            stack.drain()  # a batch that is on its way to a provider gets there, and is recorded
            if out := [each["summary"] for each in waiting(batch.status()) if each["calls"]]:
                say(f"The provider goes on meanwhile: {'; '.join(out)}. `orchestra cancel {batch_id}` stops that.")
        raise
    if stack:
        await_clearing(stack, batch_id)
    return status


def await_clearing(stack: LocalStack, batch_id: str) -> None:
    """Keep the workers until they have removed what a batch that has ended left at the providers."""
    deadline = time.monotonic() + CLEARING_S
    while is_at_a_provider(stack.store, batch_id):
        if time.monotonic() > deadline:
            say("note: the provider still has some of the batch; the next run here with its providers removes that")
            return
        stack.keep_alive()
        time.sleep(0.1)
