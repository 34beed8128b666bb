"""The library's file: a line of JSON for each entry, in the order of the questions, written whole or not at all."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import ValidationError

from orchestra.errors import InputError
from orchestra.library.entries import Entry
from orchestra.library.sameness import key_of
from orchestra.schemas.config_files import MAX_SHOWN, MissingFileError
from orchestra.sheets.results import check_writable, replacing

MAX_FILE_MB = 512
LOCK_WAIT_S = 60


class Line(NamedTuple):
    """An entry that nobody changes is written back as it was read."""

    entry: Entry
    text: bytes

    @classmethod
    def of(cls, entry: Entry) -> Line:
        text = entry.model_dump_json()
        for separator in "\x85\u2028\u2029":  # some editors break a line at these
            text = text.replace(separator, f"\\u{ord(separator):04x}")
        return cls(entry, text.encode())


@dataclass
class Contents:
    lines: list[Line] = field(default_factory=list)
    later: list[bytes] = field(default_factory=list)  # of a later format: kept, and not used
    newline: bytes = b"\n"


def read(path: Path) -> Contents:
    if not path.is_file():
        raise MissingFileError(f"{path}: no such library; `orchestra library add` makes one")
    if path.stat().st_size > MAX_FILE_MB * 2**20:
        raise InputError(f"{path} is larger than {MAX_FILE_MB} MB; split it")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is in UTF-16; save it as UTF-8")
    contents, problems = Contents(newline=b"\r\n" if b"\r\n" in data else b"\n"), []
    for number, text in enumerate(data.splitlines(), start=1):
        if not text.strip():
            continue
        try:
            contents.lines.append(Line(Entry.model_validate_json(text), text))
        except ValidationError as error:
            if _is_later(text):
                contents.later.append(text)
                continue
            problems.append(f"line {number}: {problem_of(error)}")
            if len(problems) == MAX_SHOWN:
                problems.append("later lines were not checked")
                break
    if problems:
        raise InputError("\n  ".join([f"{path} cannot be used as a library, and is left as it is:", *problems]))
    return contents


@contextmanager
def editing(path: Path, *, create: bool = False) -> Iterator[Contents]:
    """Writes the contents back if the block changes them. Other writers wait; readers never need to."""
    check_writable(path, ())
    real = path.resolve()
    try:
        with FileLock(real.with_name(f".{real.name}.lock"), timeout=LOCK_WAIT_S):
            contents = Contents() if create and not path.exists() else read(path)
            before = list(contents.lines)
            yield contents
            if contents.lines != before:
                _write(path, contents)
    except Timeout:
        raise InputError(f"another command has been changing {path} for {LOCK_WAIT_S} s; try again") from None


def problem_of(error: ValidationError) -> str:
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return problem["msg"].replace("line 1 column", "column")
    return ": ".join([*map(str, problem["loc"][:2]), problem["msg"]])


def _write(path: Path, contents: Contents) -> None:
    texts = [*(line.text for line in sorted(contents.lines, key=lambda line: key_of(line.entry))), *contents.later]
    if sum(map(len, texts)) + 2 * len(texts) > MAX_FILE_MB * 2**20:
        raise InputError(f"{path} would be larger than {MAX_FILE_MB} MB; start another library")
    with replacing(path) as file:
        file.writelines(text + contents.newline for text in texts)


def _is_later(text: bytes) -> bool:
    try:
        return bool(json.loads(text)["format_version"] > 1)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
