"""Which cluster a command talks to."""

from __future__ import annotations

import argparse
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from orchestra.cli.options import positive
from orchestra.cli.stopping import interrupt, on_stop
from orchestra.errors import ClusterError

if TYPE_CHECKING:
    from orchestra.cluster.ledger.store import Store
    from orchestra.local.launch import ProcessSettings
    from orchestra.local.private_cluster import LocalStack
    from orchestra.local.standby import Standbys
    from orchestra.providers.config import ProviderConfig
    from orchestra.schemas.scenario import Scenario

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
NO_CLUSTER = "no cluster is named: pass --redis URL or set ORCHESTRA_REDIS_URL, or run `orchestra up` in this folder"
SCENARIO_HELP = "a folder of documents, a document, a .json or .yaml scenario, a bundled name, or none"
DEFAULT_CONCURRENCY = 64


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int], help: str, *, redis: bool = True
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, description=help)
    if redis:
        parser.add_argument("--redis", metavar="URL", help="the cluster's Redis (default: $ORCHESTRA_REDIS_URL)")
    parser.set_defaults(run=run)
    return parser


def add_concurrency_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--concurrency",
        type=positive,
        default=DEFAULT_CONCURRENCY,
        metavar="N",
        help="calls at once for each worker (default: %(default)s)",
    )


def add_stack_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workers", type=positive, default=1, metavar="N", help="worker processes of a private cluster (default: 1)"
    )
    add_concurrency_option(parser)


def say(text: str) -> None:
    try:
        print(text, file=sys.stderr)
    except OSError:  # the terminal has closed, and the work must still be wound up
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def need_posix(what: str, alternative: str = "") -> None:
    if sys.platform == "win32":
        remedy = "On Windows, run this command in WSL (`wsl --install` sets it up)"
        raise ClusterError(f"{what} needs Linux or macOS. {remedy}{alternative}")


def printable(text: str) -> str:
    """A model's text must not steer the terminal."""
    return "".join(char if char.isprintable() or char.isspace() else "\ufffd" for char in text.replace("\r", ""))


def named_url(args: argparse.Namespace) -> str | None:
    return args.redis or os.environ.get("ORCHESTRA_REDIS_URL") or None


def live_url(args: argparse.Namespace) -> str:
    """The cluster that is named, or else the private one running in this folder."""
    if url := named_url(args):
        return url
    from orchestra.local.private_cluster import running_url

    if url := running_url():
        return url
    raise ClusterError(NO_CLUSTER)


def process_settings(
    args: argparse.Namespace, url: str, providers: list[ProviderConfig] | None = None
) -> ProcessSettings:
    from orchestra.local.launch import ProcessSettings

    configs = [config.model_dump() for config in providers or ()]
    return ProcessSettings(url, configs, args.verbose, getattr(args, "plugin", []))


def input_paths(args: argparse.Namespace) -> list[Path]:
    """The files that a command reads, which its output must not replace."""
    options = ("scenario", "questions", "providers", "fields", "layout", "into", "library")
    named = [getattr(args, option, None) for option in options]
    return [Path(name) for name in (*named, os.environ.get("ORCHESTRA_PROVIDERS")) if name]


def scenario_from(args: argparse.Namespace) -> Scenario:
    from orchestra.ingest.loading import open_scenario

    outputs = filter(None, (getattr(args, option, None) for option in ("out", "report", "save_layout")))
    _, *inputs = input_paths(args) or [Path()]  # the first is the scenario
    scenario = open_scenario(args.scenario, leave_out=[*inputs, *outputs])
    if scaffolds := getattr(args, "scaffold", None):
        scenario = scenario.model_copy(update={"roles": [role.keeping(scaffolds) for role in scenario.roles]})
    if checker := getattr(args, "checker", None):
        return scenario.model_copy(update={"policy": scenario.policy.model_copy(update={"checker": checker})})
    return scenario


@contextmanager
def head_start(args: argparse.Namespace) -> Iterator[Standbys]:
    """The processes of the private cluster that a new batch will need, if it will need one."""
    from orchestra.local.launch import ADDRESS, controller_command, fake_server_command, redis_program, worker_command
    from orchestra.local.standby import Standbys

    with closing(Standbys()) as standbys:
        if not (args.dry_run or named_url(args) or ADDRESS.exists() or sys.platform == "win32"):
            for _ in range(args.workers):
                standbys.add(worker_command(args.concurrency))
            if not redis_program():
                standbys.add(fake_server_command())
            # Most of a controller's imports are the command's too. A worker's must come after gevent's patches.
            if may_fork := args.owns_process and sys.platform == "linux" and threading.active_count() == 1:
                import_module("orchestra.cluster.client.submission")
            standbys.add(controller_command(), fork=may_fork)
        yield standbys


@contextmanager
def private_cluster(*, lasting: bool = False, standbys: Standbys | None = None) -> Iterator[LocalStack]:
    need_posix("a private cluster", "" if lasting else ", or name a cluster that runs elsewhere with --redis URL")
    from orchestra.cluster.ledger.store import plain_errors
    from orchestra.local.private_cluster import LocalStack

    on_stop(interrupt)
    with LocalStack(lasting=lasting, standbys=standbys) as stack, plain_errors():
        yield stack


@contextmanager
def open_cluster(
    args: argparse.Namespace, *, for_new_batch: bool = False, standbys: Standbys | None = None
) -> Iterator[tuple[Store, LocalStack | None]]:
    """A live cluster; or else this folder's private Redis, started for the block, with the stack that owns it."""
    from orchestra.cluster.ledger.store import Store, plain_errors

    if not (url := named_url(args)):
        from orchestra.local.private_cluster import has_archive, has_stored_batches, running_url

        if not (url := running_url(lasting=for_new_batch)):
            if not (for_new_batch or has_stored_batches() or has_archive()):
                raise ClusterError(NO_CLUSTER)
            with private_cluster(standbys=standbys) as stack:
                if not for_new_batch:
                    stack.restore()
                yield stack.store, stack
            return
    with plain_errors():
        yield Store(url), None
