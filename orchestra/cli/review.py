"""The `review` command: a batch's Review page, with whatever must run behind it."""

from __future__ import annotations

import argparse
import os
import socket
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from orchestra.cli.access import (
    Commands,
    add_command,
    add_stack_options,
    named_url,
    need_posix,
    open_cluster,
    process_settings,
    say,
)
from orchestra.cli.control import providers_for
from orchestra.cli.options import add_provider_options, port
from orchestra.cli.services import FLOWER_PORT
from orchestra.cli.stopping import interrupt, on_stop
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.cluster.ledger.store import Store
    from orchestra.cluster.ledger.view import BatchView
    from orchestra.local.private_cluster import LocalStack
    from orchestra.local.processes import Child

LOOPBACK = "127.0.0.1"


def register(commands: Commands) -> None:
    parser = add_command(commands, "review", review, "approve, edit or reject a batch's answers in the browser")
    parser.add_argument("batch", metavar="BATCH", nargs="?", help="default: the latest")
    parser.add_argument("--port", type=port, help=f"the page's port (default: {FLOWER_PORT}, or else a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_provider_options(parser)
    add_stack_options(parser)


def review(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.status import read_batch
    from orchestra.local.launch import ARCHIVE_VARIABLE, flower_command, redis_program
    from orchestra.local.processes import Child

    need_posix("the dashboard")
    on_stop(interrupt)
    page_port = _choose_port(args.port)
    with open_cluster(args) as (store, stack), ExitStack() as cleanup:
        _, batch = read_batch(store, args.batch or _latest(store))
        if stack:
            _start_workers(stack, args, batch)
        environment = process_settings(args, store.url).environment()
        if not (named_url(args) or redis_program()):
            environment[ARCHIVE_VARIABLE] = "1"
        log_file = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "dashboard.log")
        dashboard = Child("the dashboard", flower_command(LOOPBACK, page_port), environment, log_file)
        cleanup.callback(dashboard.kill)
        _await_page(dashboard, page_port)
        url = f"http://{LOOPBACK}:{page_port}/batches/{batch.id}/review"
        with suppress(KeyboardInterrupt):
            print(url, flush=True)
            say("Decisions are saved as you make them. Ctrl-C closes the page.")
            if not args.no_browser:
                _open_browser(url)
            while True:
                dashboard.keep_alive()
                if stack:
                    stack.keep_alive()
                time.sleep(0.5)
        if stack:
            stack.drain()
        with suppress(InputError):  # it was deleted meanwhile
            if unexported := read_batch(store, batch.id)[1].count("unexported"):
                say(f"Decisions not yet exported: {unexported:,}. `orchestra results {batch.id} -o FILE` uses them.")
    return 0


def _latest(store: Store) -> str:
    from orchestra.cluster.client.status import cluster_status

    if not (batches := cluster_status(store)["batches"]):
        raise InputError("there is no batch to review: `orchestra batch` and `orchestra fill` make one")
    return str(batches[0]["id"])


def _choose_port(wanted: int | None) -> int:
    for candidate in [wanted] if wanted else [FLOWER_PORT, 0]:
        with suppress(OSError), socket.create_server((LOOPBACK, candidate)) as probe:
            return int(probe.getsockname()[1])
    raise InputError(f"cannot listen on port {wanted}: choose another --port")


def _start_workers(stack: LocalStack, args: argparse.Namespace, batch: BatchView) -> None:
    """They are needed only to ask again."""
    from orchestra.cli.attending import start_services
    from orchestra.cluster.ledger.snapshots import read_scenario
    from orchestra.plugins.loading import Plugins, check_loaded

    if batch.state != "finished":
        say(f"note: the batch has {batch.count('done')} of its {batch.count('total')} rows; `orchestra resume` goes on")
    try:
        providers = providers_for(args, batch.spec.providers)
        check_loaded(read_scenario(stack.store, batch.id), Plugins.with_installed(args.plugin).names)
    except InputError as lack:
        say(f"note: rows cannot be asked again, as {lack}")
    else:
        start_services(stack, args, providers)


def _await_page(dashboard: Child, page_port: int) -> None:
    while dashboard.is_running:
        with suppress(OSError), socket.create_connection((LOOPBACK, page_port), timeout=1):
            return
        time.sleep(0.1)
    raise dashboard.failure()


def _open_browser(url: str) -> None:
    import threading
    import webbrowser

    # With no desktop, `webbrowser` would put a text browser in this terminal.
    if sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some return only when closed
