"""The `episodes` command: a batch's calls, for fine-tuning or rewards."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from orchestra.cli.access import Commands, add_command, input_paths, open_cluster, say
from orchestra.cli.options import add_plugin_option
from orchestra.errors import InputError


def register(commands: Commands) -> None:
    parser = add_command(commands, "episodes", write_episodes, "write each row's model and tool calls as an episode")
    parser.add_argument("batch", metavar="BATCH")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="OUT.jsonl", help="one episode a line")
    add_plugin_option(parser)


def write_episodes(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.batch import Batch
    from orchestra.sheets.results import check_output, replacing

    if args.out.suffix.lower() != ".jsonl":
        raise InputError(f"{args.out}: the name of an episode file must end in .jsonl")
    check_output(args.out, [*input_paths(args), *map(Path, args.plugin)])
    written = changed = 0
    with open_cluster(args) as (store, _), replacing(args.out) as file:
        batch = Batch(store, args.batch)
        total = batch.status()["total"]
        for episode in batch.episodes(plugins=args.plugin):
            file.write(json.dumps(episode.to_dict(), separators=(",", ":")).encode() + b"\n")
            written += 1
            changed += not episode.metadata["as_sent"]
    say(f"Wrote {written} episode(s) to {args.out}.")
    if written < total:
        say(f"The batch has not finished: only {written} of its {total} rows are there.")
    if changed:
        say(
            f"warning: {changed} episode(s) lack prompts that could not be rebuilt as they were sent. "
            "Give --plugin the modules that the workers had, and use their version of Orchestra."
        )
    return 1 if changed or written < total else 0
