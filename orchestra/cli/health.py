"""The `health` command, for a container's or a supervisor's health check."""

from __future__ import annotations

import argparse
import socket

from orchestra.cli.access import Commands, add_command, live_url, say
from orchestra.errors import ClusterError


def register(commands: Commands) -> None:
    parser = add_command(commands, "health", check_health, "exit 0 if a controller or worker is alive on this host")
    parser.add_argument("kind", choices=("controller", "worker"))
    parser.add_argument(
        "--liveness",
        action="store_true",
        help="fail only if a restart could help: Redis has heartbeats, but none from here",
    )


def _give_up() -> None:
    raise ClusterError("Redis does not answer, or is still loading its data")


def check_health(args: argparse.Namespace) -> int:
    from orchestra.cluster.ledger.store import Store, plain_errors

    url, host = live_url(args), socket.gethostname()
    try:
        with plain_errors():
            names = Store(url, on_outage=_give_up).live_members()
    except ClusterError as error:
        say(f"unhealthy: {error}")
        return 0 if args.liveness else 1
    if here := [name for name in names if name.startswith(f"{args.kind}-") and name.endswith(f"@{host}")]:
        print(*here, sep="\n")
        return 0
    say(f"unhealthy: no live {args.kind} on {host}")
    # With no heartbeat at all, Redis is more likely refusing them than every process is frozen.
    return 0 if args.liveness and not names else 1
