"""The text that Word shows within a paragraph, with tracked changes accepted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from orchestra.ingest.ooxml.characters import UNKNOWN, Position, Span, in_font, joined
from orchestra.ingest.ooxml.equations import equation
from orchestra.ingest.ooxml.package import Part, is_on, value
from orchestra.ingest.ooxml.word_fields import Field, control_text
from orchestra.ingest.ooxml.word_styles import Settings, Styles

_UNSEEN = frozenset(["del", "moveFrom", "pPr", "rPr", "sdtPr", "sdtEndPr", "rt"])
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_POSITIONS: dict[str, Position] = {"superscript": "raised", "subscript": "lowered"}
_MIN_RAISE = 6  # half points


class Story:
    """One flow of text: the body, a note or a page header. A field may run on over its paragraphs."""

    def __init__(self, part: Part, styles: Styles, note: Callable[[str, str], str], losses: Counter[str]) -> None:
        self.part = part
        self.fields: list[Field] = []
        self.drawings: list[Element] = []  # those met and not yet read
        self._styles = styles
        self._note = note
        self._losses = losses

    def spans(self, parent: Element, style: str) -> Iterator[Span]:
        for node in parent:
            if node.tag == "r":
                yield from self._run(node, style)
            elif node.tag in ("oMath", "oMathPara"):
                yield from self._shown(Span(equation(node)))
            elif node.tag == "sdt" and (text := control_text(node)) is not None:
                if list(self.spans(node, style)) or node.find(".//t") is None:  # or else it is hidden
                    yield from self._shown(Span(text))
            elif node.tag == "fldSimple":
                self.fields.append(Field(code=node.get("instr", ""), in_result=True))
                yield from self.spans(node, style)
                yield from self._end_field()
            elif node.tag == "hyperlink":
                spans = list(self.spans(node, style))
                text = joined(spans)
                yield from (*spans, Span(self.part.with_address(text, node.get("r:id")).removeprefix(text)))
            elif node.tag not in _UNSEEN:
                yield from self.spans(node, style)

    def _shown(self, span: Span) -> Iterator[Span]:
        if span.text and all(field.shows_result for field in self.fields):
            if self.fields:
                self.fields[-1].result.append(span)
            yield span

    def _end_field(self) -> Iterator[Span]:
        return self._shown(Span(self.fields.pop().ending() if self.fields else ""))

    def _run(self, run: Element, style: str) -> Iterator[Span]:
        settings = self._styles.of_run(run, style)
        spans = list(self._contents(run, settings, style))
        return iter(() if is_on(settings.get("vanish")) else spans)

    def _contents(self, parent: Element, settings: Settings, style: str) -> Iterator[Span]:
        for node in parent:
            match node.tag:
                case "fldChar" if node.get("fldCharType") == "begin":
                    self.fields.append(Field(node.find("ffData")))
                case "fldChar" if node.get("fldCharType") == "end":
                    yield from self._end_field()
                case "fldChar" if self.fields:
                    self.fields[-1].in_result = True
                case "instrText" if self.fields:
                    self.fields[-1].code += node.text or ""
                case "AlternateContent" | "Choice" | "Fallback":
                    yield from self._contents(node, settings, style)
                case "ruby":
                    yield from self.spans(node, style)
                case _ if is_on(settings.get("vanish")):
                    pass
                case "footnoteReference" | "endnoteReference":
                    yield from self._shown(Span(self._note(node.tag.removesuffix("Reference"), node.get("id", ""))))
                    if node.get("customMarkFollows") in ("1", "true"):
                        return
                case "drawing" | "pict" | "object":
                    self.drawings.append(node)
                case "commentReference":
                    self._losses["comment"] += 1
                case _ if text := _text(node, settings):
                    self._losses["symbol"] += text.count(UNKNOWN)
                    struck = is_on(settings.get("strike")) or is_on(settings.get("dstrike"))
                    yield from self._shown(Span(text, _position(settings), struck, is_on(settings.get("b"))))


def _text(node: Element, settings: Settings) -> str:
    match node.tag:
        case "t":
            font = settings["rFonts"].get("ascii", "") if "rFonts" in settings else ""
            return in_font((node.text or "").replace("\n", " ").replace("\xad", ""), font)
        case "sym" | "symEx":
            return in_font(chr(int(node.get("char", "FFFD"), 16)), node.get("font", ""))
    return _CHARACTERS.get(node.tag, "")


def _position(settings: Settings) -> Position:
    height = value(settings.get("position"), ".")
    by_hand: Position = "raised" if height.isdecimal() and int(height) >= _MIN_RAISE else ""
    return _POSITIONS.get(value(settings.get("vertAlign"), "."), by_hand)
