"""The parts of a line that a page shows by shape or position, put into characters."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from orchestra.ingest.document import one_line
from orchestra.ingest.html.page import attribute

_READS_ON = re.compile(r"[ºª°®™©℠]|\[.*\]")
_ORDINALS = frozenset(["st", "nd", "rd", "th", "er", "re", "e", "ème"])
_EXPONENT = re.compile(r"[-+−–]?(?:\d+(?:\.\d+)?|[A-Za-z])|\d*[-+−]")
_NOTE_MARK = re.compile(r"[\d*†‡§, ]+|[a-z]|\(\w{1,3}\)")
# A price, a percentage, a word or a clause has no power. A unit such as km has.
_TAKES_NO_POWER = re.compile(r"(?:[$€£¥] ?[\d.,]+[A-Za-z]{0,2}|[%.,;:!?\"”]|[^\W\d]{4})$")
_ICONS = {"check": "✓", "checkmark": "✓", "tick": "✓", "times": "✗", "xmark": "✗", "cross": "✗", "x": "✗"}
_ICON_CLASS = re.compile(rf"\b(?:fa|bi|icon|glyphicon|lucide|octicon)-({'|'.join(_ICONS)})\b")
_UNREAD_INPUTS = frozenset(["hidden", "password", "submit", "reset", "button", "image", "file", "search"])


def superscript(text: str, before: str, *, is_link: bool) -> str:
    if not text or _READS_ON.fullmatch(text) or (text in _ORDINALS and before[-1:].isdigit()):
        return text
    if text == "TM":
        return "™"
    if (
        is_link
        or before.endswith("]")
        or (_NOTE_MARK.fullmatch(text) and (not before or _TAKES_NO_POWER.search(before)))
    ):
        return f"[{text.strip('(): ')}]"
    if not before or not any(map(str.isalnum, text)):
        return text
    return f"^{text}" if _EXPONENT.fullmatch(text) else f"^({text})"


def subscript(text: str, before: str) -> str:
    """CO2 is how people type it, but 101 to the base 2 is not 1012."""
    return text if not text or not before or (text.isdigit() and not before[-1].isdigit()) else f"_{text}"


def control(node: LexborNode) -> str:
    """What is filled in, ticked or chosen."""
    if node.tag == "select":
        return ", ".join(one_line(option.text()) for option in node.css("option[selected]"))
    kind = attribute(node, "type").lower()
    if kind in ("checkbox", "radio"):
        return "☒" if "checked" in node.attrs else "☐"
    return "" if kind in _UNREAD_INPUTS else attribute(node, "value")


def icon(node: LexborNode) -> str:
    """In a table of features, a picture of a tick is all that a cell says."""
    title = node.css_first("title") if node.tag == "svg" else None
    drawn = _ICON_CLASS.search(attribute(node, "class"))
    return attribute(node, "aria-label") or (title.text() if title else "") or (_ICONS[drawn[1]] if drawn else "")


def formula(node: LexborNode) -> str:
    """MathML on one line."""
    if written := attribute(node, "alttext"):
        return written
    parts = [formula(child) for child in node.iter() if child.is_element_node]
    if not parts:
        return one_line(node.text())
    first, *rest = (part if re.fullmatch(r"[\w.]+", part) else f"({part})" for part in parts)
    joints = {"mfrac": "/", "msup": "^", "msub": "_", "msubsup": "_^", "munderover": "_^"}.get(node.tag or "")
    if joints:
        return first + "".join(joint + part for joint, part in zip(joints, rest, strict=False))
    if node.tag in ("msqrt", "mroot"):
        return f"√({''.join(parts)})" if node.tag == "msqrt" else f"{first}^(1/{''.join(rest)})"
    return parts[0] if node.tag == "semantics" else (" " if node.tag in ("mtable", "mtr") else "").join(parts)


def counted(number: int, kind: str) -> str:
    """An item's number as a list of that `type` shows it."""
    if kind not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if kind in "aA":
        while number:
            number, letter = divmod(number - 1, 26)
            text = chr(ord("a") + letter) + text
    else:
        sizes = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)
        numerals = ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i")
        for size, numeral in zip(sizes, numerals, strict=True):
            times, number = divmod(number, size)
            text += numeral * times
    return text.upper() if kind.isupper() else text
