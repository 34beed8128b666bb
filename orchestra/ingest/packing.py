"""A document as one line of JSON, as a reader's process sends it and the cache keeps it."""

from __future__ import annotations

import json
from datetime import date

from orchestra.errors import InputError
from orchestra.ingest.document import Document, Passage


def pack(document: Document) -> bytes:
    return json.dumps(vars(document), default=date.isoformat).encode()


def unpack(data: bytes) -> Document:
    """A string in place of a document says why there is none."""
    fields = json.loads(data)
    if isinstance(fields, str):
        raise InputError(fields)
    passages = [_passage(Passage(*values)) for values in fields.pop("passages")]
    return Document(passages, **fields)


def _passage(plain: Passage) -> Passage:
    dates = plain.dates and {name: date.fromisoformat(str(day)) for name, day in plain.dates.items()}
    return plain._replace(headings=tuple(plain.headings), dates=dates)
