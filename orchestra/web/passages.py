"""A row's quotes, each within the record that it was taken from."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from orchestra.cluster.ledger.catalogue import read_scenario
from orchestra.cluster.ledger.store import Store
from orchestra.schemas.calls import Claim, Quote

AROUND_CHARS = 1000
BATCHES_KEPT = 2

Piece = tuple[str, bool]  # text, and whether it is quoted
_reading = threading.Lock()


@dataclass(frozen=True)
class Passage:
    file: str
    headings: str
    date: str
    pieces: list[Piece]


def record_texts(store: Store, batch_id: str) -> Mapping[str, str]:
    with _reading:  # a large scenario is unpacked once, however many rows ask at once
        return _record_texts(store, batch_id)


@lru_cache(maxsize=BATCHES_KEPT)
def _record_texts(store: Store, batch_id: str) -> Mapping[str, str]:
    return {record.id: record.text for record in read_scenario(store, batch_id).knowledge}


def passages(claims: Iterable[Claim], texts: Mapping[str, str]) -> list[Passage]:
    """One for each record quoted."""
    by_source: dict[str, list[Quote]] = {}
    for claim in claims:
        for quote in claim.quotes:
            by_source.setdefault(quote.source, []).append(quote)
    found = []
    for source, quotes in by_source.items():
        file, _, headings = (quotes[0].location or source).partition(" > ")
        pieces = highlighted(texts.get(source, ""), [quote.text for quote in quotes])
        found.append(Passage(file, headings.replace(" > ", " › "), quotes[0].date, pieces))
    return found


def highlighted(record: str, quotes: Sequence[str]) -> list[Piece]:
    """The record around its quotes. A quote that is not in it follows on a line of its own."""
    spans, strays = [], []
    for quote in dict.fromkeys(quotes):
        if match := re.search(r"\s+".join(map(re.escape, quote.split())), record):
            spans.append(match.span())
        else:
            strays.append(quote)
    pieces: list[Piece] = []
    if spans:
        at = max(min(spans)[0] - AROUND_CHARS, 0)
        pieces.append(("…" * (at > 0), False))
        for start, end in sorted(spans):
            pieces += [(record[at:start], False), (record[max(start, at) : end], True)]
            at = max(at, end)
        pieces.append((record[at : at + AROUND_CHARS] + "…" * (at + AROUND_CHARS < len(record)), False))
    for quote in strays:
        pieces += [("\n" * bool(pieces), False), (quote, True)]
    return [piece for piece in pieces if piece[0]]
