"""The words and figures in a chart or a SmartArt diagram."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from xml.etree.ElementTree import Element

from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900, from_excel

from orchestra.ingest.document import Block, labelled, one_line
from orchestra.ingest.ooxml.package import Part, integer, is_on

_LAST_DAY = 2_900_000


def graphic_blocks(graphic: Element, part: Part, losses: Counter[str]) -> list[Block]:
    """`graphic` is a graphicData element. What cannot be read is counted in `losses`."""
    kind, blocks = "embedded object", []
    for node in graphic:
        if node.tag == "chart":
            kind, blocks = "chart", _chart(chart.root) if (chart := part.linked(node.get("r:id"))) else []
        elif node.tag == "relIds":
            kind, blocks = "SmartArt diagram", _diagram(data.root) if (data := part.linked(node.get("r:dm"))) else []
    if not blocks:
        losses[kind] += 1
    return blocks


def _words(node: Element | None) -> str:
    if node is None:
        return ""
    paragraphs = (
        "".join(" " if piece.tag == "br" else piece.text or "" for piece in each.iter() if piece.tag in ("t", "br"))
        for each in node.iter("p")
    )
    return one_line(" ".join([*paragraphs, *(cached.text or "" for cached in node.iter("v"))]))


def _chart(root: Element) -> list[Block]:
    """A line for each category, from the copy of its data that a chart keeps."""
    rows: defaultdict[tuple[int, str], list[tuple[str, str]]] = defaultdict(list)
    from_1904 = is_on(root.find("date1904"))
    axis_patterns = [node.get("formatCode", "") for node in root.iterfind("chart/plotArea/valAx/numFmt")]
    # A chart stacked to 100% has percentages on its axis, whatever its figures are.
    is_shares = any(node.get("val") == "percentStacked" for node in root.iter("grouping"))
    usual = axis_patterns[0] if len(axis_patterns) == 1 and not is_shares else ""
    for series in root.iterfind("chart/plotArea/*/ser"):
        categories = _points(series.find("cat"), from_1904) | _points(series.find("xVal"), from_1904)
        pattern = next((node.get("formatCode", "") for node in series.iterfind("dLbls/numFmt")), usual)
        figures = _points(series.find("val"), from_1904, pattern) | _points(series.find("yVal"), from_1904)
        for at, figure in figures.items():
            rows[at, categories.get(at, "")].append((_words(series.find("tx")), figure))
    lines = [labelled([("", category), *values]) for (_, category), values in sorted(rows.items())]
    # The title of a scaled axis may say "in millions", but the figures here are whole.
    axes = [_words(axis.find("title")) for axis in root.iterfind("chart/plotArea/*") if axis.find("dispUnits") is None]
    about = ", ".join(filter(None, [_words(root.find("chart/title")), *axes]))
    lead = f"Chart, {about}:" if about else "Chart:"
    return [Block("prose", lead), Block("lines", "\n".join(lines))] if lines else []


def _points(data: Element | None, from_1904: bool, usual_pattern: str = "") -> dict[int, str]:
    if data is None:
        return {}
    pattern = data.findtext(".//formatCode", "")
    if pattern == "General":
        pattern = usual_pattern or pattern
    levels = [
        {
            integer(point.get("idx")): _shown(point.findtext("v", ""), point.get("formatCode", pattern), from_1904)
            for point in level.iter("pt")
        }
        for level in data.findall(".//lvl") or [data]
    ]
    points, *outer = levels
    for level in outer:  # a group's name is stored with its first category only
        group = ""
        for at in sorted(points):
            group = level.get(at, group)
            points[at] = f"{group} {points[at]}".strip()
    return points


def _shown(text: str, pattern: str, from_1904: bool) -> str:
    if not pattern or not re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", text):
        return one_line(text)
    number = float(text)
    if is_date_format(pattern) and 1 <= number < _LAST_DAY:
        moment = from_excel(number, CALENDAR_MAC_1904 if from_1904 else CALENDAR_WINDOWS_1900)
        return f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if "%" in re.sub(r'"[^"]*"|\\.', "", pattern):
        return f"{number * 100:.12g}%"
    currency = re.search(r"(?<!\[)[$€£¥]", pattern)
    return f"{currency[0] if currency else ''}{number:.15g}{'%' if '%' in pattern else ''}"


def _diagram(root: Element) -> list[Block]:
    """A line for each box, after the box that it hangs from."""
    boxes = {point.get("modelId"): _words(point) for point in root.iterfind("ptLst/pt")}
    parents = {
        link.get("destId"): link.get("srcId")
        for link in root.iterfind("cxnLst/cxn")
        if link.get("type", "parOf") == "parOf"
    }
    lines = [labelled([(boxes.get(parents.get(id), ""), text)]) for id, text in boxes.items() if text]
    return [Block("lines", "\n".join(lines))] if lines else []
