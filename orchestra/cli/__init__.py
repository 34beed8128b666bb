"""The `orchestra` command: parse, call, print. It may use any package but `web`.

Each module declares its commands in `register`, and imports what they need only when one runs.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from orchestra import __version__
from orchestra.cli import (
    batches,
    context,
    control,
    episodes,
    fill,
    health,
    ingest,
    library,
    local,
    providers,
    review,
    scaffolds,
    services,
    status,
    upkeep,
)
from orchestra.errors import OrchestraError
from orchestra.local.tuning import tune_process
from orchestra.logs import JSON_VARIABLE, configure_logging

INTERRUPTED = 130
GROUPS = {
    "answer questions": ("batch", "fill", "submit", "review", "results", "episodes", "library"),
    "steer a batch": ("status", "pause", "resume", "cancel", "retry", "delete"),
    "run a cluster": ("up", "controller", "worker", "flower", "health", "providers", "cache", "scaffolds", "settings"),
    "make and check scenarios": ("ingest", "list", "validate", "export", "inspect"),
    "try a scenario in one process": ("run", "eval", "context"),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="orchestra",
        description="Answer a file of questions from a knowledge base, with sources.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"orchestra {__version__}")
    verbose_help = "log each phase to stderr (-vv for details)"
    parser.add_argument("-v", "--verbose", action="count", default=0, help=verbose_help)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", help="one of those below")
    for module in (
        fill,
        ingest,
        batches,
        review,
        library,
        status,
        control,
        services,
        health,
        providers,
        upkeep,
        scaffolds,
        local,
        context,
        episodes,
    ):
        module.register(commands)
    for command in commands.choices.values():
        command.add_argument("-v", "--verbose", action="count", default=argparse.SUPPRESS, help=verbose_help)
    for command in (parser, *commands.choices.values()):
        command.add_argument("--log-json", action="store_true", default=argparse.SUPPRESS, help="log JSON lines")
    parser.epilog = "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:<12}{commands.choices[name].description}" for name in names)])
        for title, names in GROUPS.items()
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    args.owns_process = argv is None  # else another program is calling
    if args.owns_process:
        tune_process()
    if getattr(args, "log_json", False):
        os.environ[JSON_VARIABLE] = "1"  # for the processes that this one starts, too
    configure_logging(args.verbose)
    try:
        return int(args.run(args))
    except BrokenPipeError:
        # The reader left, as `head` does. Without this, Python reports the pipe again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OrchestraError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED
