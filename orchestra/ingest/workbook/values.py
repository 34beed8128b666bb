"""A cell's value as its sheet shows it."""

from __future__ import annotations

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from xml.etree.ElementTree import Element

from orchestra.ingest.html.inline import subscript, superscript
from orchestra.sheets.xlsx.package import unescaped
from orchestra.sheets.xlsx.reading import Cell
from orchestra.sheets.xlsx.styles import has_flag

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|[#0?.][#0?,.]*|.', re.I)
_DIGITS = re.compile(r"[#0?,.]*[#0?][#0?,.]*")
_CONDITION = re.compile(r"\[[<>=]")
_EVERY_DIGIT = Context(prec=700, rounding=ROUND_HALF_UP)


def shown(cell: Cell) -> str:
    """A date is in ISO form, since the order of 01/02 would be lost with the format."""
    text, code = cell.text, cell.style.number_format
    if cell.is_number and cell.number is not None and code not in ("General", "@"):
        formatted = _formatted(Decimal(f"{cell.number:.15g}"), code) if abs(cell.number) < 1e15 else None
        text = text if formatted is None else formatted
    elif cell.number is not None and cell.style.is_date:
        text = _date(cell, "".join(token for token in _TOKEN.findall(code) if len(token) == 1).lower())
    return f"~~{text}~~" if cell.style.struck and text.strip() else text


def rich_text(string: Element) -> str:
    text = ""
    for run in string:
        part = unescaped((run.text if run.tag == "t" else run.findtext("t") if run.tag == "r" else "") or "")
        position = next((mark.get("val") for mark in run.iter("vertAlign")), "")
        if position == "superscript":
            part = part.replace(part.strip(), superscript(part.strip(), text[-40:], is_link=False), 1)
        elif position == "subscript":
            part = subscript(part, text[-40:])
        text += f"~~{part}~~" if has_flag(run, "strike") and part.strip() else part
    return text


def _date(cell: Cell, letters: str) -> str:
    if re.search(r"\[h+\]", cell.style.number_format, re.I) and cell.number is not None:
        hours, seconds = divmod(round(abs(cell.number) * 86400), 3600)
        return f"{'-' * (cell.number < 0)}{hours}:{seconds // 60:02}" + (f":{seconds % 60:02}" * ("s" in letters))
    if not re.match(r"\d{4}-\d\d-\d\d", cell.text):
        return cell.text[:5] if "s" not in letters and re.match(r"\d\d:", cell.text) else cell.text
    if "h" in letters:
        return cell.text[: 19 if "s" in letters else 16].replace("T", " ")
    return cell.text[: 10 if "d" in letters or "y" not in letters else 7 if "m" in letters else 4]


def _formatted(number: Decimal, code: str) -> str | None:
    """None for a fraction, a power of ten or a condition, where the plain number says the same."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    at = 1 if number < 0 and len(sections) > 1 else 2 if number == 0 and len(sections) > 2 else 0
    tokens = sections[at]
    places = [token for token in tokens if _DIGITS.fullmatch(token)]
    if _CONDITION.search(code) or (len(places) > 1 and {"/", "E", "e"} & set(tokens)):
        return None
    size = abs(number) * 100 ** tokens.count("%")
    figures = _spread(size, places) if len(places) > 1 else [_figure(size, place) for place in places]
    if at == 2 and not any(set(place) - {"?"} for place in places):
        figures = [""] * len(places)  # the dash of an accounting format
    text = "".join(figures.pop(0) if token in places else _literal(token, size) for token in tokens).strip()
    is_signed = at == 1 and (not text or re.search(r"[-−(▼]|CR|DR", text))  # red alone would be lost
    return f"-{text}" if number < 0 and text and not is_signed else text


def _figure(size: Decimal, pattern: str) -> str:
    digits = pattern.rstrip(",")
    size = size.scaleb(-3 * (len(pattern) - len(digits)))  # each comma at the end is a thousand
    whole, _, fraction = digits.partition(".")
    rounded = size.quantize(Decimal(1).scaleb(-len(fraction)), context=_EVERY_DIGIT)
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    return before.zfill(whole.count("0")) + (f".{after}" if after else "")


def _spread(size: Decimal, places: list[str]) -> list[str]:
    """Digits set among other characters, as in a telephone number."""
    digits, figures = f"{size:.0f}", []
    for place in reversed(places[1:]):
        figures.append(digits[-len(place) :].zfill(place.count("0")))
        digits = digits[: -len(place)]
    return [digits.zfill(places[0].count("0")), *reversed(figures)]


def _literal(token: str, size: Decimal) -> str:
    if token.lower() in ("general", "@"):
        return f"{size:f}"
    if token.startswith("["):  # a currency, or else a colour
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return "" if token[0] in "_*" else token.strip('"').removeprefix("\\")
