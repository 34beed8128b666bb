"""Text as the terms that a search matches it by. Unlike `tokens`, they lose function words, signs and endings."""

from __future__ import annotations

import re
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, pairwise
from typing import Protocol

import Stemmer

from orchestra.text.caching import cache_by_text
from orchestra.text.dates import date_terms
from orchestra.text.function_words import BY_SCRIPT, UNSPACED_QUESTION_WORDS
from orchestra.text.languages import ENGLISH, STOP_WORDS, script_of, votes

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces; Hangul glues particles to its words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # their vowel signs are marks, which \w leaves out
_WORD = re.compile(
    rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]++|[{_INDIC}]++|(?<=\d)\.(?=\d)|(?<=\d),(?=\d{{3}}\b))++(?:\+\+|(?<=\b[CF])#)?"
)
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
_ASKING = re.compile("|".join(unicodedata.normalize("NFKC", UNSPACED_QUESTION_WORDS).split()))
# A character with its vowel and tone marks, in Thai, Lao, Myanmar and Khmer.
_CLUSTER = re.compile(".[\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ecd\u102b-\u103e\u17b6-\u17d3]*")
# What composes with no letter is only a reader's aid: stress, Hebrew and Arabic vowels, hints for line breaks.
_AIDS = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f]")
_TURKISH_SUFFIX = re.compile(r"(?<=\w\w)['’][a-zçğıöşü]+")
_CLITIC = re.compile(r"(?<=\w)['’](?:s|t|d|ll|re|ve)\b", re.IGNORECASE)
_IDENTIFIER_JOINT = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=^[vV])(?=\d)")
_FLAG = re.compile(r"-(?<![\w-]-)(?:-[A-Za-z][A-Za-z0-9-]*+|[A-Za-z](?![A-Za-z0-9-]))")
_DOTTED = re.compile(r"\b(?=(\w{2,}+)(?:\.|::)([A-Za-z_]\w+))", re.ASCII)  # overlapping: a.b.c gives a.b and b.c
_MEMBER_SIGN = re.compile(r"[.:][A-Za-z_]")  # far quicker to look for
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", ",": None})
_PLAIN_LETTERS |= {zero + digit: str(digit) for zero in (0x660, 0x6F0, 0x966, 0x9E6) for digit in range(10)}

_SNOWBALL = {name: name for name in Stemmer.algorithms()} | {"slovak": "czech"}
# Where Snowball has no stemmer, or leaves many endings on, a word's first letters stand for it.
_KEPT_LETTERS = {"turkish": 5, "ukrainian": 5, "bulgarian": 5}
# Light stemming, after Larkey et al. (2007). Snowball's leaves "and the" on a word, and cuts into some roots.
_ARABIC_PREFIX = re.compile("^(?:و(?=...))?(?:(?:[بكف]?ال|لل)(?=..))?(?:و(?=...))?")
_ARABIC_SUFFIXES = ("ها", "ان", "ات", "ون", "ين", "ه", "ي")
_ARABIC_ENDS = str.maketrans("ىة", "يه")
_stemmer_lock = threading.Lock()  # a Stemmer must not be used by two threads at once

Forms = tuple[str, ...]  # the terms that stand for one word


class _Vocabulary(Protocol):
    def __contains__(self, term: str, /) -> bool: ...


def _tokens(text: str, language: str = ENGLISH) -> list[str]:
    if not text.isascii():
        text = _AIDS.sub("", unicodedata.normalize("NFKC", text))
    if "'" in text or "’" in text:
        text = (_TURKISH_SUFFIX if language == "turkish" else _CLITIC).sub("", text)
    tokens = []
    for piece in text.split():
        if (word := piece.rstrip(".,?")).isalnum() and word.isascii():  # most words, and much quicker than the pattern
            tokens.append(word)
        else:
            tokens += _WORD.findall(piece)
    return tokens


def words(text: str) -> list[str]:
    """The words of a text, without accents and in their own case. In an unspaced script each character is a word."""
    if text.isascii():
        return _tokens(text)
    return [word for token in _tokens(text) for word in (token if is_unspaced(token) else [_unaccented(token)])]


