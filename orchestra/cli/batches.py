"""The commands that put questions in and take rows out: batch, submit and results."""

from __future__ import annotations

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from orchestra.cli.access import (
    SCENARIO_HELP,
    Commands,
    add_command,
    add_stack_options,
    head_start,
    input_paths,
    live_url,
    named_url,
    open_cluster,
    printable,
    say,
    scenario_from,
)
from orchestra.cli.briefing import add_context_option, add_field_options, add_scope_options, brief_from, scoping_from
from orchestra.cli.delivery import Delivery
from orchestra.cli.options import (
    MOCK_NOTICE,
    add_max_age_option,
    add_provider_options,
    add_question_options,
    choices_from,
    dollars,
    duration,
    providers_from,
    seconds,
)
from orchestra.cli.status import explained
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.cluster.client.submission import Submission
    from orchestra.cluster.ledger.store import Store
    from orchestra.local.standby import Standbys
    from orchestra.sheets.questions import Questions


def register(commands: Commands) -> None:
    batch = add_command(commands, "batch", run_batch, "answer a file of questions, and write the rows")
    submit = add_command(commands, "submit", submit_batch, "start a batch on a running cluster, and print its id")
    for parser in (batch, submit):
        parser.add_argument("scenario", metavar="SCENARIO", help=SCENARIO_HELP)
        parser.add_argument("questions", metavar="QUESTIONS", help="a CSV, TSV, XLSX, JSON, JSONL or text file, or -")
        add_question_options(parser)
        add_field_options(parser)
        add_context_option(parser)
        add_scope_options(parser)
        add_batch_options(parser)
    add_stack_options(batch)

    results = add_command(commands, "results", write_results, "write a batch's rows, in input order")
    results.add_argument("batch", metavar="BATCH")
    results.add_argument("--wait", action="store_true", help="wait until the batch has finished")
    results.add_argument(
        "--into", type=Path, metavar="WORKBOOK", help="write a filled copy of a `fill` batch's workbook"
    )
    results.add_argument("--approved-only", action="store_true", help="leave every answer empty but the approved")
    for parser in (batch, results):
        parser.add_argument("--report", type=Path, metavar="PAGE", help="write an HTML page of the rows too")
        parser.add_argument(
            "-o", "--out", type=Path, required=parser is results, help="the result file; its suffix picks the format"
        )


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    add_provider_options(parser)
    parser.add_argument("--max-cost", type=dollars, metavar="USD", help="the most that the batch may spend")
    parser.add_argument(
        "--batch-api", action="store_true", help="use the providers' batch APIs: half price, but may take a day or more"
    )
    parser.add_argument(
        "--deadline",
        type=duration,
        metavar="DURATION",
        help="with --batch-api: after this long, such as 90m or 6h, answer the rest live",
    )
    parser.add_argument("--library", type=Path, metavar="LIBRARY", help="reuse the approved answers in this file")
    add_max_age_option(parser)
    parser.add_argument("--priority", type=int, metavar="N", help="higher goes first (default: 0)")
    parser.add_argument("--dry-run", action="store_true", help="print calls, tokens, dollars and time; call nothing")
    parser.add_argument("--no-cache", action="store_true", help="neither use nor keep cached replies")
    parser.add_argument(
        "--patience",
        type=seconds,
        metavar="SECONDS",
        help="how long rows wait when every provider is down (default: 3600)",
    )


def submission_from(args: argparse.Namespace, questions: Questions | None = None) -> Submission:
    """By default, the questions are those of the file that the command names."""
    from orchestra.cluster.client.submission import Submission
    from orchestra.sheets.questions import QuestionFile

    configs, brief = providers_from(args), brief_from(args)
    questions = questions or QuestionFile(args.questions, choices_from(args))
    for note in questions.notes:
        say(printable(f"note: {note}"))
    settings = (args.max_cost, args.priority, args.patience, scoping_from(args), args.library, args.max_age)
    submission = Submission(
        scenario_from(args),
        questions,
        configs,
        brief,
        args.plugin,
        not args.no_cache,
        *settings,
        batch_api=args.batch_api,
        deadline_s=args.deadline,
    )
    for note in submission.questions.notes if isinstance(questions, QuestionFile) else ():  # a form takes no scope
        say(printable(f"note: {note}"))
    return submission


