"""The `fill` command: a batch whose questions come from a workbook, and whose answers go into a copy of it."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from orchestra.cli.access import (
    SCENARIO_HELP,
    Commands,
    add_command,
    add_stack_options,
    head_start,
    input_paths,
    printable,
    say,
)
from orchestra.cli.batches import add_batch_options, dry_run, see_through, submission_from
from orchestra.cli.briefing import add_instruction_option
from orchestra.cli.delivery import Delivery
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.cluster.client.submission import Submission
    from orchestra.forms.layout import FormLayout


def register(commands: Commands) -> None:
    parser = add_command(commands, "fill", fill, "answer a questionnaire, in a copy of its own workbook")
    parser.add_argument("scenario", metavar="SCENARIO", help=SCENARIO_HELP)
    parser.add_argument("into", metavar="WORKBOOK", type=Path, help="an .xlsx or .xlsm file; it is never changed")
    parser.add_argument("-o", "--out", type=Path, metavar="FILLED", help="the copy to write")
    parser.add_argument("--report", type=Path, metavar="PAGE", help="an HTML page of sources, doubts and costs")
    parser.add_argument("--sheet", action="append", default=[], metavar="NAME", help="only this sheet (repeatable)")
    parser.add_argument("--layout", type=Path, metavar="FILE", help="where questions and answers are, if not as found")
    parser.add_argument("--save-layout", type=Path, metavar="FILE", help="write the layout as YAML or JSON, to edit")
    parser.add_argument("--overwrite", action="store_true", help="also replace answer cells that hold text")
    add_instruction_option(parser)
    add_batch_options(parser)
    add_stack_options(parser)


def fill(args: argparse.Namespace) -> int:
    if not (args.out or args.dry_run):
        raise InputError("name the filled copy with -o")
    with head_start(args) as standbys:
        delivery = Delivery(args.out, args.into, args.report)
        delivery.check(input_paths(args))
        submission = _submission(args)
        return dry_run(args, submission) if args.dry_run else see_through(args, submission, delivery, standbys)


def _submission(args: argparse.Namespace) -> Submission:
    from orchestra.forms.describing import describe
    from orchestra.forms.questions import INSTRUCTION, open_questions

    layout = _layout(args)
    if args.dry_run:
        print(printable("\n".join(describe(layout, args.overwrite))))
    for doubt in layout.doubts:
        say(printable(f"{'unsure' if doubt.stops else 'note'}: {doubt}"))
    if any(doubt.stops for doubt in layout.doubts) and not args.dry_run:
        raise InputError("an answer could land in the wrong cell, so nothing was spent; --dry-run shows the layout")
    questions = open_questions(layout, args.into, args.overwrite)
    args.instruction = f"{INSTRUCTION}\n{args.instruction}"
    submission = submission_from(args, questions)
    submission.questions_file = args.into.name
    return submission


def _layout(args: argparse.Namespace) -> FormLayout:
    from orchestra.forms.finding import find_layout
    from orchestra.forms.layout_file import load_layout, save_layout
    from orchestra.sheets.results import check_writable

    if args.layout and args.sheet:
        raise InputError("a layout names its own sheets: give --layout or --sheet, not both")
    layout = load_layout(args.layout, args.into) if args.layout else find_layout(args.into, args.sheet)
    if args.save_layout:
        check_writable(args.save_layout, input_paths(args))
        save_layout(layout, args.save_layout)
        say(f"Wrote {args.save_layout}.")
    return layout
