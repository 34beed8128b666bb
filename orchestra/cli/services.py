"""The commands that run a part of the cluster: controller, worker, flower and up."""

from __future__ import annotations

import argparse
import os
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from orchestra.cli.access import (
    Commands,
    add_command,
    add_concurrency_option,
    add_stack_options,
    live_url,
    need_posix,
    private_cluster,
    process_settings,
    say,
)
from orchestra.cli.options import MOCK_NOTICE, add_plugin_option, add_provider_options, dollars, port, providers_from
from orchestra.cli.stopping import on_stop
from orchestra.errors import InputError
from orchestra.local.tuning import lasting_imports
from orchestra.logs import announcements

if TYPE_CHECKING:
    from orchestra.local.launch import ProcessSettings

FLOWER_PORT = 5555


def register(commands: Commands) -> None:
    add_command(commands, "controller", run_controller, "run a controller, which plans and recovers work")

    worker = add_command(commands, "worker", run_worker, "run one worker process")
    worker.add_argument(
        "--provider", action="append", default=[], metavar="NAME", help="serve only this one (repeatable)"
    )
    add_concurrency_option(worker)

    flower = add_command(commands, "flower", run_flower, "run the Flower dashboard")
    flower.add_argument(
        "--address",
        default="127.0.0.1",
        help="where to listen (default: %(default)s); beyond loopback, set ORCHESTRA_FLOWER_LOGIN=user:password",
    )

    add_plugin_option(flower)

    help = "run Redis, a controller, workers and Flower on this machine, until Ctrl-C"
    up = add_command(commands, "up", run_everything, help, redis=False)
    add_stack_options(up)
    for parser in (worker, up):
        add_provider_options(parser)
    for parser in (flower, up):
        parser.add_argument("--port", type=port, default=FLOWER_PORT, help="Flower's port (default: %(default)s)")
        parser.add_argument(
            "--scenario",
            action="append",
            default=[],
            metavar="NAME=PATH",
            help="offer this scenario or folder to the browser and the HTTP API (repeatable)",
        )
        parser.add_argument(
            "--max-batch-cost",
            type=dollars,
            metavar="USD",
            help="the most that such a batch may spend",
        )


def run_controller(args: argparse.Namespace) -> int:
    from orchestra.local.standby import stand_by

    with lasting_imports():
        from orchestra.cluster.ledger.store import Store
        from orchestra.cluster.scheduling.controller import Controller

    stand_by()
    store = Store(live_url(args))
    process_settings(args, store.url).configure_logging()
    for warning in store.warnings():
        announcements.warning("%s", warning)
    stop = threading.Event()
    on_stop(stop.set, then_die=True)
    Controller(store).run(stop)
    return 0


def run_worker(args: argparse.Namespace) -> int:
    from orchestra.local.launch import worker_command

    need_posix("a worker")
    providers = providers_from(args)
    names = [config.name for config in providers]
    if unknown := [name for name in args.provider if name not in names]:
        raise InputError(
            f"no provider is named {', '.join(unknown)}; --providers and --model give {', '.join(names) or 'none'}"
        )
    if not providers:
        announcements.info(MOCK_NOTICE)
    served = [config for config in providers if config.name in (args.provider or names)]
    _become(worker_command(args.concurrency), process_settings(args, live_url(args), served))


def run_flower(args: argparse.Namespace) -> int:
    from orchestra.local.launch import flower_command

    need_posix("the dashboard")
    settings = replace(process_settings(args, live_url(args)), offer=_offer(args))
    _become(flower_command(args.address, args.port), settings)


def run_everything(args: argparse.Namespace) -> int:
    providers = providers_from(args)
    if not providers:
        say(MOCK_NOTICE)
    offer = _offer(args)
    with private_cluster(lasting=True) as stack:
        stack.restore()
        settings = process_settings(args, stack.store.url, providers)
        stack.start_services(settings, args.workers, args.concurrency)
        stack.start_flower(replace(settings, offer=offer), args.port)
        say(f"Flower: http://127.0.0.1:{args.port}\nCommands run in this folder use this cluster. Ctrl-C stops it.")
        if not stack.is_durable:
            say("Neither redis-server nor valkey-server is on PATH, so only finished batches outlast this command.")
        try:
            while True:
                stack.keep_alive()
                time.sleep(0.5)
        except KeyboardInterrupt:
            say("Stopping once the calls in flight end (Ctrl-C again to stop now).")
            stack.drain()
    return 0


def _offer(args: argparse.Namespace) -> dict[str, Any]:
    if not args.scenario and args.max_batch_cost is None:
        return {}
    from orchestra.local.offer import Offer

    return Offer.checked(args.scenario, args.max_batch_cost).model_dump()


def _become(command: list[str], settings: ProcessSettings) -> NoReturn:
    os.execve(command[0], command, settings.environment())
