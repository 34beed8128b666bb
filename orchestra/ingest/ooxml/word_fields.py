"""Word's fields and form controls, each as it is shown."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from orchestra.ingest.ooxml.characters import Span, in_font, joined
from orchestra.ingest.ooxml.package import integer, is_on, value, with_address

UNFILLED = "(not filled in)"
PAGE = "\0"  # stands for a page number
_PROMPT = re.compile(r"\[|(Click|Choose|Enter|Select|Type)\b")
_PAGES = ("PAGE", "NUMPAGES", "SECTIONPAGES")
_UNREAD_RESULTS = ("TOC", "INDEX", "TOA", "FORMCHECKBOX", "FORMDROPDOWN", "SYMBOL", *_PAGES)


@dataclass
class Field:
    """An instruction, and then the result that Word last worked out for it."""

    form: Element | None = None
    code: str = ""
    in_result: bool = False
    result: list[Span] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return "".join(self.code.split(maxsplit=1)[:1]).upper()

    @property
    def shows_result(self) -> bool:
        return self.in_result and self.kind not in _UNREAD_RESULTS

    def ending(self) -> str:
        """What is shown that the result does not hold."""
        text = joined(self.result)
        if self.form is not None and (box := self.form.find("checkBox")) is not None:
            return check_box(is_on(box.find("default" if box.find("checked") is None else "checked")))
        if self.form is not None and (menu := self.form.find("ddList")) is not None:
            entries = {at: entry.get("val", "") for at, entry in enumerate(menu.findall("listEntry"))}
            return entries.get(integer(value(menu, "result") or value(menu, "default")), UNFILLED)
        if self.kind == "FORMTEXT" and not text.strip():
            return UNFILLED
        if link := re.match(r'\s*HYPERLINK\s+"([^"]+)"', self.code):
            return with_address(text, link[1]).removeprefix(text)
        if symbol := re.match(r'\s*SYMBOL\s+(\d{1,4})\b(?:.*\\f\s+"([^"]+)")?', self.code):
            return in_font(chr(int(symbol[1])), symbol[2] or "")
        if self.kind == "MACROBUTTON" and not text:
            return "".join(self.code.split(maxsplit=2)[2:])
        return PAGE if self.kind in _PAGES else ""


def check_box(ticked: bool) -> str:
    return " ☒ " if ticked else " ☐ "


def control_text(control: Element) -> str | None:
    """What stands for a content control, or None if that is its own content."""
    if value(control, "sdtPr/docPartObj/docPartGallery") == "Table of Contents":
        return ""
    if control.find("sdtContent//tc") is not None:
        return None
    text = "".join(node.text or "" for node in control.iter("t")).strip()
    if (box := control.find("sdtPr/checkbox")) is not None and len(text) <= 1:
        return check_box(text != "☐" if text in ("☐", "☑", "☒") else is_on(box.find("checked")))
    # Some programs fill a control and leave it marked as showing its prompt.
    is_prompt = control.find("sdtContent//rStyle") is not None or _PROMPT.match(text)
    return UNFILLED if is_prompt and is_on(control.find("sdtPr/showingPlcHdr")) else None
