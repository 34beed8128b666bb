"""What a person can see of a page, at once or by unfolding it, and which note belongs to which mark."""

from __future__ import annotations

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser, LexborNode

from orchestra.ingest.document import one_line

_MAX_NOTE_CHARS = 600
_MAX_NOTE_USES = 50
_NEVER_SHOWN = (
    "title, script, style, noscript, template, iframe, noembed, noframes, datalist, audio, video, rp, "
    "nav, body > footer, a.headerlink, .mw-editsection, .mw-jump-link, [role=doc-backlink], "
    "li > a[hreflang][lang], "
    "[role=navigation], [role=search], [role=banner], [role=contentinfo]"
)
_NOT_DISPLAYED = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_FOLDS = re.compile(r"accordion|answer|collaps|faq|tab-?(?:pane|content)", re.I)
_NOTE_ID = re.compile(r"(?:user-content-)?_?(?:fn|ftn|edn|(?:foot|end)?note)(?![a-z])", re.I)
_KEEPS_A_BUTTON = frozenset(["h1", "h2", "h3", "h4", "h5", "h6", "summary", "dt", "th", "legend"])


def attribute(node: LexborNode, name: str) -> str:
    return (node.attrs.get(name) or "").strip()


class Page:
    def __init__(self, tree: LexborHTMLParser) -> None:
        self._by_id = {attribute(node, "id"): node for node in reversed(tree.css("[id]"))}
        links = tree.css('a[href^="#"]')
        marks = Counter(attribute(link, "href")[1:] for link in links if _is_mark(link))
        controlled = {id for node in tree.css("[aria-controls]") for id in attribute(node, "aria-controls").split()}
        self._unfolded = (controlled | {attribute(link, "href")[1:] for link in links}) - {""}
        self._notes = {id: note for id, uses in marks.items() if uses <= _MAX_NOTE_USES and (note := self._note(id))}
        self._left_out = {node.mem_id for node in (*tree.css(_NEVER_SHOWN), *self._notes.values())}
        self._left_out |= {node.mem_id for node in tree.css("[hidden], [style], button") if self._is_left_out(node)}
        for note in self._notes.values():  # its own mark, and its links back
            self._left_out |= {link.mem_id for link in note.css('a[href^="#"]') if _is_mark(link)}
            self._left_out |= {label.mem_id for label in note.css(".note-label")}

    def shows(self, node: LexborNode) -> bool:
        """Where it stands, that is: a note is shown at its mark."""
        return node.mem_id not in self._left_out

    def note_of(self, link: LexborNode) -> LexborNode | None:
        address = attribute(link, "href")
        return self._notes.get(address[1:]) if address.startswith("#") and _is_mark(link) else None

    def tab_of(self, panel: LexborNode) -> str:
        """The name on a panel's tab, without which its text would seem to hold for every tab."""
        tab = self._by_id.get(attribute(panel, "aria-labelledby")) if attribute(panel, "role") == "tabpanel" else None
        return one_line(tab.text())[:_MAX_NOTE_CHARS] if tab else ""

    def _note(self, id: str) -> LexborNode | None:
        note = self._by_id.get(id)
        if not note or not (_NOTE_ID.match(id) or "note" in attribute(note, "role")):
            return None
        if note.tag not in ("li", "p", "div", "aside") or not 0 < len(one_line(note.text())) <= _MAX_NOTE_CHARS:
            return None
        cites_another = any(attribute(link, "role") == "doc-noteref" for link in note.css("a"))
        return None if cites_another or note.css_first("h1, h2, h3, h4, h5, h6") else note

    def _is_left_out(self, node: LexborNode) -> bool:
        if "hidden" in node.attrs or _NOT_DISPLAYED.search(attribute(node, "style")):
            return not self._can_be_unfolded(node)
        return node.tag == "button" and not _says_something(node)

    def _can_be_unfolded(self, node: LexborNode) -> bool:
        if node.css_first("main, h1"):  # the whole page, until its script has run
            return True
        if attribute(node, "id") in self._unfolded or attribute(node, "role") in ("region", "tabpanel"):
            return True
        if attribute(node, "hidden") == "until-found" or _FOLDS.search(attribute(node, "class")) or node.tag == "dd":
            return True
        before = _neighbour(node, "prev")
        return bool(before and (before.tag == "button" or is_question(before.text())))


def is_question(text: str) -> bool:
    return bool(re.search(r"[?？]\W{0,3}$", text.strip()[-9:]))


def _is_mark(link: LexborNode) -> bool:
    return attribute(link, "role") == "doc-noteref" or bool(re.fullmatch(r"\W*\w{0,3}\W*", link.text().strip()[:20]))


def _says_something(button: LexborNode) -> bool:
    """A question, a name for what it unfolds, or a word of a sentence. "Copy" and "Accept all" say nothing."""
    if attribute(button, "role") == "tab":
        return False
    if is_question(button.text()) or "aria-expanded" in button.attrs or "aria-controls" in button.attrs:
        return True
    if _FOLDS.search(attribute(button, "class")) or (button.parent and button.parent.tag in _KEEPS_A_BUTTON):
        return True
    after = _neighbour(button, "next")
    if after and (after.is_text_node or "hidden" in after.attrs or _NOT_DISPLAYED.search(attribute(after, "style"))):
        return True
    return len(button.text().split()) > 3


def _neighbour(node: LexborNode, side: str) -> LexborNode | None:
    other: LexborNode | None = getattr(node, side)
    while other and not other.is_element_node and not (other.text_content or "").strip():
        other = getattr(other, side)
    return other
