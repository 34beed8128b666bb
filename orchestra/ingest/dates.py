"""The dates of a row or of front matter, read without guessing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime

from dateutil import parser

from orchestra.errors import InputError
from orchestra.ingest.document import DateOrder
from orchestra.sheets.headers import plain_name

# For each field, the names that it goes by, the preferred one first.
DATE_NAMES = {
    "date": "date updated updatedat lastupdated modified created createdat createdon createddate datecreated opened "
    "openedat timestamp",
    "valid_from": "validfrom effectivefrom effectivedate",
    "valid_until": "validuntil validto expires expiresat expirydate",
}
_NO_DATE = ("", "-", "n/a", "na", "#n/a", "none", "null")
_NUMERIC = re.compile(r"(?<![\d:./-])(\d\d?)[./-] ?(\d\d?)[./-] ?\d\d")
_MAX_CHARS = 60


def date_columns(names: Iterable[str]) -> dict[str, list[str]]:
    """For each date field, those of `names` that may give it."""
    plain = {plain_name(name): name for name in names}
    return {field: [plain[name] for name in known.split() if name in plain] for field, known in DATE_NAMES.items()}


def dates_of(cells: Mapping[str, str], order: DateOrder | None) -> dict[str, date]:
    dates = {}
    for field, names in date_columns(cells).items():
        if name := next((name for name in names if cells[name].lower() not in _NO_DATE), None):
            dates[field] = read_date(cells[name], order)
    if dates.get("valid_until", date.max) < dates.get("valid_from", date.min):
        raise InputError(f"its validity ends ({dates['valid_until']}) before it starts ({dates['valid_from']})")
    return dates


def read_date(text: str, order: DateOrder | None) -> date:
    """The day as it is written: a time and its zone are dropped."""
    with suppress(ValueError):
        return datetime.fromisoformat(text).date()
    unreadable = InputError(f"{text[:_MAX_CHARS]!r} is not a whole date; write it as year-month-day")
    if len(text) > _MAX_CHARS or text.replace(".", "", 1).isdigit():
        raise unreadable
    day_first = False
    if numeric := _NUMERIC.search(text):
        first, second = map(int, numeric.groups())
        short_year = not re.search(r"\d{4}", text)  # 24/01/15 may start with its year
        if order is None and (short_year or (first != second and max(first, second) <= 12)):
            raise InputError(f"the date {text!r} is ambiguous; give --date-order dmy or --date-order mdy")
        day_first = order == "dmy" if order else first > 12
        if order and (second if day_first else first) > 12:
            raise InputError(f"the date {text!r} does not fit --date-order {order}")
    try:
        # What the text leaves out is taken from the default, so two defaults show it.
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except (ValueError, OverflowError):
        raise unreadable from None
    if one != other:
        raise unreadable
    return one
