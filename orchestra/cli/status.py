"""The `status` command, and how a batch's figures are put into words."""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from orchestra.analysis.score import yields
from orchestra.cli.access import Commands, add_command, open_cluster, printable
from orchestra.text.money import dollars
from orchestra.text.rates import rate

WATCH_EVERY_S = 1
CLEAR_SCREEN = "\x1b[H\x1b[J"


def register(commands: Commands) -> None:
    parser = add_command(commands, "status", show_status, "show the batches, providers and workers, or one batch")
    parser.add_argument("batch", metavar="BATCH", nargs="?")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--watch", action="store_true", help="refresh every second, until the batch ends or Ctrl-C")


def show_status(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.status import batch_status, cluster_status, read_batch

    with open_cluster(args) as (store, stopped_stack):
        while True:
            status = batch_status(*read_batch(store, args.batch)) if args.batch else cluster_status(store)
            if args.json:
                print(json.dumps(status, indent=None if args.watch else 2), flush=True)
            else:
                text = "\n".join(_batch_lines(status) if args.batch else _cluster_lines(status))
                print(CLEAR_SCREEN * (args.watch and sys.stdout.isatty()) + text, flush=True)
            if not args.watch or stopped_stack or status.get("state") == "finished":
                return 0
            time.sleep(WATCH_EVERY_S)


def money(batch: dict[str, Any]) -> str:
    if batch["cost_usd"] is None:
        return "cost unknown (no price)"
    cap = "" if batch["max_cost_usd"] is None else f" of {dollars(batch['max_cost_usd'])}"
    return f"{dollars(batch['cost_usd'])}{cap}"


def waiting(batch: dict[str, Any]) -> list[dict[str, Any]]:
    """What waits for each provider's batch API."""
    return list(batch.get("batch_api", {}).get("waiting", ()))


def is_deferring(batch: dict[str, Any]) -> bool:
    return "batch_api" in batch and not batch["batch_api"]["is_past_deadline"]


def progress(batch: dict[str, Any]) -> str:
    parts = [each["summary"] for each in waiting(batch)]
    return ", ".join([*parts, *([] if is_deferring(batch) else [pace(batch)]), money(batch)])


def pace(batch: dict[str, Any]) -> str:
    left = "?" if batch["seconds_left"] is None else timedelta(seconds=batch["seconds_left"])
    return f"{rate(batch['rows_per_s'])} rows/s, {left} left"


def explained(bottleneck: dict[str, str]) -> str:
    return f"{bottleneck['detail']}. {bottleneck['remedy']}"


def standing(batch: dict[str, Any]) -> str:
    """Its state, or how it ended if that was not well."""
    ending = batch.get("ending", "complete")
    return "indexing" if "indexing" in batch else batch["state"] if ending == "complete" else ending


def tally(batch: dict[str, Any]) -> str:
    rows = ", ".join(f"{count} {status}" for status, count in batch["rows"].items() if count) or "no rows yet"
    cached = f" and {batch['cached_calls']} from the cache" if batch["cached_calls"] else ""
    graded = f"; {_graded(batch['grade'])}" if "grade" in batch else ""
    doubts = f"; {batch['for_review']} for review" if batch["for_review"] else ""
    is_mixed = len(set(batch["models"].values())) > 1
    mock = f"; {'some may be ' * is_mixed}mock answers, not a model's" if batch["mock"] else ""
    return f"{rows}{doubts}; {batch['calls']} calls{cached}; {money(batch)}{graded}{mock}"


def reviewed(decisions: dict[str, int]) -> str:
    return f"{decisions['total']:,}, of which {decisions['unexported']:,} not yet exported"


def _graded(grade: dict[str, Any]) -> str:
    return ", ".join([f"accuracy {grade['accuracy']:.1%} ({grade['correct']} of {grade['graded']})", *yields(grade)])


def _batch_lines(batch: dict[str, Any]) -> Iterator[str]:
    speed = f", {pace(batch)}" if batch["state"] == "running" and not is_deferring(batch) else ""
    yield f"{batch['id']}  {batch['scenario']}  {standing(batch)}  {batch['done']}/{batch['total']} rows{speed}"
    models = ", ".join(dict.fromkeys(batch["models"].values()))
    yield printable(f"  {batch['questions_file'] or 'questions'} on {models}, submitted {batch['submitted_at']}")
    yield f"  {tally(batch)}"
    if "batch_api" in batch:
        yield from _deferral_lines(batch)
    if "decisions" in batch:
        yield f"  decisions: {reviewed(batch['decisions'])}"
    if batch["bottleneck"]:
        yield printable(f"  held back by: {explained(batch['bottleneck'])}")


def _deferral_lines(batch: dict[str, Any]) -> Iterator[str]:
    deadline = batch["batch_api"]["deadline_at"]
    held = f"; {dollars(batch['held_usd'])} is held for its calls" if batch["held_usd"] else ""
    yield f"  through the batch API{f', and live from {deadline}' if deadline else ''}{held}"
    yield from map(_waiting_line, waiting(batch))


def _waiting_line(entry: dict[str, Any]) -> str:
    since = f" (since {entry['since']})" if entry["since"] else ""
    return f"  waiting: {entry['summary']}{since}"


def _provider_lines(provider: dict[str, Any]) -> Iterator[str]:
    limit = provider["learned_rpm"] or provider["rpm"]
    calls = f"{provider['calls_per_minute']}{f' of {limit:g}' if limit else ''} calls/min"
    yield (
        f"{provider['name']} ({provider['model']})  {provider['state'].replace('_', ' ')}  "
        f"{provider['in_flight']} in flight, {calls}, {provider['errors']} errors"
    )
    if "waiting" in provider:
        yield _waiting_line(provider["waiting"])
    if provider["reason"]:
        yield f"  {provider['reason']}; next probe from {provider['until']}"
    if provider["remedy"]:
        yield f"  {provider['remedy']}"


def _cluster_lines(status: dict[str, Any]) -> Iterator[str]:
    sections = {
        "Batches": [line for batch in status["batches"] for line in _batch_lines(batch)],
        "Providers": [line for provider in status["providers"] for line in _provider_lines(provider)],
        "Controllers": [controller["name"] for controller in status["controllers"]],
        "Workers": [
            f"{worker['name']}  {worker['slots']} slots for {', '.join(worker['providers']) or 'offline mocks'}"
            for worker in status["workers"]
        ],
    }
    for title, lines in sections.items():
        yield f"{title}:{'' if lines else ' none'}"
        yield from (f"  {line}" for line in lines)
    yield from (f"warning: {warning}" for warning in status["warnings"])
