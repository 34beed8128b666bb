"""The `context` command: what each call is sent."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from orchestra.cli.access import SCENARIO_HELP, Commands, add_command, open_cluster, printable, say, scenario_from
from orchestra.cli.briefing import add_field_options, question_from
from orchestra.cli.options import add_provider_options, count, providers_from
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.analysis.explorer import ContextExplorer


def register(commands: Commands) -> None:
    parser = add_command(commands, "context", show_context, "show what each call is sent, and make none")
    parser.add_argument("scenario", metavar="SCENARIO", nargs="?", help=SCENARIO_HELP)
    parser.add_argument("question", metavar="QUESTION", nargs="?")
    parser.add_argument("--batch", metavar="BATCH", help="show a finished row of this batch instead")
    parser.add_argument("--row", metavar="ID", help="the row's id")
    parser.add_argument("--view", choices=("tree", "text", "messages"), default="tree", help="default: %(default)s")
    parser.add_argument("--json", dest="view", action="store_const", const="messages", help="as --view messages")
    parser.add_argument("--select", default="*", metavar="SELECTOR", help="such as .record, #key, +tag or d1-3")
    parser.add_argument("--turn", type=count, metavar="N", help="only the calls of this turn, counted from 0")
    add_field_options(parser)
    add_provider_options(parser)


def show_context(args: argparse.Namespace) -> int:
    from orchestra.context.selectors import parse_selector
    from orchestra.context.views import as_json

    parse_selector(args.select)
    given = [value is not None for value in (args.scenario, args.question, args.batch, args.row)]
    if given not in ([True, True, False, False], [False, False, True, True]):
        raise InputError("give either SCENARIO and QUESTION, or --batch and --row")
    explorer = _of_row(args) if args.batch is not None else _of_question(args)
    calls = (call for call in explorer if args.turn in (None, call.tree.turn))
    if args.view == "messages":
        print(as_json([call.call(args.select) for call in calls]))
    elif views := [call.view(args.view, args.select) for call in calls]:
        print(printable("\n\n".join(views)))
    elif len(explorer):
        say(f"No call has turn {args.turn}.")
    if not len(explorer):
        say(printable(f"No call: {'; '.join(explorer.run.synthesis.review) or 'no record is relevant'}."))
    return 0


def _of_question(args: argparse.Namespace) -> ContextExplorer:
    from orchestra.analysis.explorer import ContextExplorer
    from orchestra.providers.routing import prompt_window, route

    question, scenario = question_from(args), scenario_from(args)
    configs = {config.name: config.priced() for config in providers_from(args)}
    windows = {
        profile.name: prompt_window(configs[name] for name in route(profile, list(configs), {}, {}))
        for profile in (scenario.profiles if configs else ())
    }
    return ContextExplorer(scenario, question, plugins=args.plugin, window=windows)


def _of_row(args: argparse.Namespace) -> ContextExplorer:
    from orchestra.cluster.client.batch import Batch

    with open_cluster(args) as (store, _):
        return Batch(store, args.batch).context(args.row, plugins=args.plugin)
