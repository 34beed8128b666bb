"""The commands that steer a batch: pause, resume, cancel, retry and delete."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from orchestra.cli.access import (
    DEFAULT_CONCURRENCY,
    Commands,
    add_command,
    add_stack_options,
    input_paths,
    open_cluster,
    process_settings,
    say,
)
from orchestra.cli.delivery import Delivery
from orchestra.cli.options import add_provider_options, dollars, providers_from
from orchestra.cli.status import reviewed
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.cluster.client.batch import Batch
    from orchestra.cluster.ledger.spec import ProviderSpec
    from orchestra.local.private_cluster import LocalStack
    from orchestra.providers.config import ProviderConfig


def register(commands: Commands) -> None:
    def add(name: str, run: Callable[[argparse.Namespace], int], help: str) -> argparse.ArgumentParser:
        parser = add_command(commands, name, run, help)
        parser.add_argument("batch", metavar="BATCH")
        return parser

    add("pause", pause_batch, "start no more calls until the batch is resumed")
    resume = add("resume", resume_batch, "continue a paused batch")
    cancel = add("cancel", cancel_batch, "stop spending; finished rows stay")
    retry = add("retry", retry_batch, "rerun the rows that are neither answered nor not_found")
    retry.add_argument("--max-cost", type=dollars, metavar="USD", help="the new cap, counting what is spent")
    delete = add("delete", delete_batch, "remove a batch and its rows")
    for parser in (cancel, delete):
        add_provider_options(parser)
    for parser in (resume, retry):
        parser.add_argument("-o", "--out", type=Path, help="wait for the batch, and write its rows here")
        add_provider_options(parser)
        add_stack_options(parser)


def pause_batch(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.batch import Batch

    with open_cluster(args) as (store, _):
        batch = Batch(store, args.batch)
        batch.pause()
        _say_state(batch)
    return 0


def cancel_batch(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.batch import Batch

    with open_cluster(args) as (store, stack):
        batch = Batch(store, args.batch)
        providers = _providers_to_stop(args, stack)
        batch.cancel()
        if stack:
            from orchestra.cli.attending import attend

            _start_stopping(args, stack, providers)
            attend(store, batch.id, stack)
        _say_state(batch)
    return 0


def delete_batch(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.batch import Batch
    from orchestra.cluster.client.status import stored_decisions

    with open_cluster(args) as (store, stack):
        batch = Batch(store, args.batch)
        decisions = stored_decisions(store, batch.id)
        providers = _providers_to_stop(args, stack)
        batch.delete()
        if stack and providers:
            from orchestra.cli.attending import await_clearing

            _start_stopping(args, stack, providers)
            await_clearing(stack, batch.id)
    dropped = f", with its decisions: {reviewed(decisions)}" if decisions else ""
    say(f"Batch {args.batch} is deleted{dropped}.")
    return 0


def _providers_to_stop(args: argparse.Namespace, stack: LocalStack | None) -> list[ProviderConfig]:
    """Those that a stopped private cluster needs, to take a batch back from their batch APIs."""
    from orchestra.cluster.client.deferral import is_at_a_provider
    from orchestra.cluster.client.status import read_batch

    if not (stack and is_at_a_provider(stack.store, args.batch)):
        return []
    return providers_for(args, read_batch(stack.store, args.batch)[1].spec.providers)


def _start_stopping(args: argparse.Namespace, stack: LocalStack, providers: list[ProviderConfig]) -> None:
    """A controller writes the cancelled rows, and a worker tells the providers. No other batch spends meanwhile."""
    stack.pause_all()
    stack.start_services(process_settings(args, stack.store.url, providers), 1 if providers else 0, DEFAULT_CONCURRENCY)


def resume_batch(args: argparse.Namespace) -> int:
    return _set_going(args, lambda batch: batch.resume())


def retry_batch(args: argparse.Namespace) -> int:
    return _set_going(args, lambda batch: say(f"Rerunning {batch.retry(args.max_cost)} rows."))


def _set_going(args: argparse.Namespace, start: Callable[[Batch], None]) -> int:
    """A private cluster lasts only as long as this command, so there the batch is seen through."""
    from orchestra.cluster.client.batch import Batch
    from orchestra.cluster.client.status import read_batch

    delivery = Delivery(args.out)
    delivery.check(input_paths(args))
    with open_cluster(args) as (store, stack):
        batch = Batch(store, args.batch)
        if not (stack or args.out):
            start(batch)
            _say_state(batch)
            return 0
        from orchestra.cli.attending import attend, start_services
        from orchestra.cluster.ledger.snapshots import read_scenario
        from orchestra.plugins.loading import Plugins, check_loaded

        if stack:
            check_loaded(read_scenario(store, batch.id), Plugins.with_installed(args.plugin).names)
            start_services(stack, args, providers_for(args, read_batch(store, batch.id)[1].spec.providers))
        start(batch)
        return delivery.write(store, attend(store, batch.id, stack))


def providers_for(args: argparse.Namespace, specs: tuple[ProviderSpec, ...]) -> list[ProviderConfig]:
    """Endpoints and keys are never stored, so they must be given again."""
    from orchestra.cluster.ledger.spec import MOCK, ProviderSpec

    if all(spec.model == MOCK for spec in specs):
        return []
    wanted = {spec.key for spec in specs}
    if not (providers := [config for config in providers_from(args) if ProviderSpec.of(config).key in wanted]):
        needed = " and ".join(sorted(f"{spec.name}={spec.answerer}" for spec in specs))
        raise InputError(f"the batch runs on {needed}: pass the --providers or --model that it was started with")
    return providers


def _say_state(batch: Batch) -> None:
    status = batch.status()
    say(f"Batch {batch.id} is {status['state']}, with {status['done']} of {status['total']} rows.")
