"""A PowerPoint file's slides and speaker notes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element

from orchestra.errors import InputError
from orchestra.ingest.document import Block, Document, Options, one_line
from orchestra.ingest.ooxml.characters import UNKNOWN, Position, Span, bullet, in_font, joined
from orchestra.ingest.ooxml.equations import equation
from orchestra.ingest.ooxml.graphics import graphic_blocks
from orchestra.ingest.ooxml.lists import LINE, gathered, numeral
from orchestra.ingest.ooxml.package import Part, counted, integer, opened, within
from orchestra.ingest.ooxml.slide_order import Shape, in_reading_order
from orchestra.ingest.splitting import document_of
from orchestra.ingest.tables import Cell, table_blocks

_YES = ("1", "true")
_TITLES = ("title", "ctrTitle")
_FURNITURE = ("sldNum", "dt", "ftr", "hdr", "sldImg")
_MAX_TOPIC_WORDS = 4
_MAX_TITLE_CHARS = 100
_NUMERALS = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}
_PLAIN_TABLES = ("", "{2D5ABB26-0587-4C30-8999-92F81FD0307C}", "{5940675A-B579-460E-94D1-54222C63F5DA}")


def read_pptx(path: Path, options: Options) -> Document:
    document = Document([])
    with opened(path, "PowerPoint") as package:
        main = package.main("ppt/presentation.xml")
        if main.root.tag != "presentation":
            raise ValueError("it holds another kind of document")
        for number, entry in enumerate(
            main.root.iterfind("sldIdLst/sldId"), integer(main.root.get("firstSlideNum"), 1)
        ):
            place = f"slide {number}"
            part = main.linked(entry.get("r:id"))
            if part is None or part.root.get("show") in ("0", "false"):
                document.omissions.append(f"{place} is {'hidden' if part else 'missing'}")
                continue
            slide = _Slide(part)
            title, blocks = slide.read()
            passages = document_of([block._replace(place=place) for block in blocks]).passages
            document.passages += [each._replace(headings=(title,) if title else ()) for each in passages]
            if lost := counted(slide.losses):
                document.omissions.append(f"not read on {place}: {lost}")
    if document.omissions and not document.passages:
        raise InputError(f"it has no text: {'; '.join(document.omissions[:10])}")
    return document


class _Slide:
    def __init__(self, part: Part) -> None:
        self.losses: Counter[str] = Counter()
        self._part = part
        layouts = part.all("slideLayout")
        self._templates = [*layouts, *(master for layout in layouts for master in layout.all("slideMaster"))]
        self._titles: list[str] = []

    def read(self) -> tuple[str, list[Block]]:
        """Its title and the rest. Text in neighbouring shapes stays in one record, since each alone says little."""
        parts = self._group(self._part.root)
        title = " ".join(self._titles)
        if title and (not parts or len(title.split()) > _MAX_TOPIC_WORDS or re.search(r"\d", title)):
            parts.insert(0, Block("lines", title, LINE))  # it may state a fact, and a heading is never quoted
        elif not title and parts and parts[0].level == LINE and len(parts[0].text) <= _MAX_TITLE_CHARS:
            title = one_line(parts[0].text)
        blocks = gathered(parts)
        for notes in self._part.all("notesSlide"):
            shapes = (shape for shape in notes.root.iter("sp") if _role(shape) not in _FURNITURE)
            lines = (line for shape in shapes for line in self._lines(shape, notes))
            if text := "\n".join(lines):
                blocks.append(Block("lines", f"Speaker notes: {text}"))
        if not parts:
            self.losses["picture"] += len(self._part.root.findall("cSld/bg//blip"))
        self.losses["picture"] += len(self._part.root.findall(".//sp/spPr/blipFill"))
        self.losses["comment"] += sum(len(part.root) for part in self._part.all("comments"))
        self.losses["ActiveX control"] += len(list(within(self._part.root, "control")))
        return title[: 2 * _MAX_TITLE_CHARS], blocks

    def _group(self, group: Element) -> list[Block]:
        shapes = []
        for node in within(group, "sp", "grpSp", "graphicFrame", "pic", "contentPart"):
            is_hidden = any(about.get("hidden") in _YES for about in node.iterfind("*/cNvPr"))
            if not is_hidden and (blocks := self._shape(node)):
                shapes.append(Shape(*self._box(node), blocks))
        return [block for shape in in_reading_order(shapes) for block in shape.blocks]

    def _shape(self, node: Element) -> list[Block]:
        if node.tag == "grpSp":
            return self._group(node)
        if node.tag in ("pic", "contentPart"):
            is_recording = any(each.tag in ("videoFile", "audioFile") for each in node.iter())
            self.losses["recording" if is_recording else "picture"] += 1
        elif (table := node.find("graphic/graphicData/tbl")) is not None:
            return table_blocks(list(self._rows(table)))
        elif (graphic := node.find("graphic/graphicData")) is not None:
            return graphic_blocks(graphic, self._part, self.losses)
        elif _role(node) in _TITLES:
            self._titles += map(one_line, self._lines(node, self._part))
        elif _role(node) not in _FURNITURE:
            return [Block("lines", line, LINE) for line in self._lines(node, self._part)]
        return []

    def _box(self, node: Element) -> tuple[int, int, int, int]:
        """A placeholder that was not moved lies where its layout puts it, or else the master."""
        candidates = [node]
        if (own := node.find("*/nvPr/ph")) is not None:
            for template, key, usual in zip(self._templates, ("idx", "type"), ("0", "body"), strict=False):
                holders = ((shape, shape.find("*/nvPr/ph")) for shape in template.root.iter("sp"))
                wanted = own.get(key, usual)
                candidates += [shape for shape, each in holders if each is not None and each.get(key, usual) == wanted]
        for frame in (frame for shape in candidates for frame in (*shape.findall("xfrm"), *shape.findall("*/xfrm"))):
            sizes = {name: integer(text) for each in frame if each.tag in ("off", "ext") for name, text in each.items()}
            return sizes.get("x", 0), sizes.get("y", 0), sizes.get("cx", 0), sizes.get("cy", 0)
        return 0, 0, 0, 0

    def _rows(self, table: Element) -> Iterator[list[Cell]]:
        is_styled = table.findtext("tblPr/tableStyleId", "") not in _PLAIN_TABLES
        bold_top, bold_side = (
            is_styled and any(look.get(edge) in _YES for look in table.findall("tblPr"))
            for edge in ("firstRow", "firstCol")
        )
        for at, row in enumerate(table.findall("tr")):
            yield [
                self._cell(cell, (bold_top and not at) or (bold_side and not column))
                for column, cell in enumerate(row.findall("tc"))
                if cell.get("hMerge") not in _YES and cell.get("vMerge") not in _YES
            ]

    def _cell(self, node: Element, is_set_off: bool) -> Cell:
        runs = [run for run in node.iter("r") if run.findtext("t", "").strip()]
        is_bold = bool(runs) and all(_span(run).bold for run in runs)
        return Cell(
            "",
            rows=integer(node.get("rowSpan"), 1),
            columns=integer(node.get("gridSpan"), 1),
            is_bold=is_bold or is_set_off,
            blocks=[Block("prose", line) for line in self._lines(node, self._part)],
        )

    def _lines(self, shape: Element, part: Part) -> Iterator[str]:
        counts: dict[int, int] = {}
        for paragraph in shape.iterfind("txBody/p"):
            if not (text := one_line(joined(_spans(paragraph, part)))):
                continue
            self.losses["symbol"] += text.count(UNKNOWN)
            settings = next(paragraph.iterfind("pPr"), Element("pPr"))
            depth = integer(settings.get("lvl"))
            count = counts.get(depth)
            counts = {level: each for level, each in counts.items() if level < depth}
            label = "-" if depth else ""
            if (numbering := settings.find("buAutoNum")) is not None:
                counts[depth] = integer(numbering.get("startAt"), 1) if count is None else count + 1
                label = _number(counts[depth], numbering.get("type", ""))
            elif (sign := settings.find("buChar")) is not None:
                label = bullet(sign.get("char", ""), _typeface(settings, "buFont"))
            yield f"{label} {text}".strip()


def _role(shape: Element) -> str:
    holder = shape.find("*/nvPr/ph")
    return "" if holder is None else holder.get("type", "")


def _number(count: int, scheme: str) -> str:
    text = numeral(count, _NUMERALS.get(scheme[:7], "decimal"))
    return f"({text})" if scheme.endswith("ParenBoth") else f"{text})" if scheme.endswith("ParenR") else f"{text}."


def _typeface(settings: Element, tag: str) -> str:
    return next((font.get("typeface", "") for font in settings.iterfind(tag)), "")


def _spans(paragraph: Element, part: Part) -> Iterator[Span]:
    def link(node: Element) -> str | None:
        return next((each.get("r:id") for each in node.iterfind("rPr/hlinkClick")), None)

    for id, nodes in groupby(within(paragraph, "r", "fld", "br", "oMath"), key=link):
        spans = [_span(node) for node in nodes if node.get("type") != "slidenum"]
        text = joined(spans)
        yield from (*spans, Span(part.with_address(text, id).removeprefix(text)))


def _span(node: Element) -> Span:
    if node.tag in ("br", "oMath"):
        return Span(equation(node) or " ")
    settings = next(node.iterfind("rPr"), Element("rPr"))
    text = node.findtext("t", "")
    text = re.sub("[\uf000-\uf0ff]", lambda code: in_font(code[0], _typeface(settings, "sym")), text)
    height = integer(settings.get("baseline", "").removesuffix("%").partition(".")[0])
    position: Position = "raised" if height > 0 else "lowered" if height < 0 else ""
    struck = settings.get("strike", "noStrike") != "noStrike"
    return Span(in_font(text, _typeface(settings, "latin")), position, struck, settings.get("b") in _YES)
