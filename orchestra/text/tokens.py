"""Prose as words and numbers, for comparing claims and grading answers."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal

NEGATIONS = frozenset(
    {"not", "no", "never", "neither", "nor", "non", "nicht", "kein", "keine", "pas", "не", "不", "没", "未"}
)

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese: each character is a token
_TOKEN = re.compile(
    rf"(?:(?<![\w%])-)?(?:\d+|(?<![\w.])\.\d+)(?:[.,]\d+)*|[^\W\d_{_UNSPACED}]+|[{_UNSPACED}#%$€£¥<>≤≥+]"
)
_NUMBER = re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+|(?=\.))(?:\.\d+)?")
_CONTRACTION = re.compile(r"\b(?:(can)(?:no|')t|(won)'t)\b|n't\b", re.IGNORECASE)
_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_SPELLED = {word: Decimal(value) for value, word in enumerate(_SMALL_NUMBERS.split())}


def tokenize(text: str) -> list[str]:
    """The words, numbers and signs of `text`, with "n't" spelled out and punctuation dropped."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("−", "-")
    if "'" in text or "cannot" in text.lower():
        text = _CONTRACTION.sub(lambda m: "can not" if m[1] else "will not" if m[2] else " not", text)
    tokens = []
    for piece in text.split():
        if (word := piece.rstrip(".,")).isalpha() and word.isascii():  # most words, and much quicker than the pattern
            tokens.append(word)
        else:
            tokens += _TOKEN.findall(piece)
    return tokens


def number_value(token: str) -> Decimal | None:
    """What a lower-case token is worth. A comma only groups thousands, so "1,5" is no number."""
    if token.isalpha():
        return _SPELLED.get(token)
    return Decimal(token.replace(",", "")) if token and _NUMBER.fullmatch(token) else None
