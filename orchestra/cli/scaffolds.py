"""The command that lists, shows and resets the states of shared scaffolds."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

from orchestra.cli.access import Commands, add_command, open_cluster, printable, say
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.cluster.ledger.store import Store


def register(commands: Commands) -> None:
    parser = add_command(commands, "scaffolds", tend_states, "list, show or reset the states of shared scaffolds")
    parser.add_argument("action", choices=["list", "show", "reset"])
    parser.add_argument("name", nargs="?", metavar="NAME", help="a state's name, as in `--scaffold glossary:NAME`")
    parser.add_argument("--batch", metavar="BATCH", help="in place of a name: the states that are a batch's own")
    parser.add_argument("--only", metavar="SCAFFOLD", help="show or reset only this scaffold's state")
    parser.add_argument("--json", action="store_true", help="print the list as JSON")


def tend_states(args: argparse.Namespace) -> int:
    if args.action == "list" and (args.name or args.batch or args.only):
        raise InputError("list takes no name, --batch or --only: use show")
    if args.action != "list" and bool(args.name) == bool(args.batch):
        raise InputError(f"{args.action} needs either a state's name or --batch BATCH")
    with open_cluster(args) as (store, _):
        {"list": _list, "show": _show, "reset": _reset}[args.action](store, args)
    return 0


def _list(store: Store, args: argparse.Namespace) -> None:
    from orchestra.answering.subtask.sharing import MAX_SHARED_BYTES
    from orchestra.cluster.sharing.stored import all_states

    states = all_states(store)
    if args.json:
        print(json.dumps(states))
        return
    for each in states:
        owner = each["name"] or f"--batch {each['batch']}"
        print(f"{owner:<24} {each['scaffold']:<16} {each['bytes']:>7,} of {MAX_SHARED_BYTES:,} bytes")
    if not states:
        say("No shared scaffold has a state.")


def _show(store: Store, args: argparse.Namespace) -> None:
    from orchestra.cluster.sharing.stored import unpack_state

    states = {scaffold: unpack_state(scaffold, stored) for scaffold, stored in _chosen(store, args).items()}
    text = json.dumps(states, indent=2, ensure_ascii=False)
    print(text if printable(text) == text else json.dumps(states, indent=2))


def _reset(store: Store, args: argparse.Namespace) -> None:
    chosen = _chosen(store, args)
    store.run("sharing", action="reset", name=args.name or None, batch=args.batch or None, scaffold=args.only or None)
    say(f"Reset {', '.join(chosen) or 'nothing'}. Finished rows, and turns that have begun, keep what they saw.")


def _chosen(store: Store, args: argparse.Namespace) -> dict[str, bytes]:
    from orchestra.cluster.client.status import read_batch
    from orchestra.cluster.sharing.stored import state_names, stored_states

    if args.batch:
        read_batch(store, args.batch)
    elif args.name not in state_names(store):
        raise InputError(f"no state is named {args.name!r}: `orchestra scaffolds list` shows those that there are")
    states = stored_states(store, name=args.name, batch=args.batch)
    if args.only and args.only not in states:
        raise InputError(f"there is no state of {args.only!r}, only of: {', '.join(states) or 'none'}")
    return {args.only: states[args.only]} if args.only else states
