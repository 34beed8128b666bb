"""Grades an answer in prose against a short expected answer."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import NamedTuple

from orchestra.text.tokens import NEGATIONS, number_value, tokenize

_ANNOUNCEMENT = re.compile(r"\banswer is\b:?|\b(?:answer|result)\*{0,2}:", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[DMS][rt])[.!?](?:\s|$)|\n")  # not after an initial, Dr, Mr or St
_HEDGE = re.compile(r"^(?:approximately|about|roughly|around) ", re.IGNORECASE)
_SCIENTIFIC = re.compile(r"[+-]?\d+(?:\.\d+)?e[+-]?\d{1,2}", re.IGNORECASE)
_DECORATION = " \t\r\n*_`\"'“”"
_ARTICLES = frozenset({"a", "an", "the"})
_VERDICTS = frozenset({"yes", "no", "true", "false"})
_CURRENCIES = frozenset("$€£¥")
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_DEFAULT_TOLERANCE = 1e-6


class _Amount(NamedTuple):
    value: Decimal
    unit: str  # a currency sign, "%" or ""


_Term = str | _Amount


def normalize_number(s: str) -> float | None:
    """The number that `s` is, or None. "$1,200", "50 %" and "**42**" are numbers; "1,5" is ambiguous, and is not."""
    terms = _terms(s)
    return float(terms[0].value) if len(terms) == 1 and isinstance(terms[0], _Amount) else None


def extract_answer(text: str) -> str:
    """The rest of the sentence after the last "answer is", "Answer:" or "Result:", or else the whole text."""
    *before, rest = _ANNOUNCEMENT.split(text)
    if before:
        rest = rest.strip(_DECORATION)
        sentence = _SENTENCE_END.split(rest, maxsplit=1)[0]
        return _HEDGE.sub("", sentence.strip(_DECORATION)) or text.strip()
    return text.strip(_DECORATION)


def grade_answer(predicted: str, expected: str, tolerance: float = _DEFAULT_TOLERANCE) -> bool:
    """Whether `predicted` states `expected`: its words in a row, neither denied nor offered as one of two.

    Numbers are compared by value, within the relative `tolerance`. Yes, no, true, false or a single letter must open
    the answer.
    """
    wanted, said = _terms(extract_answer(expected)), _terms(extract_answer(predicted))
    if not wanted:
        return bool(expected.strip()) and predicted.strip() == expected.strip()
    if len(wanted) == 1 and isinstance(word := wanted[0], str) and (word in _VERDICTS or re.fullmatch("[a-z]", word)):
        return said[:1] == wanted and said[1:2] != ["or"]
    wanted = [term for term in wanted if term not in _ARTICLES] or wanted
    said = [term for term in said if term not in _ARTICLES]
    # "Paris or Lyon" is a hedge. In a longer sentence, "or" mostly joins a list or another name for the same thing.
    short = len(said) <= 2 * len(wanted) + 4
    for start in range(len(said) - len(wanted) + 1):
        if all(_same(said[start + at], term, tolerance) for at, term in enumerate(wanted)):
            before, end = said[start - 1] if start else "", start + len(wanted)
            if before not in NEGATIONS and not (short and "or" in (before, *said[end : end + 1])):
                return True
    return False


def _terms(text: str) -> list[_Term]:
    """Lower-case words, and amounts joined with their unit and scale."""
    if _SCIENTIFIC.fullmatch(text.strip()):
        return [_Amount(Decimal(text), "")]
    terms: list[_Term] = []
    for token in tokenize(re.sub(r"-([$€£¥])", r"\1-", text.casefold())):
        last = terms[-1] if terms else ""
        if (value := number_value(token)) is not None:
            if isinstance(last, str) and (last in _CURRENCIES or last == "+"):
                terms[-1] = _Amount(value, last.strip("+"))
            else:
                terms.append(_Amount(value, ""))
        elif isinstance(last, _Amount) and token in _SCALES and abs(last.value) < _SCALES[token]:
            terms[-1] = _Amount(last.value * _SCALES[token], last.unit)
        elif isinstance(last, _Amount) and not last.unit and (token in _CURRENCIES or token in ("%", "percent")):
            terms[-1] = _Amount(last.value, "%" if token == "percent" else token)
        else:
            terms.append(token)
    return terms


def _same(said: _Term, wanted: _Term, tolerance: float) -> bool:
    if isinstance(said, str) or isinstance(wanted, str):
        return said == wanted
    if said.unit and wanted.unit and said.unit != wanted.unit:
        return False
    allowed = Decimal(tolerance) * (abs(wanted.value) or 1)
    if tolerance <= _DEFAULT_TOLERANCE:  # the default forgives rounding, never a unit or a cent of a large number
        allowed = min(allowed, Decimal("0.001"))
    return abs(said.value - wanted.value) <= allowed
