"""What Word works out as it shows a paragraph: the settings that its style gives it, and its number."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from orchestra.ingest.ooxml.characters import bullet
from orchestra.ingest.ooxml.lists import numeral
from orchestra.ingest.ooxml.package import integer, is_on, value

_LEVELS = 9
_MAX_ANCESTORS = 30

Settings = dict[str, Element]


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {style.get("styleId", ""): style for style in root.findall("style")}
        self._inherited: dict[tuple[str, str], Settings] = {}

    def name(self, id: str) -> str:
        """A built-in style is stored under its English name, whatever the language."""
        return value(self._styles.get(id), "name", id).lower().replace(" ", "")

    def lineage(self, id: str) -> list[str]:
        ids: list[str] = []
        while id and id not in ids and len(ids) < _MAX_ANCESTORS:
            ids.append(id)
            id = value(self._styles.get(id), "basedOn")
        return ids

    def of_paragraph(self, paragraph: Element) -> Settings:
        return self.inherited(value(paragraph, "pPr/pStyle"), "pPr") | _settings(paragraph.findall("pPr"))

    def of_run(self, run: Element, paragraph_style: str) -> Settings:
        own = self.inherited(value(run, "rPr/rStyle"), "rPr") | _settings(run.findall("rPr"))
        return self.inherited(paragraph_style, "rPr") | own

    def inherited(self, id: str, tag: str) -> Settings:
        if (id, tag) not in self._inherited:
            styles = (self._styles[each] for each in reversed(self.lineage(id)) if each in self._styles)
            self._inherited[id, tag] = _settings(group for style in styles for group in style.findall(tag))
        return self._inherited[id, tag]

    def table_formats(self, id: str, edge: str) -> list[Element]:
        styles = (self._styles[each] for each in self.lineage(id) if each in self._styles)
        return [node for style in styles for node in style.findall("tblStylePr") if node.get("type") == edge]

    def heading_level(self, paragraph: Element) -> int | None:
        """0 for the title, and None for body text."""
        outline = value(paragraph, "pPr/outlineLvl")
        for id in self.lineage(value(paragraph, "pPr/pStyle")):
            if outline or self.name(id) == "subtitle":
                break
            if named := re.fullmatch(r"title|heading([1-9])", self.name(id)):
                return integer(named[1])
            outline = value(self._styles.get(id), "pPr/outlineLvl")
        level = integer(outline, _LEVELS)
        return level + 1 if level < _LEVELS else None


def _settings(groups: Iterable[Element]) -> Settings:
    """The later group wins. A list and a level in it are inherited one by one."""
    return {node.tag: node for group in groups for node in (*group, *group.findall("numPr/*"))}


class Numbering:
    """Counts the numbered paragraphs. Lists made from one definition share their counts."""

    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {node.get("numId", ""): node for node in root.findall("num")}
        self._definitions = {node.get("abstractNumId", ""): node for node in root.findall("abstractNum")}
        self._counts: defaultdict[Element, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def next_label(self, paragraph: Element) -> str:
        settings = self._styles.of_paragraph(paragraph)
        id = value(settings.get("numId"), ".")
        definition = self._definition(id)
        if definition is None:
            return ""
        overrides = {integer(node.get("ilvl")): node for node in self._lists[id].findall("lvlOverride")}
        levels = {integer(node.get("ilvl")): node for node in definition.findall("lvl")}
        levels |= {at: level for at, node in overrides.items() for level in node.findall("lvl")}
        by_style = {value(level, "pStyle"): at for at, level in levels.items()}
        lineage = self._styles.lineage(value(paragraph, "pPr/pStyle"))
        styled = next((by_style[style] for style in lineage if style in by_style), 0)
        depth = integer(value(settings.get("ilvl"), "."), styled)
        if depth not in levels or not 0 <= depth < _LEVELS:
            return ""

        counts = self._counts[definition]
        for at in range(depth + 1):
            restart = value(overrides.get(at), "startOverride")
            if at not in counts or (restart and at == depth and (id, at) not in self._begun):
                counts[at] = integer(restart or value(levels.get(at), "start"))
                self._begun.add((id, at))
            elif at == depth:
                counts[at] += 1
        for at in range(depth + 1, _LEVELS):
            if depth < integer(value(levels.get(at), "lvlRestart"), at):
                counts.pop(at, None)
        return _label(levels, depth, counts)

    def _definition(self, id: str) -> Element | None:
        definition = self._definitions.get(value(self._lists.get(id), "abstractNumId", "none"))
        if style := value(definition, "numStyleLink"):
            id = value(self._styles.inherited(style, "pPr").get("numId"), ".")
            return self._definitions.get(value(self._lists.get(id), "abstractNumId", "none"))
        return definition


def _label(levels: dict[int, Element], depth: int, counts: dict[int, int]) -> str:
    level = levels[depth]
    pattern = value(level, "lvlText")
    if value(level, "numFmt") == "bullet":
        font = level.find("rPr/rFonts")
        return bullet(pattern, "" if font is None else font.get("ascii", ""))

    def number(placeholder: re.Match[str]) -> str:
        at = int(placeholder[1]) - 1
        style = value(levels.get(at), ".//numFmt")
        return numeral(counts.get(at, 1), "decimal" if is_on(level.find("isLgl")) and style != "decimalZero" else style)

    return re.sub(r"%([1-9])", number, pattern).strip()
