"""The `library` commands: add approved answers to a library, list them, find the stale ones, and remove some."""

from __future__ import annotations

import argparse
import codecs
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestra.cli.access import SCENARIO_HELP, Commands, open_cluster, printable, say
from orchestra.cli.options import add_max_age_option, add_question_options, choices_from
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.library.changing import Changes, Offer
    from orchestra.library.entries import Entry
    from orchestra.library.staleness import Stale
    from orchestra.schemas.results import Row
    from orchestra.sheets.answers import Answered

SHOWN = 20
SHOWN_CHARS = 200


def register(commands: Commands) -> None:
    library = commands.add_parser("library", description="keep approved answers for the next questionnaire")
    actions = library.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, run: Callable[[argparse.Namespace], int], help: str) -> argparse.ArgumentParser:
        parser = actions.add_parser(name, help=help, description=help)
        parser.add_argument("library", metavar="LIBRARY", type=Path, help="the library's .jsonl file")
        parser.add_argument("-v", "--verbose", action="count", default=argparse.SUPPRESS, help="log to stderr")
        parser.set_defaults(run=run)
        return parser

    add = action("add", add_answers, "add a batch's approved rows, or the answers in a file")
    add.add_argument("source", metavar="SOURCE", help="a batch's id, a result file, or a filled questionnaire")
    add.add_argument("--redis", metavar="URL", help="the cluster's Redis (default: $ORCHESTRA_REDIS_URL)")
    add.add_argument("--by", default="", metavar="NAME", help="who approved the file's answers")
    add.add_argument("--date", type=day, metavar="DAY", help="when, as 2025-03-04 (default: the file's last change)")
    add.add_argument("--layout", type=Path, metavar="FILE", help="where a questionnaire's answers are, if not as found")
    add_question_options(add)
    same = "of a result sheet: as its batch was given it"
    add.add_argument("--context-column", action="append", default=[], metavar="HEADING", help=same)
    add.add_argument("--scope-column", metavar="HEADING", help=same)
    listing = action("list", list_entries, "show the entries")
    stale = action("stale", list_stale, "show the entries whose quotes are gone, or that have none and are old")
    stale.add_argument("scenario", metavar="SCENARIO", help=SCENARIO_HELP)
    add_max_age_option(stale)
    for parser in (listing, stale):
        parser.add_argument("--json", action="store_true", help="print JSON")
    remove = action("remove", remove_entries, "remove entries, and print their lines")
    remove.add_argument("names", nargs="+", metavar="ENTRY", help="an id that `list` shows, or a question")


def day(text: str) -> datetime:
    return datetime.combine(date.fromisoformat(text), time.min, UTC)


def add_answers(args: argparse.Namespace) -> int:
    from orchestra.library.changing import add, offer_of
    from orchestra.library.file import editing

    if args.library.suffix.lower() != ".jsonl":
        raise InputError(f"{args.library}: the library comes first, and its name ends in .jsonl")
    source = Path(args.source)
    if args.source.isalnum():
        answers, at = _of_batch(args), datetime.now(UTC)
    elif not source.is_file():
        raise InputError(f"{source}: no such file")
    else:
        answers, at = _of_file(source, args), datetime.fromtimestamp(source.stat().st_mtime, UTC)
    offer = offer_of(answers, printable(source.name), printable(args.by), args.date or at.replace(microsecond=0))
    for reason, ids in offer.left_out.items():
        say(printable(f"Left out {len(ids):,} ({reason}): {', '.join(ids[:5])}{', ...' * (len(ids) > 5)}"))
    if not offer.entries:
        raise InputError(f"{args.source} has no {'approved ' * args.source.isalnum()}answers to add")
    with editing(args.library, create=True) as contents:
        changes = add(contents, offer)
    _report(args.library, len(contents.lines), offer, changes)
    return 0


def list_entries(args: argparse.Namespace) -> int:
    from orchestra.library.lookup import Library

    entries = Library.load(args.library).entries
    if args.json:
        print(json.dumps(list(map(_as_json, entries))))
        return 0
    for entry in entries:
        approval = " by ".join(filter(None, [f"approved {entry.at.date()}", entry.by]))
        quotes = f"{len(entry.quotes)} quote(s)" if entry.quotes else "no quotes"
        _show(entry, [entry.text, f"{approval}; {quotes}"])
    say(f"{len(entries):,} entries.")
    return 0


def list_stale(args: argparse.Namespace) -> int:
    from orchestra.ingest.loading import open_scenario
    from orchestra.library.lookup import Library
    from orchestra.library.staleness import Standing

    entries = Library.load(args.library).entries
    scenario = open_scenario(args.scenario, leave_out=[args.library])
    standing = Standing(scenario, args.max_age)
    found = [(entry, stale) for entry in entries if (stale := standing.check(entry))]
    if args.json:
        print(json.dumps([_as_json(entry) | _why_as_json(stale) for entry, stale in found]))
    else:
        for entry, stale in found:
            pairs = ((f"was: {old.text}", f"now: {new.text if new else '(gone)'}") for old, new in stale.changes)
            _show(entry, [*chain(*pairs)] or [f"no quotes, and {stale.age_days} days old"], width=2 * SHOWN_CHARS + 10)
    say(f"{len(found):,} of {len(entries):,} entries are stale.")
    return int(bool(found))


