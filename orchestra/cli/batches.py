"""The commands that put questions in and take rows out: batch, submit and results."""

from __future__ import annotations

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestra.cli.access import (
    SCENARIO_HELP,
    add_command,
    add_stack_options,
    input_paths,
    live_url,
    named_url,
    open_cluster,
    say,
    scenario_from,
)
from orchestra.cli.briefing import add_context_option, add_field_options, brief_from
from orchestra.cli.options import (
    MOCK_NOTICE,
    add_provider_options,
    add_question_options,
    choices_from,
    dollars,
    providers_from,
    seconds,
)
from orchestra.cli.status import tally
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.cli.access import Commands
    from orchestra.cluster.order import Order
    from orchestra.cluster.store import Store
    from orchestra.cluster.submission import Submission


def register(commands: Commands) -> None:
    batch = add_command(commands, "batch", run_batch, "answer a file of questions, and write the rows")
    submit = add_command(commands, "submit", submit_batch, "start a batch on a running cluster, and print its id")
    for parser in (batch, submit):
        parser.add_argument("scenario", metavar="SCENARIO", help=SCENARIO_HELP)
        parser.add_argument("questions", metavar="QUESTIONS", help="a CSV, TSV, XLSX, JSON, JSONL or text file, or -")
        add_question_options(parser)
        add_field_options(parser)
        add_context_option(parser)
        add_provider_options(parser)
        parser.add_argument("--max-cost", type=dollars, metavar="USD", help="the most that the batch may spend")
        parser.add_argument("--priority", type=int, metavar="N", help="higher goes first (default: 0)")
        parser.add_argument(
            "--dry-run", action="store_true", help="print calls, tokens, dollars and time; call nothing"
        )
        parser.add_argument("--no-cache", action="store_true", help="neither use nor keep cached replies")
        parser.add_argument(
            "--patience",
            type=seconds,
            metavar="SECONDS",
            help="how long rows wait when every provider is down (default: 3600)",
        )
    add_stack_options(batch)

    results = add_command(commands, "results", write_results, "write a batch's rows, in input order")
    results.add_argument("batch", metavar="BATCH")
    results.add_argument("--wait", action="store_true", help="wait until the batch has finished")
    for parser in (batch, results):
        parser.add_argument(
            "-o", "--out", type=Path, required=parser is results, help="the result file; its suffix picks the format"
        )


def _order(args: argparse.Namespace) -> Order:
    from orchestra.cluster.order import Order
    from orchestra.cluster.submission import Terms

    terms = Terms(args.max_cost, args.priority, args.patience)
    choices, providers = choices_from(args), providers_from(args)
    brief = brief_from(args)
    return Order(scenario_from(args), args.questions, choices, providers, terms, not args.no_cache, brief, args.plugin)


def _submission(order: Order, store: Store | None) -> Submission:
    from orchestra.cluster.spec import MOCK

    submission = order.submission(store, warn=lambda warning: say(f"warning: {warning}"))
    if not order.providers and all(pin.model == MOCK for pin in submission.spec.pins):
        say(MOCK_NOTICE)
    return submission


def dry_run(args: argparse.Namespace) -> int:
    from orchestra.cluster.estimate import Estimate
    from orchestra.cluster.local_stack import has_stored_batches, running_url
    from orchestra.plugins.loading import Plugins

    order = _order(args)
    has_cluster = named_url(args) or running_url() or has_stored_batches()
    with open_cluster(args) if has_cluster else nullcontext((None, None)) as (store, _):
        submission = _submission(order, store)
        estimate = Estimate(order.scenario, submission.spec.pins, None if args.no_cache else store)
        estimate.rehearse(submission.questions(), Plugins.with_installed(args.plugin))
    print(*estimate.lines(args.max_cost), sep="\n")
    return 0


def submit_batch(args: argparse.Namespace) -> int:
    from orchestra.cluster.batch import Batch
    from orchestra.cluster.store import Store, plain_errors

    if args.dry_run:
        return dry_run(args)
    order = _order(args)
    with plain_errors():
        store = Store(live_url(args))
        batch = Batch(store, _submission(order, store).submit(store, order.terms))
        print(batch.id)
        if (bottleneck := batch.status()["bottleneck"]) and bottleneck["name"] in ("no_controller", "no_worker"):
            say(f"waiting: {bottleneck['detail']}")
    return 0


def run_batch(args: argparse.Namespace) -> int:
    from orchestra.cli.attending import attend, start_services
    from orchestra.cluster.batch import control
    from orchestra.cluster.journal import Journal
    from orchestra.cluster.view import ClusterView
    from orchestra.sheets.results import check_output

    if args.out:
        check_output(args.out, input_paths(args))
    if args.dry_run:
        return dry_run(args)
    if not args.out:
        raise InputError("name the result file with -o")
    order = _order(args)
    with open_cluster(args, for_new_batch=True) as (store, stack):
        submission = _submission(order, store)
        if stack:
            start_services(stack, args, order.providers)
        journal = Journal(submission.fingerprint) if stack and not stack.is_durable else None
        if batch_id := submission.find_unfinished(ClusterView.read(store)):
            say(f"Continuing batch {batch_id}.")
            control(store, batch_id, "resume", order.terms.settings(submission.spec.pins))
        elif journal:
            batch_id = submission.submit(store, order.terms, journal.finished(), journal.spent_usd)
        else:
            batch_id = submission.submit(store, order.terms)
        status = attend(store, batch_id, stack)
        exit_status = write_rows_of(store, status, args.out)
        if journal and exit_status == 0:
            journal.discard()
        elif exit_status:
            again = "the same command" if journal else f"`orchestra retry {batch_id}`"
            remedy = " with a higher --max-cost" if status["rows"]["over_budget"] else ""
            say(f"To rerun the other rows, run {again}{remedy}.")
    return exit_status


def write_results(args: argparse.Namespace) -> int:
    from orchestra.cluster.batch import Batch
    from orchestra.sheets.results import check_output

    check_output(args.out, input_paths(args))
    with open_cluster(args) as (store, stopped_stack):
        batch = Batch(store, args.batch)
        if args.wait and not stopped_stack:
            from orchestra.cli.progress import follow

            follow(batch)
        return write_rows_of(store, batch.status(), args.out)


def write_rows_of(store: Store, status: dict[str, Any], out: Path | None) -> int:
    """Write a batch's rows and sum it up. Returns the exit status."""
    from orchestra.cluster.batch import Batch
    from orchestra.cluster.status import GOOD_STATUSES, read_batch
    from orchestra.sheets.results import write_rows

    if out:
        write_rows(out, Batch(store, status["id"]).rows(), read_batch(store, status["id"])[1].spec.layout)
    say(f"Batch {status['id']}: {tally(status)}.{f' Wrote {out}.' if out else ''}")
    if status["state"] != "finished":
        say(f"The batch is {status['state']}: only {status['done']} of its {status['total']} rows are there.")
    return 0 if sum(status["rows"][good] for good in GOOD_STATUSES) == status["total"] else 1
