"""The commands that work in one process: list, run, eval, inspect, export and validate."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from orchestra.cli.access import SCENARIO_HELP, Commands, add_command, printable, say, scenario_from
from orchestra.cli.briefing import add_checker_option, add_field_options, add_scope_options, question_from, scoping_from
from orchestra.cli.options import (
    MOCK_NOTICE,
    add_provider_options,
    add_question_options,
    choices_from,
    count,
    providers_from,
)
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.local.orchestrator import Orchestrator
    from orchestra.plugins.hooks import Hook
    from orchestra.providers.base import Provider
    from orchestra.schemas.scenario import Scenario


def register(commands: Commands) -> None:
    def add(name: str, run: Callable[[argparse.Namespace], int], help: str) -> argparse.ArgumentParser:
        parser = add_command(commands, name, run, help, redis=False)
        parser.add_argument("scenario", metavar="SCENARIO", help=SCENARIO_HELP)
        return parser

    add_command(commands, "list", list_scenarios, "list the bundled scenarios", redis=False)

    run = add("run", run_question, "answer one question, and show each step")
    run.add_argument("question", metavar="QUESTION")
    run.add_argument("--stream", action="store_true", help="print replies as they arrive (to stderr with --json)")
    add_field_options(run)
    evaluate = add("eval", evaluate_tasks, "measure answers to a scenario's tasks, or to a question file")
    evaluate.add_argument("questions", metavar="QUESTIONS", nargs="?", help="a file with `expected`, and maybe `gold`")
    add_question_options(evaluate)
    add_checker_option(evaluate)
    add_scope_options(evaluate)
    for parser in (run, evaluate):
        add_provider_options(parser)
        parser.add_argument("--degrade-after", type=count, metavar="N", help="the first mock degrades after N calls")
        parser.add_argument("--fail-after", type=count, metavar="N", help="the first mock fails after N calls")
        parser.add_argument("--json", action="store_true", help="print the whole result as JSON")

    inspect = add("inspect", inspect_scenario, "show what was read, and what was skipped, as an HTML page")
    inspect.add_argument("-o", "--out", type=Path, help="the page to write (default: NAME.html)")

    export = add("export", export_scenario, "write a scenario as YAML or JSON")
    export.add_argument("-o", "--out", type=Path, help="the file to write (default: stdout)")
    export.add_argument("--format", choices=("json", "yaml"), help="default: by the suffix, else yaml")

    add("validate", validate_scenario, "report a scenario's problems")


def list_scenarios(args: argparse.Namespace) -> int:
    from orchestra.ingest.loading import BUNDLED, load_scenario

    for scenario in map(load_scenario, BUNDLED):
        print(f"{scenario.name:<18}{scenario.title} ({_contents(scenario)})")
    return 0


def run_question(args: argparse.Namespace) -> int:
    from orchestra.cli.streaming import ReplyPrinter

    question = question_from(args)
    printer = ReplyPrinter(sys.stderr if args.json else sys.stdout)
    result = _orchestrator(scenario_from(args), args, printer.hooks if args.stream else []).run(question)
    printer.end_reply()
    print(result.to_json() if args.json else printable(result.explain()))
    return 0


def evaluate_tasks(args: argparse.Namespace) -> int:
    from orchestra.sheets.questions import QuestionFile, Questions
    from orchestra.sheets.scoping import ScopedQuestions

    scenario = scenario_from(args)
    if not (args.questions or scenario.tasks):
        raise InputError(f"{args.scenario} has no tasks to evaluate: name a question file")
    questions: Questions | None = None
    if args.questions:
        listed = QuestionFile(args.questions, choices_from(args))
        questions = ScopedQuestions(listed, scenario, scoping_from(args))
        for note in (*listed.notes, *questions.notes):
            say(printable(f"note: {note}"))
    elif args.scope_column is not None or args.each_document:
        raise InputError("--scope-column and --each-document need a question file")
    report = _orchestrator(scenario, args).evaluate(questions)
    print(report.to_json() if args.json else report.summary())
    return 0


def inspect_scenario(args: argparse.Namespace) -> int:
    from orchestra.analysis.inspection.page import write_page
    from orchestra.sheets.results import replacing

    if args.out:
        if args.out.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{args.out}: the name must end in .html")
        _free_page(args.out)  # before the documents are read
    scenario = scenario_from(args)
    if not scenario.knowledge:
        raise InputError(f"{scenario.name} has no records to show")
    name = re.sub(r"[^\w-]", "_", scenario.name)
    out = _free_page(args.out) if args.out else _free_page(Path(f"{name}.html"), Path(f"{name}.inspect.html"))
    try:
        with replacing(out) as file:
            write_page(file, scenario)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
    say(f"wrote {out}")
    return 0


def _free_page(*choices: Path) -> Path:
    """The first at which nothing would be lost."""
    from orchestra.ingest.own_files import is_inspect_page

    for path in choices:
        if not path.exists() or is_inspect_page(path) or (path.is_file() and not path.stat().st_size):
            return path
    raise InputError(f"{choices[-1]} exists, and `inspect` did not write it; name another page with -o")


def export_scenario(args: argparse.Namespace) -> int:
    from orchestra.schemas.config_files import FORMATS

    scenario = scenario_from(args)
    if args.out is None:
        print(scenario.to_text(args.format or "yaml"), end="")
        return 0
    by_suffix = FORMATS.get(args.out.suffix.lower())
    if args.format and by_suffix and args.format != by_suffix:
        raise InputError(f"--format {args.format} contradicts the name {args.out}")
    if args.out.exists() and Path(args.scenario).exists() and args.out.samefile(args.scenario):
        raise InputError(f"{args.out} is the scenario itself; choose another name")
    scenario.to_file(args.out, by_suffix or args.format or "yaml")
    say(f"wrote {args.out}")
    return 0


def validate_scenario(args: argparse.Namespace) -> int:
    from orchestra.plugins.loading import Plugins, lacking

    try:
        scenario = scenario_from(args)
    except (FileNotFoundError, KeyError):
        raise  # there was nothing to validate
    except InputError as problems:
        say(str(problems))
        return 1
    for need in lacking(scenario, Plugins().names):
        say(f"note: {need} is not built in, so it needs --plugin")
    print(f"{scenario.name} is valid: {_contents(scenario)}")
    return 0


def _contents(scenario: Scenario) -> str:
    counts = {"record": len(scenario.knowledge), "role": len(scenario.roles), "task": len(scenario.tasks)}
    return ", ".join(f"{number:,} {noun}{'s' * (number != 1)}" for noun, number in counts.items())


def _orchestrator(scenario: Scenario, args: argparse.Namespace, hooks: Sequence[Hook] = ()) -> Orchestrator:
    from orchestra.local.orchestrator import Orchestrator
    from orchestra.providers.config import ProviderConfig
    from orchestra.providers.factory import build_provider
    from orchestra.providers.mock import MockProvider

    configs = providers_from(args)
    if not configs:
        say(MOCK_NOTICE)
        configs = [ProviderConfig(name=name, model="mock") for name in scenario.provider_names]
    providers: list[Provider] = [build_provider(config) for config in configs]
    if args.degrade_after is not None or args.fail_after is not None:
        if not configs[0].is_mock:
            raise InputError(f"--degrade-after and --fail-after need a mock, and {configs[0].name} is a real model")
        providers[0] = MockProvider(configs[0].name, degrade_after=args.degrade_after, fail_after=args.fail_after)
    if any(":" in entry for role in scenario.roles for entry in role.scaffolds):
        say("Named states live on a cluster. This command starts with empty ones, and does not keep them.")
    return Orchestrator(scenario, providers, plugins=[*args.plugin, *hooks])
