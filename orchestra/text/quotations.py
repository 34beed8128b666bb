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
    quoted = (match[match.lastindex or 0] for match in _QUOTED.finditer(text) if not _INCHES.match(text, match.start()))
    pieces = (piece.strip() for passage in quoted for piece in _LEFT_OUT.split(passage))
    passages = [piece for piece in dict.fromkeys(pieces) if len(words(piece)) >= _FEWEST_WORDS]
    said = "\n".join(map(_letters, sources)) if passages else ""
    return [passage for passage in passages if _letters(passage) not in said]


def _letters(text: str) -> str:
    return fold("".join(filter(str.isalnum, "".join(words(text)))))
