"""Quotes within the text that they were taken from."""

from __future__ import annotations

import re
from collections.abc import Sequence

AROUND_CHARS = 1000

Piece = tuple[str, bool]  # text, and whether it is quoted


def highlighted(record: str, quotes: Sequence[str], around: int = AROUND_CHARS) -> list[Piece]:
    """The record around its quotes. A quote that is not in it follows on a line of its own."""
    spans, strays = [], []
    for quote in dict.fromkeys(quotes):
        if (start := record.find(quote)) >= 0:  # saves compiling a pattern
            spans.append((start, start + len(quote)))
        elif match := re.search(r"\s+".join(map(re.escape, quote.split())), record):
            spans.append(match.span())
        else:
            strays.append(quote)
    pieces: list[Piece] = []
    if spans:
        at = max(min(spans)[0] - around, 0)
        pieces.append(("…" * (at > 0), False))
        for start, end in sorted(spans):
            pieces += [(record[at:start], False), (record[max(start, at) : end], True)]
            at = max(at, end)
        pieces.append((record[at : at + around] + "…" * (at + around < len(record)), False))
    for quote in strays:
        pieces += [("\n" * bool(pieces), False), (quote, True)]
    return [piece for piece in pieces if piece[0]]
