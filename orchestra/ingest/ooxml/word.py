"""A Word file's headings, paragraphs, lists and tables."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element

from orchestra.errors import InputError
from orchestra.ingest.document import Block, Document, Options, one_line
from orchestra.ingest.ooxml.characters import Span, joined
from orchestra.ingest.ooxml.equations import equation
from orchestra.ingest.ooxml.graphics import graphic_blocks
from orchestra.ingest.ooxml.lists import LINE, gathered
from orchestra.ingest.ooxml.package import Part, counted, is_on, opened, value, within
from orchestra.ingest.ooxml.word_fields import PAGE, control_text
from orchestra.ingest.ooxml.word_styles import Numbering, Styles
from orchestra.ingest.ooxml.word_tables import table_rows
from orchestra.ingest.ooxml.word_text import Story
from orchestra.ingest.splitting import document_of
from orchestra.ingest.tables import Cell, table_blocks

_MAX_HEADING_CHARS = 200
_MAX_LABEL_WORDS = 5
_CONTENTS_STYLE = re.compile(r"toc(\d|heading)|contents(\d|heading)|tableoffigures")
_CLAUSE_NUMBER = re.compile(r"\d\.\d|\w \w")
_PAGE_NUMBER = re.compile(rf"(?i)(\b(page|seite|página|p\.) ?)?{PAGE}( ?(of|von|de|sur|/) ?{PAGE})?")
# Until a paragraph is whole, its notes lie between two characters that XML cannot hold.
_NOTE = re.compile("\x01([^\x02]*)\x02")
_NOTES_AFTER_STOP = re.compile("([.!?:;,。]?)((?:\x01[^\x02]*\x02)+)")


def read_docx(path: Path, options: Options) -> Document:
    with opened(path, "Word") as package:
        main = package.main("word/document.xml")
        if main.root.tag != "document":
            raise ValueError("it holds another kind of document")
        reader = _Reader(main)
        document = document_of(list(_outlined(reader.body())))
        for kind in ("header", "footer"):
            texts = dict.fromkeys(filter(None, map(reader.margin, reader.margins(kind))))
            document.passages += document_of([Block("prose", text, place=f"page {kind}") for text in texts]).passages
    if lost := counted(reader.losses):
        if not document.passages:
            raise InputError(f"it has no text, only {lost}; save it as a PDF for OCR")
        document.omissions.append(f"not read: {lost}")
    return document


class _Reader:
    def __init__(self, main: Part) -> None:
        self.losses: Counter[str] = Counter()
        self._main = main
        self._styles = Styles(main.root_of("styles"))
        self._numbering = Numbering(main.root_of("numbering"), self._styles)
        self._notes = {
            (kind, note.get("id", "")): (part, note)
            for kind in ("footnote", "endnote")
            for part in main.all(f"{kind}s")
            for note in part.root
        }
        self._bold: list[bool] = []  # of each paragraph with text, so far

    def body(self) -> list[Block]:
        story = self._story(self._main)
        blocks = self._blocks(self._main.root, story)
        self.losses["unfinished field and the text after it"] += any(not each.shows_result for each in story.fields)
        return blocks

    def margins(self, kind: str) -> list[Part]:
        """The page headers or footers that are shown. A file keeps the others too."""
        has_even = is_on(self._main.root_of("settings").find("evenAndOddHeaders"))
        parts = []
        for section in self._main.root.iter("sectPr"):
            shown = {"first": is_on(section.find("titlePg")), "even": has_even}
            links = (link for link in section.findall(f"{kind}Reference") if shown.get(link.get("type", ""), True))
            parts += [part for link in links if (part := self._main.linked(link.get("r:id")))]
        return parts

    def margin(self, part: Part) -> str:
        """Its text without the page number. Its pictures are logos, and no loss."""
        pictures = self.losses["picture"]
        text = " ".join(block.text for block in self._blocks(part.root, self._story(part), is_inner=True))
        self.losses["picture"] = pictures
        return one_line(text).strip(" |-–—·•")

    def _story(self, part: Part) -> Story:
        return Story(part, self._styles, self._note, self.losses)

    def _note(self, kind: str, id: str) -> str:
        if (kind, id) not in self._notes:
            self.losses[kind] += 1
            return ""
        part, note = found = self._notes.pop((kind, id))  # so that one which cites itself ends
        bold, self._bold = self._bold, []
        text = one_line(" ".join(block.text for block in self._blocks(note, self._story(part), is_inner=True)))
        self._notes[kind, id], self._bold = found, bold
        return f"\x01{text}\x02" if text else ""

    def _blocks(self, parent: Element, story: Story, *, is_inner: bool = False) -> list[Block]:
        """`is_inner` is for a cell or a note, where a bold line introduces nothing."""
        return gathered(self._parts(parent, story, is_inner))

    def _parts(self, parent: Element, story: Story, is_inner: bool) -> Iterator[Block]:
        spans: list[Span] = []
        nodes = list(within(parent, "p", "tbl", "sdt", "altChunk", "oMathPara", "del", "moveFrom"))
        for node, following in pairwise([*nodes, Element("end")]):
            if node.tag == "p":
                style = value(node, "pPr/pStyle")
                spans += story.spans(node, style)
                runs_on = following.tag == "p" and not self._styles.heading_level(node)
                if self._has_no_end(node, style) and (runs_on or not spans):
                    continue
                if not _CONTENTS_STYLE.fullmatch(self._styles.name(style)):
                    yield from self._paragraph(node, spans, is_inner)
                spans = []
                drawings, story.drawings = story.drawings, []
                for drawing in drawings:
                    yield from self._drawing(drawing, story.part, is_inner)
            elif node.tag == "tbl":
                rows = table_rows(node, self._styles, lambda cell: self._cell(cell, story))
                yield from table_blocks(rows)
            elif node.tag == "sdt":
                inside, text = list(self._parts(node, story, is_inner)), control_text(node)
                yield from inside if text is None else [Block("prose", text.strip())] * bool(text and inside)
            elif node.tag == "oMathPara":
                yield Block("prose", equation(node))
            elif node.tag == "altChunk":
                self.losses["inserted file"] += 1

    def _has_no_end(self, paragraph: Element, style: str) -> bool:
        """A paragraph whose mark is deleted or hidden runs on into the next."""
        mark = self._styles.of_run(next(paragraph.iterfind("pPr"), Element("pPr")), style)
        return "del" in mark or "moveFrom" in mark or is_on(mark.get("vanish"))

    def _paragraph(self, node: Element, spans: list[Span], is_inner: bool) -> Iterator[Block]:
        label = self._numbering.next_label(node)
        marked = _PAGE_NUMBER.sub("", joined(spans))
        text = _lines(_NOTES_AFTER_STOP.sub(lambda found: _noted(found[2]) + found[1], marked))
        if not text:
            if label not in ("", "-") and is_inner:  # a column of numbers
                yield Block("prose", label)
            return
        is_bold = all(span.bold for span in spans if span.text.strip() and not _NOTE.match(span.text))
        level = self._styles.heading_level(node)
        self._bold.append(is_bold or level is not None)
        title = one_line(_NOTE.sub("", marked))
        if level is not None and title and not _is_sentence(title):
            yield Block("heading", f"{label.removeprefix('-')} {title}".strip(), level=level)
            if _NOTE.search(marked):  # a heading is never quoted
                yield Block("prose", text)
            return
        if is_bold and not is_inner and text[-1].isalnum() and len(text) <= _MAX_HEADING_CHARS:
            text += ":"
        is_item = bool(label) and not level and not _CLAUSE_NUMBER.search(label) and not text.endswith(":")
        yield Block("prose", f"{label} {text}".strip(), level=LINE if is_item else level or 0)

    def _cell(self, node: Element, story: Story) -> Cell:
        before = len(self._bold)
        blocks = self._blocks(node, story, is_inner=True)
        return Cell("", is_bold=bool(blocks) and all(self._bold[before:]), blocks=blocks)

    def _drawing(self, drawing: Element, part: Part, is_inner: bool) -> Iterator[Block]:
        if any(about.get("hidden") in ("1", "true") for about in drawing.iterfind("*/docPr")):
            return
        if drawing.tag == "object":
            self.losses["embedded object" if drawing.find("control") is None else "ActiveX control"] += 1
            return
        for node in within(drawing, "txbxContent", "textpath", "graphicData", "imagedata"):
            if node.tag == "graphicData" and any(child.tag in ("chart", "relIds") for child in node):
                yield from graphic_blocks(node, part, self.losses)
            elif node.tag == "graphicData":
                yield from self._drawing(node, part, is_inner)
            elif node.tag == "txbxContent":  # its headings are not those of the text around it
                blocks = self._blocks(node, self._story(part), is_inner=is_inner)
                yield from (Block("prose", f"{each.text}:") if each.kind == "heading" else each for each in blocks)
            elif node.tag == "textpath" and (text := one_line(node.get("string", ""))):
                yield Block("prose", text)
            elif node.get("r:id"):
                self.losses["picture"] += 1
        if drawing.tag == "graphicData":
            self.losses["picture"] += sum(node.tag == "pic" for node in within(drawing, "pic", "txbxContent"))


def _noted(notes: str) -> str:
    return _NOTE.sub(lambda note: f" [note: {note[1].removesuffix('.')}]", notes)


def _lines(text: str) -> str:
    return "\n".join(filter(None, map(one_line, text.split("\n"))))


def _is_sentence(text: str) -> bool:
    """Contracts set whole clauses in a heading's style, for its numbers."""
    return len(text) > _MAX_HEADING_CHARS or (text[-1] in ".;:,。" and len(text.split()) > _MAX_LABEL_WORDS)


def _outlined(blocks: list[Block]) -> Iterator[Block]:
    """A heading with nothing below it becomes text, and text at a heading's level ends the section before it."""
    deepest = 0
    for block, following in pairwise([*blocks, Block("heading", "")]):
        is_outlined = following.kind == "heading" or following.level > 0
        if block.kind == "heading" and is_outlined and block.level >= following.level:
            block = block._replace(kind="prose")
        if block.kind == "heading":
            deepest = block.level
        elif 0 < block.level <= deepest:
            yield Block("heading", "", block.level)
            deepest = block.level - 1
        yield block
