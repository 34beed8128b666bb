"""The ingest command."""

from __future__ import annotations

import argparse
from pathlib import Path

from orchestra.cli.access import Commands, add_command, say
from orchestra.errors import InputError


def register(commands: Commands) -> None:
    parser = add_command(commands, "ingest", ingest, "make a scenario from files and folders of documents", redis=False)
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", type=Path, help="Markdown, text, HTML, CSV, JSONL, PDF, DOCX"
    )
    parser.add_argument("-o", "--out", metavar="SCENARIO", type=Path, required=True, help="a .yaml or .json file")
    parser.add_argument("--encoding", type=_encoding, help="of the text files, such as cp1252 (default: UTF-8)")
    parser.add_argument("--date-order", choices=("dmy", "mdy"), help="how to read a date such as 01/02/2024")


def ingest(args: argparse.Namespace) -> int:
    from orchestra.ingest.building import build_scenario, is_readable
    from orchestra.ingest.document import Options
    from orchestra.ingest.files import find_files
    from orchestra.schemas.config_files import MAX_FILE_MB, format_of
    from orchestra.sheets.results import replacing

    out: Path = args.out
    format = format_of(out)
    files = find_files(args.paths)
    if out.exists():
        inputs = [*args.paths, *(file.path for file in files if not file.problem and is_readable(file.path))]
        if any(map(out.samefile, inputs)):
            raise InputError(f"{out} is one of the inputs; choose another name for the scenario")
        if not out.is_file():
            raise InputError(f"{out} is not a file that can be written")
        files = [file for file in files if file.problem or not out.samefile(file.path)]

    skipped = set()

    def skip(path: Path, reason: str) -> None:
        skipped.add(path)
        say(f"skipped {path}: {reason}")

    try:
        with replacing(out) as stream:  # opened first, so that a bad path is refused before the work
            scenario = build_scenario(
                out.stem.strip() or "documents", files, Options(args.encoding, args.date_order), skip
            )
            data = scenario.to_text(format).encode()
            if len(data) > MAX_FILE_MB * 2**20:
                raise InputError("the scenario would be too large to load; ingest fewer documents at a time")
            stream.write(data)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
    passages = sum(bool(item.location) for item in scenario.knowledge)
    print(f"Wrote {out}: {passages:,} records of text, under {len(scenario.knowledge) - passages:,} headings.")
    if skipped:
        print(f"Files skipped in whole or in part: {len(skipped):,}.")
    return 0


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return name
