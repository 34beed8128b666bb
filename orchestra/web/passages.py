"""A row's quotes, each within the record that it was taken from."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from orchestra.cluster.ledger.snapshots import read_scenario
from orchestra.cluster.ledger.store import Store
from orchestra.schemas.calls import Claim, Quote
from orchestra.schemas.documents import file_of
from orchestra.text.excerpts import AROUND_CHARS, Piece, highlighted

BATCHES_KEPT = 2

_reading = threading.Lock()


@dataclass(frozen=True)
class Passage:
    source: str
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


def passages(claims: Iterable[Claim], texts: Mapping[str, str], around: int = AROUND_CHARS) -> list[Passage]:
    """One for each record quoted."""
    by_source: dict[str, list[Quote]] = {}
    for claim in claims:
        for quote in claim.quotes:
            by_source.setdefault(quote.source, []).append(quote)
    found = []
    for source, quotes in by_source.items():
        file = file_of(quotes[0].location)
        headings = quotes[0].location.removeprefix(file).removeprefix(" > ").removeprefix(", ")
        pieces = highlighted(texts.get(source, ""), [quote.text for quote in quotes], around)
        found.append(Passage(source, file or source, headings.replace(" > ", " › "), quotes[0].date, pieces))
    return found
