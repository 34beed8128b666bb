"""CSV, TSV and JSONL files of records such as tickets. Each row is a record, with its own dates."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestra.errors import InputError
from orchestra.ingest.dates import DATE_NAMES, date_columns, dates_of
from orchestra.ingest.document import Document, Options, Passage, labelled, one_line
from orchestra.ingest.splitting import split_prose
from orchestra.sheets.headers import HeaderError, RawRow, plain_name
from orchestra.sheets.text_reader import EncodingError, Source, read_csv, read_json, read_jsonl

_ID_NAMES = ("id", "key", "ticket", "ticketid", "ticketnumber", "issuekey", "caseid", "casenumber", "number", "ref")
_TEXT_NAMES = ("text", "title", "subject", "summary", "description", "body", "name", "question", "answer")
_HEADINGS = (*_ID_NAMES, *_TEXT_NAMES, *DATE_NAMES["date"].split())
_ID_SUFFIX = re.compile(r"(?<=\w)[ _-]?(?:id|key|number)$", re.IGNORECASE)
_MAX_ID_CHARS = 60
_MAX_PROBLEMS = 10


def read_rows(path: Path, options: Options) -> Document:
    """One bad row leaves the whole file out: with half of the tickets, an answer would look complete and not be."""
    passages: list[Passage] = []
    problems = []
    for row in _rows(path, options):
        try:
            passages += _passages(row, options)
        except InputError as problem:
            problems.append(f"line {row.line}: {problem}")
            if len(problems) == _MAX_PROBLEMS:
                problems.append("later lines were not checked")
                break
    if problems:
        raise InputError("\n  ".join(problems))
    return Document(passages)


def _passages(row: RawRow, options: Options) -> list[Passage]:
    if row.problem:
        raise InputError(row.problem)
    cells = {one_line(name): text for name, value in row.cells.items() if (text := _text(value))}
    dates = dates_of(cells, options.date_order)
    names = {plain_name(name): name for name, text in cells.items() if len(text) <= _MAX_ID_CHARS}
    column = next((names[name] for name in _ID_NAMES if name in names), None)
    id = cells.pop(column) if column else ""
    # A question says "ticket 4411", not "Ticket ID 4411", and finds a record by the phrase that it opens with.
    place = f"{_ID_SUFFIX.sub('', column)} {id}" if column else f"line {row.line}"
    pieces = split_prose(labelled(cells.items()))
    passages = [Passage(f"{place}: {piece}" if id else piece, (), place, id, dates) for piece in pieces]
    if not dates:
        return passages
    dated = {name for names in date_columns(cells).values() for name in names}
    undated = labelled(cell for cell in cells.items() if cell[0] not in dated)
    whole = hashlib.sha256(json.dumps([id, undated]).encode()).hexdigest()
    return [passage._replace(undated=f"{whole} {at}") for at, passage in enumerate(passages)]


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return "" if value is None else one_line(str(value))


def _rows(path: Path, options: Options) -> Iterator[RawRow]:
    source = Source(path, str(path), options.encoding)
    try:
        if path.suffix.lower() == ".jsonl":
            first = next(source.lines(), (0, ""))[1]
            yield from read_json(source) if first.lstrip().startswith("[") else read_jsonl(source)
        else:
            yield from read_csv(source, _HEADINGS, or_first_row=True)
    except EncodingError as error:
        raise InputError(f"{error}, or name its --encoding, such as cp1252 or utf-16") from None
    except HeaderError as error:
        raise InputError(f"{error}. It needs one header row, with a column such as id, date, title or text") from None