def _prepare(submission: Submission, store: Store | None) -> None:
    from orchestra.cluster.ledger.spec import MOCK

    submission.prepare(store, warn=lambda warning: say(f"warning: {warning}"))
    if not submission.configs and all(provider.model == MOCK for provider in submission.spec.providers):
        say(MOCK_NOTICE)


def dry_run(args: argparse.Namespace, submission: Submission) -> int:
    from orchestra.cluster.client.estimate import Estimate
    from orchestra.local.private_cluster import has_stored_batches, running_url
    from orchestra.plugins.loading import Plugins

    has_cluster = named_url(args) or running_url() or has_stored_batches()
    with open_cluster(args) if has_cluster else nullcontext((None, None)) as (store, _):
        _prepare(submission, store)
        estimate = Estimate.of(submission, store, Plugins.with_installed(args.plugin))
    print(*estimate.lines(args.max_cost), sep="\n")
    return 0


def submit_batch(args: argparse.Namespace) -> int:
    from orchestra.cli.rerunning import say_earlier_spend
    from orchestra.cluster.client.batch import Batch
    from orchestra.cluster.ledger.store import Store, plain_errors

    submission = submission_from(args)
    if args.dry_run:
        return dry_run(args, submission)
    with plain_errors():
        store = Store(live_url(args))
        _prepare(submission, store)
        say_earlier_spend(submission.earlier_batches(store))
        batch = Batch(store, submission.submit(store))
        print(batch.id)
        if (bottleneck := batch.status()["bottleneck"]) and bottleneck["name"] in ("no_controller", "no_worker"):
            say(f"waiting: {explained(bottleneck)}")
    return 0


def run_batch(args: argparse.Namespace) -> int:
    if not (args.out or args.dry_run):
        raise InputError("name the result file with -o")
    with head_start(args) as standbys:
        delivery = Delivery(args.out, report=args.report)
        delivery.check(input_paths(args))
        submission = submission_from(args)
        return dry_run(args, submission) if args.dry_run else see_through(args, submission, delivery, standbys)


def see_through(args: argparse.Namespace, submission: Submission, delivery: Delivery, standbys: Standbys) -> int:
    """Start the batch, or go on with it, and deliver its rows. Returns the exit status."""
    from orchestra.cli.attending import attend, start_services
    from orchestra.cli.rerunning import adopt_or_start, say_left_waiting
    from orchestra.cluster.client.batch import control
    from orchestra.cluster.client.exports import keep_workbook
    from orchestra.cluster.ledger.spec import price_warnings
    from orchestra.local.journal import Journal

    with open_cluster(args, for_new_batch=True, standbys=standbys) as (store, stack):
        _prepare(submission, store)
        if stack:
            start_services(stack, args, submission.configs)
        journal = Journal(submission.fingerprint) if stack and not stack.is_durable else None
        batch_id = adopt_or_start(store, submission, stack, journal)
        if stack:
            say_left_waiting(store, batch_id)
        if delivery.into and not keep_workbook(store, batch_id, delivery.into):
            say(f"note: {delivery.into} is too large to store, so only `orchestra results --into` can fill it later")
        status = attend(store, batch_id, stack)
        exit_status = delivery.write(store, status)
        left_open = {"journal": submission.fingerprint if exit_status else ""} if journal else None
        control(store, batch_id, "written", left_open, is_delivered=True)
        if stack:
            stack.save()
        if journal and exit_status == 0:
            journal.close_as_delivered()
        elif status["rows"]["over_budget"] and (warnings := price_warnings(submission.spec.providers)):
            say(printable(f"Check the providers file: {warnings[0]}."))
        elif exit_status:
            again = "the same command" if journal else f"`orchestra retry {batch_id}`"
            remedy = " with a higher --max-cost" if status["rows"]["over_budget"] else ""
            if delivery.into and not journal:
                remedy += f", then `orchestra results {batch_id} -o {delivery.out} --into {delivery.into}`"
            say(f"To rerun the other rows, run {again}{remedy}.")
        say(f"To review the answers, run `orchestra review {batch_id}`{' with the same --redis' * bool(args.redis)}.")
    return exit_status


def write_results(args: argparse.Namespace) -> int:
    from orchestra.cluster.client.batch import Batch

    delivery = Delivery(args.out, args.into, args.report, args.approved_only)
    delivery.check(input_paths(args))
    with open_cluster(args) as (store, stopped_stack):
        batch = Batch(store, args.batch)
        if args.wait and not stopped_stack:
            from orchestra.cli.progress import follow

            follow(batch)
        return delivery.write(store, batch.status())
