"""The days and months that a text names, however they are written."""

from __future__ import annotations

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = re.compile(r"[12](?<!\d.)\d{3}(?!\d)")
# Read outwards from a year. 03/04/2025 is left alone: it is March in one country and April in the next.
_AFTER_YEAR = re.compile(r"[-/年](?P<month>\d\d?)(?:[-/月](?P<day>\d\d?)(?!\d)|月)")
_BEFORE_YEAR = [
    re.compile(rf"\b{form},? $", re.IGNORECASE) for form in (f"{_MONTH} {_DAY}", f"(?:{_DAY} (?:of )?)?{_MONTH}")
]
_LOOK_BACK = 24


class Period(NamedTuple):
    first: date
    last: date


def periods(text: str) -> Iterator[Period]:
    """Each day or month that is given with its year."""
    for found in _YEAR.finditer(text):
        start = found.start()
        before = (form.search(text, max(start - _LOOK_BACK, 0), start) for form in _BEFORE_YEAR)
        if not (match := _AFTER_YEAR.match(text, found.end()) or next(filter(None, before), None)):
            continue
        year, name = int(found[0]), match["month"][:3].lower()
        try:
            month = int(name) if name.isdigit() else _MONTHS.index(name) + 1
            days = [int(match["day"])] * 2 if match["day"] else [1, monthrange(year, month)[1]]
            yield Period(*(date(year, month, day) for day in days))
        except ValueError:  # 2025-13-40 is a part number
            continue


def date_terms(text: str) -> Iterator[str]:
    """One spelling for each date; a day is also found by its month."""
    for first, last in periods(text):
        yield first.isoformat()[:7]
        if first == last:
            yield first.isoformat()
