"""What a cell's style says about its role, and how it shows a number."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import from_excel

from orchestra.sheets.xlsx.package import is_on

STYLE_TABLES = ("numFmts", "fonts", "fills", "cellXfs")
MAX_FORMAT_LENGTH = 255  # Excel's own limit
EAST_ASIAN_DATES = (*range(27, 37), *range(50, 59))  # built in, with a code that depends on the locale
WHITE_INDEXES = ("1", "9", "64", "65")  # the last two are the system's own colours
FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")
PERCENT = re.compile(r"([0#.,]+) ?%")


class Style(NamedTuple):
    bold: bool = False
    filled: bool = False  # with a colour other than white
    locked: bool = True  # which counts only on a protected sheet
    number_format: str = "General"
    is_date: bool = False
    struck: bool = False


PLAIN = Style()


def read_styles(elements: Iterable[Element]) -> dict[int, Style]:
    """The cell styles by index. Programs write odd ones, so whatever is missing is plain."""
    tables = {element.tag: element for element in elements}

    def table(tag: str) -> dict[str, Element]:
        return {str(index): entry for index, entry in enumerate(tables.get(tag, ()))}

    formats = {str(id): code for id, code in BUILTIN_FORMATS.items()}
    formats |= {str(id): "yyyy-mm-dd" for id in EAST_ASIAN_DATES}
    for entry in table("numFmts").values():
        formats[entry.get("numFmtId", "")] = entry.get("formatCode", "")[:MAX_FORMAT_LENGTH]
    dates = {code for code in formats.values() if is_date_format(code)}
    bold, struck = ({id for id, font in table("fonts").items() if has_flag(font, tag)} for tag in ("b", "strike"))
    filled = {id for id, fill in table("fills").items() if _is_coloured(fill)}
    styles = {}
    for index, entry in enumerate(tables.get("cellXfs", ())):
        font, code = entry.get("fontId", "0"), formats.get(entry.get("numFmtId", "0")) or "General"
        styles[index] = Style(
            bold=font in bold,
            filled=entry.get("fillId") in filled,
            locked=all(is_on(protection.get("locked", "1")) for protection in entry.iter("protection")),
            number_format=code,
            is_date=code in dates,
            struck=font in struck,
        )
    return styles


def has_flag(font: Element, tag: str) -> bool:
    return any(is_on(flag.get("val", "1")) for flag in font.iter(tag))


def number_text(value: float, style: Style, epoch: datetime) -> str:
    if style.is_date:
        try:
            return date_text(from_excel(value, epoch, timedelta=is_timedelta_format(style.number_format)))
        except (OverflowError, ValueError):
            pass  # no calendar has it, so it is only a number
    return _digits(value, style.number_format)


def date_text(value: date | time | timedelta | None) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _digits(value: float, format: str) -> str:
    """As its format shows it, as in 007, 1.10 and 25%, but never rounded."""
    if percent := PERCENT.fullmatch(format):
        return _digits(float(f"{value * 100:.15g}"), percent[1]) + "%"
    if digits := FIXED_DIGITS.fullmatch(format):
        padded = "-" * (value < 0) + f"{abs(value):0{len(format)}.{len(digits[2] or '')}f}"
        if float(padded) == value:
            return padded
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _is_coloured(fill: Element) -> bool:
    pattern = fill.find("patternFill")
    if pattern is None:
        return fill.find("gradientFill") is not None
    if pattern.get("patternType") != "solid":
        return pattern.get("patternType", "none") != "none"
    colour = pattern.find("fgColor")
    if colour is None or is_on(colour.get("auto")):
        return False
    is_white = colour.get("rgb", "").upper().endswith("FFFFFF") or colour.get("theme") == "0"
    is_darkened = colour.get("tint", "").startswith("-")
    return is_darkened or not (is_white or colour.get("indexed") in WHITE_INDEXES)
