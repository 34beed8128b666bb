"""Finds what a text puts in quotation marks, and its sources do not say."""

from __future__ import annotations

import re
from collections.abc import Iterable

from orchestra.text.terms import fold, words

_QUOTED = re.compile(r'"([^"]*+)"|„([^„“”]*+)[“”]|“([^“”]*+)”|«([^«»]*+)»|「([^「」]*+)」')
_LEFT_OUT = re.compile(r"\[[^\[\]]*+\]|…|\.\.\.")
_FEWEST_WORDS = 5  # fewer are as often a name, a label or a turn of phrase
_INCHES = re.compile(r'(?<=\d)"')


def false_quotations(text: str, sources: Iterable[str]) -> list[str]:
    """The quoted passages of `text` that are in none of `sources`, case, accents and punctuation apart."""
    if not (marked := [match for match in _QUOTED.finditer(text) if not _INCHES.match(text, match.start())]):
        return []
    pieces = (piece.strip() for match in marked for piece in _LEFT_OUT.split(match[match.lastindex or 0]))
    unsaid = {piece: _letters(piece) for piece in dict.fromkeys(pieces) if len(words(piece)) >= _FEWEST_WORDS}
    first = next(iter(unsaid), "")
    for source in sorted(sources, key=lambda source: first not in source):  # the likeliest may be the only one read
        if not unsaid:
            break
        said = _letters(source)
        unsaid = {passage: letters for passage, letters in unsaid.items() if letters not in said}
    return list(unsaid)


def _letters(text: str) -> str:
    return fold("".join(filter(str.isalnum, "".join(words(text)))))
