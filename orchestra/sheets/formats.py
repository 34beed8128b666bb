"""Which reader a question file, or stdin, goes to."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestra.errors import InputError
from orchestra.schemas.config_files import MissingFileError
from orchestra.sheets.headers import HeaderError, RawRow
from orchestra.sheets.text_reader import EncodingError, Source, is_table, read_csv, read_json, read_jsonl, read_text

MAX_FILE_MB = 256
STDIN = "-"
QUESTION_HEADINGS = ("question", "questions")
SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".txt")
JSON_LIST = re.compile(r'\s*(\[\s*[{"\]]|\{\s*"questions"\s*:\s*\[)', re.IGNORECASE)
JSON_OBJECT = re.compile(r'\s*\{\s*"')
JSON_LINE = re.compile(r'\s*\{[ \t]*"')
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Choices:
    """What the user says where a file is ambiguous."""

    column: str | None = None
    sheet: str | Sequence[str] | None = None
    encoding: str | None = None

    @property
    def sheets(self) -> tuple[str, ...]:
        return (self.sheet,) if isinstance(self.sheet, str) else tuple(self.sheet or ())

    @property
    def headings(self) -> tuple[str, ...]:
        return (self.column,) if self.column else QUESTION_HEADINGS


def name_of(path: str | Path) -> str:
    return "stdin" if path == STDIN else str(path)


def read_rows(path: str | Path, choices: Choices) -> Iterator[RawRow]:
    try:
        yield from _read_stdin(choices) if path == STDIN else _read_file(Path(path), choices)
    except EncodingError as error:
        raise InputError(f"{error}, or name its encoding, such as --encoding cp1252 or --encoding utf-16") from None
    except HeaderError as error:
        raise InputError(f"{error}. Name the heading of the questions with --column, or add a header row") from None
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _read_file(path: Path, choices: Choices) -> Iterator[RawRow]:
    suffix = path.suffix.lower()
    if not path.exists():
        raise MissingFileError(f"{path}: no such file")
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} cannot be read; save it as .xlsx or .csv")
    if suffix not in SUFFIXES or not path.is_file():
        raise InputError(f"{path}: expected - for stdin, or a file whose name ends in one of {', '.join(SUFFIXES)}")
    _check_size(str(path), path.stat().st_size)
    return _read(Source(path, str(path), choices.encoding), suffix, choices)


def _read_stdin(choices: Choices) -> Iterator[RawRow]:
    with tempfile.NamedTemporaryFile() as copy:
        while chunk := sys.stdin.buffer.read(2**20):
            copy.write(chunk)
            _check_size(name_of(STDIN), copy.tell())
        copy.flush()
        source = Source(Path(copy.name), name_of(STDIN), choices.encoding)
        yield from _read(source, ".xlsx" if _is_workbook(source) else ".txt", choices)


def _is_workbook(source: Source) -> bool:
    with source.path.open("rb") as file:
        return file.read(4) in WORKBOOK_SIGNATURES


def _read(source: Source, suffix: str, choices: Choices) -> Iterator[RawRow]:
    named = bool(choices.column)
    if suffix in (".xlsx", ".xlsm"):
        from orchestra.sheets.workbook_reader import read_workbook

        return read_workbook(source, choices.headings, choices.sheets, trust_header=named)
    if _is_workbook(source):
        raise InputError(f"{source.name} is a workbook or an archive, not text; a workbook's name must end in .xlsx")
    if choices.sheets:
        raise InputError(f"--sheet is for workbooks, and {source.name} is not one")
    with source.open() as file:
        start = file.read(1000).removeprefix("\ufeff")
    # People save either kind of JSON under either name.
    if suffix not in (".csv", ".tsv") and JSON_LIST.match(start):
        return read_json(source)
    if suffix in (".jsonl", ".ndjson") or (suffix in (".json", ".txt") and JSON_LINE.match(start)):
        return read_jsonl(source)
    if suffix == ".json" or (suffix == ".txt" and JSON_OBJECT.match(start)):
        return read_json(source)
    # Excel saves a table as .txt, and stdin has no suffix. Asking whole rows as questions would waste money.
    if suffix == ".txt" and not named and not is_table(source, QUESTION_HEADINGS):
        return read_text(source)
    return read_csv(source, choices.headings, trust_header=named)


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_MB * 2**20:
        raise InputError(f"{name} is larger than {MAX_FILE_MB} MB; split it")
