"""The ingest command."""

from __future__ import annotations

import argparse
from pathlib import Path

from orchestra.cli.access import Commands, add_command, printable, say
from orchestra.cli.options import positive
from orchestra.errors import InputError


def register(commands: Commands) -> None:
    parser = add_command(commands, "ingest", ingest, "make a scenario from files and folders of documents", redis=False)
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", type=Path, help="Markdown, text, HTML, CSV, JSONL, PDF, DOCX, XLSX, PPTX"
    )
    parser.add_argument("-o", "--out", metavar="SCENARIO", type=Path, required=True, help="a .yaml or .json file")
    parser.add_argument("--encoding", type=_encoding, help="of the text files, such as cp1252 (default: UTF-8)")
    parser.add_argument("--date-order", choices=("dmy", "mdy"), help="how to read a date such as 01/02/2024")
    parser.add_argument(
        "--ocr-language", metavar="NAME", help="of scanned pages, such as deu or deu+eng (default: eng)"
    )
    parser.add_argument("--time-limit", type=positive, metavar="SECONDS", help="for a file (default: 120, and 10 a MB)")
    parser.add_argument("--memory-limit", type=positive, metavar="MB", help="for a file's reader (default: 2000)")
    parser.add_argument("--no-cache", action="store_true", help="read every file again, and keep no copy of its text")
    parser.add_argument(
        "--embedder", metavar="MODEL", help="an ONNX model on the hub or in a folder; or off, to search by words alone"
    )


def ingest(args: argparse.Namespace) -> int:
    from orchestra.ingest.building import build_scenario
    from orchestra.ingest.cache import open_cache
    from orchestra.ingest.document import Options
    from orchestra.ingest.embedding import with_embedder
    from orchestra.ingest.files import find_files
    from orchestra.ingest.formats import is_readable
    from orchestra.ingest.limits import MEMORY_MB, Limits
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

    if args.ocr_language:
        from orchestra.ingest.pdf.ocr import check_language

        check_language(args.ocr_language)
    options = Options(args.encoding, args.date_order, args.ocr_language)
    limits = Limits(args.time_limit, args.memory_limit or MEMORY_MB)
    cache = None if args.no_cache else open_cache(args.paths)
    skipped = set()

    def skip(path: Path, reason: str) -> None:
        skipped.add(path)
        say(printable(f"skipped {path}: {reason}"))

    def note(path: Path, text: str) -> None:
        say(printable(f"note: {path}: {text}"))

    try:
        with replacing(out) as stream:  # opened first, so that a bad path is refused before the work
            name = out.stem.strip() or "documents"
            scenario = build_scenario(name, files, options, skip, note, limits=limits, cache=cache)
            scenario = with_embedder(scenario, args.embedder, lambda text: say(printable(f"note: {text}")))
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