def remove_entries(args: argparse.Namespace) -> int:
    from orchestra.library.changing import remove
    from orchestra.library.file import editing

    with editing(args.library) as contents:
        removed = remove(contents, args.names)
    for line in removed:
        print(json.dumps(json.loads(line.text)))
    say(f"Removed {len(removed):,}; {args.library} holds {len(contents.lines):,}.")
    return 0


def _of_batch(args: argparse.Namespace) -> Iterator[Answered]:
    from orchestra.cluster.client.batch import Batch
    from orchestra.sheets.answers import answers_of_rows

    with open_cluster(args) as (store, _):
        yield from answers_of_rows(Batch(store, args.source).rows(), approved_only=True)


def _of_file(path: Path, args: argparse.Namespace) -> Iterator[Answered]:
    from orchestra.answering.replies import NOT_FOUND
    from orchestra.forms.answers import form_answers
    from orchestra.forms.finding import find_layout
    from orchestra.forms.layout_file import load_layout
    from orchestra.sheets.answers import NO_ANSWER, answers_of_rows, answers_of_sheet, is_result_sheet

    suffix, choices = path.suffix.lower(), choices_from(args)
    if suffix == ".jsonl":
        return answers_of_rows(_result_rows(path))
    if suffix not in (".xlsx", ".xlsm", ".csv", ".tsv"):
        raise InputError(f"{path}: expected a batch's id, or a .jsonl, .csv, .xlsx or .xlsm file")
    if suffix in (".csv", ".tsv") or (not args.layout and is_result_sheet(path, choices)):
        return answers_of_sheet(path, choices, args.context_column, args.scope_column, NOT_FOUND)
    if args.layout and args.sheet:
        raise InputError("a layout names its own sheets: give --layout or --sheet, not both")
    layout = load_layout(args.layout, path) if args.layout else find_layout(path, choices.sheets)
    for doubt in layout.doubts:
        say(printable(f"{'unsure' if doubt.stops else 'note'}: {doubt}"))
    if any(doubt.stops for doubt in layout.doubts):
        raise InputError("the wrong cells could be taken for answers, so nothing was added")
    answers = form_answers(path, layout)
    return (replace(each, left_out=NO_ANSWER) if each.answer == NOT_FOUND else each for each in answers)


def _result_rows(path: Path) -> Iterator[Row]:
    from pydantic import ValidationError

    from orchestra.library.file import problem_of
    from orchestra.schemas.results import Row

    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                if text := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield Row.model_validate_json(text)
            except ValidationError as error:
                raise InputError(f"{path}: line {number} is no row of a result file: {problem_of(error)}") from None


def _report(library: Path, size: int, offer: Offer, changes: Changes) -> None:
    for old, new in changes.replaced[:SHOWN]:
        _show(new, [f"was: {old.text}", f"now: {new.text}"])
    if len(changes.replaced) > SHOWN:
        print(f"and {len(changes.replaced) - SHOWN:,} more replaced")
    print(
        f"{len(changes.added):,} added, {len(changes.replaced):,} replaced, {changes.renewed:,} renewed, "
        f"{changes.unchanged:,} unchanged. {printable(str(library))} holds {size:,}."
    )
    if unquoted := sum(not entry.quotes for entry in (*changes.added, *(new for _, new in changes.replaced))):
        say(f"{unquoted:,} have no quotes, so they go stale by age, whatever the documents say.")
    if offer.doubtful:
        say(f"{offer.doubtful:,} had a reason for review and no approval; check them with `orchestra library list`.")


def _show(entry: Entry, lines: Sequence[str], width: int = SHOWN_CHARS) -> None:
    from orchestra.forms.wording import shortened
    from orchestra.library.sameness import id_of
    from orchestra.text.lines import one_line

    where = "; ".join([*entry.scope, *(f"{name}: {text}" for name, text in entry.context.items())])
    texts = [entry.question, *filter(None, [where and f"({where})", *lines])]
    print(printable(f"{id_of(entry)}  " + "\n    ".join(shortened(one_line(text), width) for text in texts)))


def _as_json(entry: Entry) -> dict[str, Any]:
    from orchestra.library.sameness import id_of

    return entry.model_dump(mode="json") | {"id": id_of(entry)}


def _why_as_json(stale: Stale) -> dict[str, Any]:
    changes = [{"old": old.model_dump(), "new": new and new.model_dump()} for old, new in stale.changes]
    return {"reason": stale.reason, "changes": changes}
