"""Text as the terms that a search matches it by. Unlike `tokens`, they lose function words, signs and endings."""

from __future__ import annotations

import re
import threading
import unicodedata
from collections.abc import Iterator
from itertools import chain, pairwise

import Stemmer

from orchestra.text.caching import cache_by_text
from orchestra.text.dates import date_terms

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces; Hangul glues particles to its words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # their vowel signs are marks, which \w leaves out
_WORD = re.compile(
    rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]++|[{_INDIC}]++|(?<=\d)\.(?=\d)|(?<=\d),(?=\d{{3}}\b))++(?:\+\+|(?<=\b[CF])#)?"
)
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
_ACCENTS = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f]")
_CLITIC = re.compile(r"(?<=\w)['’](?:s|t|d|ll|re|ve)\b", re.IGNORECASE)
_IDENTIFIER_JOINT = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=^[vV])(?=\d)")
_FLAG = re.compile(r"-(?<![\w-]-)(?:-[A-Za-z][A-Za-z0-9-]*+|[A-Za-z](?![A-Za-z0-9-]))")
_DOTTED = re.compile(r"\b(?=(\w{2,}+)(?:\.|::)([A-Za-z_]\w+))", re.ASCII)  # overlapping: a.b.c gives a.b and b.c
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", ",": None})

_STOP_WORDS = """
    a about also am an and any are as at be been being both but by can could did do does for from had has have he her
    him his how i if in into is it its many me much my of on or our please she should so some such than that the their
    them then there these they this those to was we were what when where which who whom whose why will with would you
    your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()  # a Stemmer must not be used by two threads at once


def _tokens(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    if "'" in text or "’" in text:
        text = _CLITIC.sub("", text)
    tokens = []
    for piece in text.split():
        if piece.isascii() and piece.isalnum():  # most words, and much quicker than the pattern
            tokens.append(piece)
        else:
            tokens += _WORD.findall(piece)
    return tokens


def words(text: str) -> list[str]:
    """The words of a text, without accents and in their own case. In an unspaced script each character is a word."""
    if text.isascii():
        return _tokens(text)
    return [word for token in _tokens(text) for word in (token if is_unspaced(token) else [token])]


def fold(word: str) -> str:
    """The spelling under which two words count as the same."""
    return word.casefold().translate(_PLAIN_LETTERS)


def is_unspaced(token: str) -> bool:
    return _UNSPACED_START.match(token) is not None


def stems(text: str) -> Iterator[str]:
    """The stems of words and of identifiers' parts; of an unspaced script, character pairs and ideographs."""
    return chain.from_iterable(map(_terms_of, _tokens(text)))


def terms(text: str) -> list[str]:
    """What a text is found by: its stems, dotted names, flags and dates."""
    dotted = (f"{owner}.{member}".lower() for owner, member in _DOTTED.findall(text))
    return [*stems(text), *dotted, *_FLAG.findall(text), *date_terms(text)]


def pairs(text: str) -> list[str]:
    """Neighbouring words, in either order: "the close event" meets the title "Event: 'close'"."""
    firsts = [found[0] for found in map(_terms_of, _tokens(text)) if found]
    return [" ".join(sorted(pair)) for pair in pairwise(firsts)]


@cache_by_text(kilobytes=3072)
def _terms_of(token: str) -> tuple[str, ...]:
    if is_unspaced(token):
        ideographs = [char for char in token if "\u3400" <= char <= "\u9fff" or len(token) == 1]
        return (*map("".join, pairwise(token)), *ideographs)
    parts = [part for part in _IDENTIFIER_JOINT.split(token) if part]
    spellings = map(fold, [token, *parts] if len(parts) > 1 else parts)
    with _stemmer_lock:
        return tuple(_stemmer.stemWord(word) for word in spellings if word not in STOP_WORDS)
