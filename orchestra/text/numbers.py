"""Finds the numbers of a text that other texts do not state, however each writes them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from orchestra.text.caching import cache_by_text


def _counted(words: str, start: int, stride: int = 1) -> dict[str, int]:
    return {word: start + at * stride for at, word in enumerate(words.split())}


_WORDS = (
    _counted("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen", 0)
    | _counted("sixteen seventeen eighteen nineteen", 16)
    | _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
)
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SUFFIXES = _SCALES | {"k": 10**3, "m": 10**6, "bn": 10**9, "万": 10**4, "亿": 10**8}
# These can back a number, but state none that needs backing.
_IMPLIED = (
    _counted("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth", 1)
    | _counted("fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", 14)
    | _counted("january february march april may june july august september october november december", 1)
    | _counted("一 二 三 四 五 六 七 八 九 十", 1)
    | {"a": 1, "an": 1, "once": 1, "single": 1, "twice": 2, "both": 2, "两": 2, "dozen": 12, "half": 50}
)
_SMALL_COUNT = 3  # "one of them", "the two plans": prose, not figures

_SPELLED = "|".join(_WORDS | _SCALES)
# A pattern that opens with a set of characters is tried only where one of them stands, which is several times quicker.
_DIGITS = re.compile(
    r"(?P<digits>[\d.](?:(?<=\d)\d{0,2}(?: \d{3}(?!\d)){1,5}(?:[.,]\d++)?"  # grouped by spaces
    r"|(?:(?<=\d)\d*+|(?<![\w.]\.)\d++)(?:[.,]\d++)*+))"
)
_FIGURE = re.compile(rf"{_DIGITS.pattern}(?: ?(?P<suffix>{'|'.join(_SUFFIXES)})(?![a-z]))?")
_FIGURE_OR_WORDS = re.compile(
    rf"(?=[\d.]|\b[a-z])(?:{_FIGURE.pattern}|\b(?:{_SPELLED})\b(?:(?:[ -]| and )(?:{_SPELLED})\b){{0,9}})"
)
_NUMBER_WORDS = frozenset(map(str.encode, _WORDS | _SCALES))
_LARGE_NUMBER_WORDS = frozenset(word.encode() for word, value in (_WORDS | _SCALES).items() if value > _SMALL_COUNT)
_ONLY_LETTERS = bytes(byte if bytes([byte]).islower() else ord(" ") for byte in range(256))
_POINT_DECIMAL = re.compile(r"(?:\d{1,3}(?:[, ]\d{2,3})*[, ]\d{3}|\d*)(?:\.\d+)?")
_COMMA_DECIMAL = re.compile(r"(?:[1-9]\d{0,2}(?:[. ]\d{3})+|\d+)(?:,(?!(?<!\b0,)\d{3}$)\d+)?")  # "5,000" is never 5
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
_LIST_MARK = re.compile(r"^ *+\d{1,2}[.)] (?=\S)|(?<!\S)\(?\d\) ", re.MULTILINE)
_LIST_MARK_END = re.compile(r"[.)] (?<=\d..)")
_WORD = re.compile(r"[a-z]+|[\u4e00-\u9fff]")
_MAX_DIGITS = 40


class _Number(NamedTuple):
    written: str
    readings: set[Decimal | str]  # "1.200" is 1.2, or 1200 in German
    parts: set[Decimal]  # if it may be several numbers, as "3,4,5" and "four and five" may


def unstated_numbers(text: str, sources: Sequence[str]) -> list[str]:
    """The numbers of `text`, as written, that are in none of `sources`. Signs and units are not compared."""
    text = _LIST_MARK.sub("", text) if _LIST_MARK_END.search(text) else text
    found = list(_matches(text, _LARGE_NUMBER_WORDS))
    # Most numbers are copied as they are written, which shows without working out what any is worth.
    unseen = {match["digits"] for match in found} - {None}
    for source in sources:
        if not unseen:
            break
        unseen.difference_update(_written(source))
    found = [match for match in found if match["digits"] in unseen or not match["digits"]]
    missing = [number for number in map(_number, found) if not _is_prose(number)]
    stated: set[Decimal | str] = set()
    for source in sources:
        if not missing:
            break
        stated.update(_stated(source))
        missing = [n for n in missing if stated.isdisjoint(n.readings) and not (n.parts and n.parts <= stated)]
    return list(dict.fromkeys([number.written for number in missing]))


@cache_by_text(kilobytes=2048)
def _written(text: str) -> Collection[str]:
    return tuple(_DIGITS.findall(_normal(text)))


@cache_by_text(kilobytes=512)
def _stated(text: str) -> Collection[Decimal | str]:
    values = [
        value for number in map(_number, _matches(text, _NUMBER_WORDS)) for value in (*number.readings, *number.parts)
    ]
    return frozenset([*values, *(Decimal(_IMPLIED[word]) for word in _IMPLIED.keys() & _WORD.findall(text.lower()))])


def _is_prose(number: _Number) -> bool:
    return number.written[0].isalpha() and bool(number.parts) and max(number.parts) <= _SMALL_COUNT


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _matches(text: str, telling: frozenset[bytes]) -> Iterator[re.Match[str]]:
    """A text's figures, and its numbers in words if it has any of the `telling` words."""
    text = _normal(text)
    spells_none = telling.isdisjoint(text.encode("ascii", "replace").translate(_ONLY_LETTERS).split())
    return (_FIGURE if spells_none else _FIGURE_OR_WORDS).finditer(text)


def _number(match: re.Match[str]) -> _Number:
    return _from_digits(match["digits"], match["suffix"]) if match["digits"] else _from_words(match[0])


def _from_digits(digits: str, suffix: str | None) -> _Number:
    if len(digits) > _MAX_DIGITS:
        return _Number(digits[:_MAX_DIGITS], {digits}, set())
    if digits.isdecimal() and not suffix:
        return _Number(digits, {digits, Decimal(digits)}, set())
    values = set()
    if _POINT_DECIMAL.fullmatch(digits):
        values.add(Decimal(re.sub("[, ]", "", digits)))
    is_plain = bool(values) and " " not in digits
    if _COMMA_DECIMAL.fullmatch(digits):
        values.add(Decimal(re.sub("[. ]", "", digits).replace(",", ".")))
    if suffix:
        values |= {value * _SUFFIXES[suffix] for value in values}
    is_version = digits.count(".") > 1 and "," not in digits and not _DOTTED_DATE.fullmatch(digits)
    parts = set() if is_plain or is_version else set(map(Decimal, re.findall(r"\d+", digits)))
    return _Number(digits, {digits, *values}, parts)


def _from_words(written: str) -> _Number:
    words = [word for word in _WORD.findall(written) if word != "and"]
    total = group = 0
    for word in words:
        if word in _WORDS:
            group += _WORDS[word]
        elif word == "hundred":
            group = (group or 1) * 100
        else:
            total, group = total + (group or 1) * _SCALES[word], 0
    is_list = all(_WORDS.get(word, 100) < 20 for word in words) or ("and" in written.split() and total + group < 100)
    parts = {Decimal(_WORDS[word]) for word in words if is_list and word in _WORDS}
    return _Number(written, {Decimal(total + group)}, parts)
