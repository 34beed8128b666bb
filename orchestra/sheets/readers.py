"""One reader for each format of question file. A reader finds rows and cells; its caller gives them meaning."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from orchestra.errors import InputError

MAX_LINE_LENGTH = 1_000_000
MAX_NESTING = 50


class RawRow(NamedTuple):
    line: int
    cells: dict[str, Any]
    problem: str = ""  # why the row could not be read


def read_text(path: Path) -> Iterator[RawRow]:
    for number, line in _filled_lines(path):
        yield RawRow(number, {"question": line})


def read_jsonl(path: Path) -> Iterator[RawRow]:
    for number, line in _filled_lines(path):
        try:
            yield RawRow(number, _json_object(line))
        except ValueError as error:
            yield RawRow(number, {}, str(error))


READERS: dict[str, Callable[[Path], Iterator[RawRow]]] = {".jsonl": read_jsonl, ".txt": read_text}


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), start=1):
                if len(line.removesuffix("\n")) > MAX_LINE_LENGTH:
                    raise InputError(f"{path}: line {number} is longer than {MAX_LINE_LENGTH:,} characters")
                if line := line.strip():
                    yield number, line
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _json_object(line: str) -> dict[str, Any]:
    try:
        value = from_json(line)  # unlike `json`, it refuses half a surrogate pair, which could never be written back
    except ValueError as error:
        raise ValueError(f"not valid JSON: {str(error).replace('line 1 ', '')}") from None
    if not isinstance(value, dict):
        raise ValueError('expected an object, such as {"question": "Why?"}')
    if _nesting(value) > MAX_NESTING:
        raise ValueError(f"nested more than {MAX_NESTING} deep")
    # Data frames write an empty cell as NaN.
    cells: dict[str, Any] = json.loads(line, object_pairs_hook=_without_repeats, parse_constant=lambda _: None)
    return cells


def _nesting(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_nesting, value.values() if isinstance(value, dict) else value), default=0)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice")
    return cells
