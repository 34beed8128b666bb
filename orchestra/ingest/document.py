"""What every reader makes of a file, whatever its format."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

from orchestra.errors import InputError
from orchestra.text import lines

DateOrder = Literal["dmy", "mdy"]

_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f]")  # pasted logs bring their colour codes


class Options(NamedTuple):
    encoding: str | None = None
    date_order: DateOrder | None = None
    ocr_language: str | None = None


class Block(NamedTuple):
    """A heading, a paragraph, a code block, or lines that each stand alone: a list's items, a table's rows."""

    kind: Literal["heading", "prose", "code", "lines"]
    text: str
    level: int = 0  # of a heading
    place: str = ""  # "page 3"


class Passage(NamedTuple):
    """The text of one record."""

    text: str
    headings: tuple[str, ...] = ()
    place: str = ""
    name: str = ""  # for its id, when it has a better one than its heading
    dates: dict[str, date] | None = None  # by the names of KnowledgeItem's fields
    undated: str | None = None  # stands for the text in its id, when the text shows its dates


@dataclass
class Document:
    passages: list[Passage]
    title: str = ""
    omissions: list[str] = field(default_factory=list)  # the parts that could not be read
    notes: list[str] = field(default_factory=list)  # on parts that were read, and may be wrong
    repeatable: bool = True  # false if another try might read more


def text_of(path: Path, options: Options) -> str:
    try:
        text = path.read_text(encoding=options.encoding or "utf-8").removeprefix("\ufeff")
        if "\0" not in text:
            return _CONTROL.sub("", text).replace("\xa0", " ")  # Markdown knows only the plain space
    except UnicodeError:
        pass
    raise InputError(
        f"not {options.encoding or 'UTF-8'} text, or it holds a NUL; name its --encoding, such as cp1252 or utf-16"
    )


def one_line(text: str) -> str:
    return lines.one_line(_CONTROL.sub("", text))


def labelled(cells: Iterable[tuple[str, str]]) -> str:
    """A row with each value after its column's name, so that it reads alone, and on one line with other rows."""
    row = "; ".join(f"{name.removesuffix(':')}: {value}" if name else value for name, value in cells if value)
    return row if not row or row.endswith((".", "!", "?", "。")) else f"{row}."
