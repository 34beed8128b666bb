"""The commands that look after what all batches share: cache and settings."""

from __future__ import annotations

import argparse
import json

from orchestra.cli.access import Commands, add_command, open_cluster, say


def register(commands: Commands) -> None:
    cache = add_command(commands, "cache", tend_cache, "show the size of the reply cache, or empty it")
    cache.add_argument("action", choices=["status", "clear"])
    settings = add_command(commands, "settings", change_settings, "show or change what the cluster keeps")
    settings.add_argument("--keep-days", type=float, metavar="N", help="how long finished batches are kept")
    settings.add_argument("--cache-limit-mb", type=float, metavar="N", help="the most that cached replies may take")
    for parser in (cache, settings):
        parser.add_argument("--json", action="store_true", help="print JSON")


def tend_cache(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.upkeep import MEGABYTE, cache_status, clear_cache

    with open_cluster(args) as (store, _):
        status = cache_status(store)
        held = f"{status['replies']:,} replies, {status['bytes'] / MEGABYTE:,.1f} MB"
        if args.action == "clear":
            clear_cache(store)
            say(f"Removed {held}. Those calls will be paid for when they are next made.")
            if args.json:
                print(json.dumps(cache_status(store)))
        else:
            print(json.dumps(status) if args.json else f"{held} of at most {status['limit_bytes'] / MEGABYTE:,g} MB")
    return 0


def change_settings(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.upkeep import settings

    with open_cluster(args) as (store, _):
        values = settings(store, args.keep_days, args.cache_limit_mb)
    lines = (f"{name.replace('_', '-')}: {value:g}" for name, value in values.items())
    print(json.dumps(values) if args.json else "\n".join(lines))
    return 0
