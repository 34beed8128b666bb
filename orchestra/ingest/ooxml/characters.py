"""Text that means something else by its font or its position: symbols, raised and struck text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Literal, NamedTuple

UNKNOWN = "\ufffd"
_MARKS = frozenset("☐☑☒✓✔✗✘")
_NEVER_A_POWER = re.compile(r"st|nd|rd|th|er|re|ème|TM|SM|[®™©°ºª*†‡]+")

_FONTS = {
    "wingdings": dict(
        zip(
            "opqr\xa8x\xfd\xfe\xfb\xfcln\x9f\xa7\xa1m\xa4\xd8v\xab\xdf\xe0\xe1\xe2\xe7\xe8\xf0JKL()*CD",
            "☐☐☐☐☐☒☒☑✗✓●■•▪○○◉➢❖★←→↑↓←→⇨☺😐☹☎✆✉👍👎",
            strict=True,
        )
    ),
    "wingdings 2": dict(zip("OPQRST*\xa3", "✗✓☒☑☒☒☐☐", strict=True)),
    "webdings": dict(zip("arc", "✓✗☐", strict=True)),
    "symbol": dict(
        zip(
            "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
            "\xa0\xa2\xa3\xa5\xab\xac\xad\xae\xaf\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xba\xbb\xbe\xce\xd2\xd3\xd4\xd6\xd7\xde"
            "\xe2\xe3\xe4\xe5!#%&()*+,-./0123456789:;<=>?[]_{|}~",
            "αβχδεφγηιϕκλμνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ"
            "€′≤∞↔←↑→↓°±≥×•÷≠≡≈—∈®©™√·⇒"
            "®©™∑!#%&()*+,-./0123456789:;<=>?[]_{|}~",
            strict=True,
        )
    ),
    "wingdings 3": {},
}

Position = Literal["", "raised", "lowered"]


class Span(NamedTuple):
    text: str
    position: Position = ""
    struck: bool = False
    bold: bool = False


def in_font(text: str, font: str) -> str:
    """A symbol font draws pictures for the codes up to 255, which may be stored with F000 added."""
    symbols = _FONTS.get(font.lower())
    if symbols is None:
        return re.sub("[\uf000-\uf0ff]", UNKNOWN, text)
    codes = (chr(ord(character) - 0xF000) if "\uf000" <= character <= "\uf0ff" else character for character in text)
    return "".join(symbols.get(code, UNKNOWN) if " " < code <= "\xff" else code for code in codes)


def bullet(text: str, font: str) -> str:
    """A tick or a box says something about its item. Any other bullet is a dash."""
    shown = in_font(text, font)
    return shown if shown in _MARKS else "-"


def joined(spans: Iterable[Span]) -> str:
    """Raised and lowered figures stay apart from the figure before them: `10^6`."""
    line = ""
    for (position, struck), group in groupby((span for span in spans if span.text), lambda span: span[1:3]):
        text = "".join(span.text for span in group)
        core = marked = text.strip()
        if core and position == "raised" and not _NEVER_A_POWER.fullmatch(core):
            marked = f"^({core})" if " " in core else f"^{core}"
        elif core and position == "lowered" and line[-1:].isdigit():
            marked = f"_{core}"
        elif not position and text[0].isdigit() and re.search(r"[\^_]\d+$", line[-12:]):
            line += " "
        line += text.replace(core, f"~~{marked}~~" if struck and core else marked, 1)
    return line