def _unaccented(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", _AIDS.sub("", unicodedata.normalize("NFD", word)))


def fold(word: str) -> str:
    """The spelling under which two words count as the same."""
    if word.isascii():
        return word.lower().replace(",", "")
    return _unaccented(word.casefold()).translate(_PLAIN_LETTERS)


def is_unspaced(token: str) -> bool:
    return _UNSPACED_START.match(token) is not None


def stems(text: str, language: str = ENGLISH) -> Iterator[str]:
    """The stems of words and of identifiers' parts; of an unspaced script, character pairs and ideographs.

    A word in another script than that of `language` is read in its script's default language.
    """
    return chain.from_iterable(chain.from_iterable(map(_reader(language), _tokens(text, language))))


def terms(text: str, language: str = ENGLISH) -> list[str]:
    """What a text is found by: its stems, dotted names, flags and dates."""
    return [*stems(text, language), *_literals(text)]


def _literals(text: str) -> list[str]:
    dotted = _DOTTED.findall(text) if _MEMBER_SIGN.search(text) else ()
    return [*(f"{owner}.{member}".lower() for owner, member in dotted), *_FLAG.findall(text), *date_terms(text)]


def pairs(text: str, language: str = ENGLISH) -> list[str]:
    """Neighbouring words, in either order: "the close event" meets the title "Event: 'close'"."""
    firsts = [found[0][0] for found in map(_reader(language), _tokens(text, language)) if found]
    return [" ".join(sorted(pair)) for pair in pairwise(firsts)]


def query_terms(query: str, languages: Sequence[str], known: _Vocabulary) -> dict[str, Forms]:
    """A query's terms, each with the `known` terms that stand for the same word in any of the records' languages.

    A query is often too short to tell its language, and a name is the same in all. So it is read in each of them.
    """
    if list(languages) == [ENGLISH]:
        return {term: (term,) for term in terms(query)}
    tally = votes(query)
    likeliest = max([*languages, ENGLISH], key=lambda language: tally.get(language, 0))
    readers = [_reader(language) for language in languages]
    found: dict[str, Forms] = {}
    for token in _tokens(query, likeliest):
        if likeliest in tally and not _reader(likeliest)(token):
            continue
        readings = [reading for read in readers if (reading := read(token))]
        for forms in zip(*readings, strict=False):
            held = dict.fromkeys(term for each in forms if (term := next(filter(known.__contains__, each), None)))
            same = tuple(held) or forms[0][:1]
            found[same[0]] = same
    return found | {term: (term,) for term in _literals(query)}


@cache
def read_as(language: str) -> str:
    """The default setting, English, reads each script's default language too: Russian, Greek, Chinese."""
    return (
        language
        if any(language in list(spoken)[1:] for spoken in BY_SCRIPT.values()) and STOP_WORDS[language]
        else ENGLISH
    )


@cache
def _reader(language: str) -> Callable[[str], tuple[Forms, ...]]:
    return cache_by_text(kilobytes=3072)(partial(_read, language))


def _read(language: str, token: str) -> tuple[Forms, ...]:
    if is_unspaced(token):
        return tuple((term,) for run in _ASKING.split(token) for term in _character_terms(run))
    if token.isalpha() and token[1:].islower():  # no identifier
        return (forms,) if (forms := _forms(token, language)) else ()
    parts = [part for part in _IDENTIFIER_JOINT.split(token) if part]
    is_word = len(parts) == 1 and not any(map(str.isdigit, token))
    found = (_forms(part, language if is_word else ENGLISH) for part in ([token, *parts] if parts[1:] else parts))
    return tuple(filter(None, found))


def _character_terms(run: str) -> list[str]:
    chars = _CLUSTER.findall(run)
    ideographs = [char for char in chars if "\u3400" <= char <= "\u9fff" or len(chars) == 1]
    return [*map("".join, pairwise(chars)), *ideographs]


def _forms(word: str, language: str) -> Forms:
    """A word's stem, and the stem of the word as it is typed without accents, if that differs."""
    spoken = BY_SCRIPT.get(script_of(word[0]) or "LATIN", BY_SCRIPT["LATIN"])
    default = next(iter(spoken))
    language = language if language in spoken else default
    if language == ENGLISH:
        plain = fold(word)
        return () if plain in STOP_WORDS[ENGLISH] else (_stem(plain, ENGLISH),)
    lower = (word.replace("I", "ı") if language == "turkish" else word).replace("İ", "i").lower()
    if lower in STOP_WORDS[language] and not (word[1:] and word.isupper()):  # "MIT" is not "mit"
        return ()
    stem = lower if language == "vietnamese" else fold(_stem(lower, language))  # tones tell its words apart
    if language == default:
        return (stem,)
    # Marked, since one language's stem is another's word: Spanish cuts "plane" to "plan".
    return tuple(f"{language}:{each}" for each in dict.fromkeys([stem, fold(_stem(fold(lower), language))]))


def _stem(word: str, language: str) -> str:
    if language == "arabic":
        word = _ARABIC_PREFIX.sub("", fold(word).translate(_ARABIC_ENDS))
        for suffix in _ARABIC_SUFFIXES:
            word = word.removesuffix(suffix) if len(word) >= len(suffix) + 2 else word
    elif language in _SNOWBALL:
        with _stemmer_lock:
            word = _stemmer(language).stemWord(word) or word
    return word[: _KEPT_LETTERS.get(language)]


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(_SNOWBALL[language], 0)
