"""An equation on one line, as it would be typed: `(a+b)/2`, `10^(-6)`."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from orchestra.ingest.ooxml.package import is_on, value

_ONE_TERM = re.compile(r"\d+(\.\d+)?|[^\W\d]+|.|\([^()]*\)|")
_INVISIBLE = str.maketrans("\u2061", " ", "\u2062\u2063\u200b")


def equation(node: Element | None) -> str:
    if node is None or node.tag.endswith("Pr") or node.tag in ("del", "moveFrom"):
        return ""

    def part(tag: str) -> str:
        return equation(node.find(tag)).strip()

    def script(sign: str, tag: str) -> str:
        text = part(tag)
        return "°" if text in ("∘", "°") else sign + _term(text) if text else ""

    def setting(name: str, default: str) -> str:
        return value(node, f"{node.tag}Pr/{name}", default)

    match node.tag:
        case "r" if is_on(node.find("rPr/vanish")):
            return ""
        case "t":
            return (node.text or "").translate(_INVISIBLE)
        case "f":
            bar = " over " if setting("type", "") == "noBar" else "/"
            return f" {_term(part('num'))}{bar}{_term(part('den'))} "
        case "sSup" | "sSub" | "sSubSup":
            return f"{_term(part('e'))}{script('_', 'sub')}{script('^', 'sup')} "
        case "sPre":
            return f" {script('_', 'sub')}{script('^', 'sup')} {part('e')}"
        case "limLow" | "limUpp":
            return f"{part('e')}{script('_' if node.tag == 'limLow' else '^', 'lim')} "
        case "rad":
            return f" root({part('deg')}, {part('e')})" if part("deg") else f"√({part('e')})"
        case "nary":
            return f"{setting('chr', '∫')}{script('_', 'sub')}{script('^', 'sup')} {part('e')} "
        case "func":
            return f" {part('fName')} {_term(part('e'))}"
        case "d":
            inside = setting("sepChr", "|").join(equation(item).strip() for item in node.findall("e"))
            return f"{setting('begChr', '(')}{inside}{setting('endChr', ')')}"
        case "acc":
            return _term(part("e")) + setting("chr", "\u0302")
        case "bar":
            return f"bar({part('e')})"
        case "m":
            return "[" + "; ".join(", ".join(map(equation, row.findall("e"))) for row in node.findall("mr")) + "]"
        case "eqArr" | "oMathPara":
            return "; ".join(filter(None, map(equation, node)))
        case "oMath":
            return " ".join("".join(map(equation, node)).split())
    return "".join(map(equation, node))


def _term(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text})"
