"""The items of a list, and their numbers."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby

from orchestra.ingest.document import Block

LINE = -1  # the level of a block that is to be one line of a longer block

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_MAX_SPELLED = 4000


def gathered(parts: Iterable[Block]) -> list[Block]:
    blocks: list[Block] = []
    for are_lines, group in groupby(parts, key=lambda block: block.level == LINE):
        run = list(group)
        blocks += [Block("lines", "\n".join(block.text for block in run))] if are_lines else run
    return blocks


def numeral(number: int, style: str) -> str:
    """`style` is Word's name for it. Styles in other scripts, or in words, come out as digits."""
    if style == "none":
        return ""
    if not 0 < number < _MAX_SPELLED:
        return str(number)
    match style:
        case "upperLetter" | "upperRoman":
            return numeral(number, style.replace("upper", "lower")).upper()
        case "lowerLetter":
            repeats, letter = divmod(number - 1, 26)
            return chr(ord("a") + letter) * (repeats + 1)
        case "lowerRoman":
            text = ""
            for letters, worth in _ROMAN.items():
                repeats, number = divmod(number, worth)
                text += letters * repeats
            return text
        case "decimalZero":
            return f"{number:02}"
        case "ordinal":
            ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
            return f"{number}{ending}"
    return str(number)
