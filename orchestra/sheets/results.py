"""Result files. The suffix picks the writer, and a file appears whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from orchestra.errors import InputError
from orchestra.schemas.results import Row
from orchestra.sheets.layout import Layout
from orchestra.sheets.report import write_report
from orchestra.sheets.result_table import write_csv
from orchestra.sheets.workbook_writer import write_xlsx

Writer = Callable[[BinaryIO, Iterable[Row], Layout], None]


def _write_jsonl(file: BinaryIO, rows: Iterable[Row], layout: Layout) -> None:
    for row in rows:
        # JSON allows these three inside a string, but many readers break a line at them.
        line = row.model_dump_json()
        for separator in "\x85\u2028\u2029":
            line = line.replace(separator, f"\\u{ord(separator):04x}")
        file.write(line.encode() + b"\n")


WRITERS: dict[str, Writer] = {".jsonl": _write_jsonl, ".csv": write_csv, ".xlsx": write_xlsx, ".html": write_report}


def check_output(path: str | Path, inputs: Iterable[Path]) -> None:
    """Raise InputError now, before anything is paid for, if the rows could not or should not go to `path`."""
    _writer(Path(path))
    check_writable(Path(path), inputs)


def check_writable(path: Path, inputs: Iterable[Path]) -> None:
    if path.exists():
        if any(Path(source).exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is one of the inputs; choose another name for the results")
        if not path.is_file() or not os.access(path, os.W_OK):
            raise InputError(f"{path} is not a file that can be written")
    folder = path.resolve().parent
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror}") from None


def write_rows(path: str | Path, rows: Iterable[Row], layout: Layout) -> None:
    """Stream the rows to `path`. `layout` is the question file's, whose columns the results keep."""
    write = _writer(Path(path))
    with replacing(path) as file:
        write(file, rows, layout)


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A new binary file, which takes the place of `path` only if the block ends without an error."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _writer(path: Path) -> Writer:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: the name of a result file must end in one of {', '.join(WRITERS)}")
    return WRITERS[path.suffix.lower()]
