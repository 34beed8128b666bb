"""Walks a page's tree, and makes blocks of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial

from selectolax.lexbor import LexborHTMLParser, LexborNode

from orchestra.ingest.document import Block, one_line
from orchestra.ingest.html import inline
from orchestra.ingest.html.flow import Flow, Look, as_label, as_shown
from orchestra.ingest.html.page import Page, attribute, is_question
from orchestra.ingest.tables import Cell, table_blocks

_BLOCK_NAMES = (
    "address article aside blockquote center dd details dialog div dt fieldset figcaption figure footer form header "
    "hgroup hr li main p section"
)
_BLOCKS = frozenset(_BLOCK_NAMES.split())
_HEADING_ANCHOR = re.compile(r" \{#[\w-]+\}$| ?[¶§]$")
_BOLD = re.compile(r"font-weight\s*:\s*(bold|[6-9]00)?")
_SET_APART = re.compile(r"display\s*:\s*(?:block|flex|grid)")
_SIDE_BY_SIDE = re.compile(r"\b(?:flex|grid|row)\b")
_CELL_ROLES = ("cell", "gridcell", "columnheader", "rowheader")
_MAX_COLUMN_SPAN = 1000  # as in a browser
_MAX_TERM_CHARS = 300

_Step = tuple[LexborNode, Look] | Callable[[], None]


def page_blocks(tree: LexborHTMLParser) -> list[Block]:
    return _Walk(Page(tree)).read(_children(tree.body), Look(), Flow()).blocks if tree.body else []


class _Walk:
    def __init__(self, page: Page) -> None:
        self._page = page

    def read(self, nodes: list[LexborNode], look: Look, flow: Flow) -> Flow:
        """Without recursion, since a page that never closes its tags is thousands deep."""
        steps: list[_Step] = [(node, look) for node in reversed(nodes)]
        while steps:
            if callable(step := steps.pop()):
                step()
                continue
            node, outer = step
            if node.is_text_node:
                flow.write(node.text_content or "", outer)
            elif node.is_element_node and self._page.shows(node):
                own = _look(node, outer)
                if not self._read_as_blocks(node, own, flow) and not self._read_as_text(node, own, flow):
                    steps += self._open(node, own, flow)
                    gap = [partial(flow.write, " ", own)] if _sets_children_apart(node) else []
                    for child in reversed(_children(node)):
                        steps += [*gap, (child, own)]
        flow.end_paragraph()
        return flow

    def _inside(self, node: LexborNode, look: Look, flow: Flow, *, is_heading: bool = False) -> Flow:
        inner = Flow(is_cell=flow.is_cell, is_heading=is_heading or flow.is_heading, is_note=flow.is_note)
        return self.read(_children(node), look, inner)

    def _open(self, node: LexborNode, look: Look, flow: Flow) -> list[_Step]:
        """Starts an element that only holds others, and returns what is to be done at its end."""
        if node.tag in _BLOCKS or _SET_APART.search(attribute(node, "style")):
            flow.add([Block("prose", as_label(tab))] if (tab := self._page.tab_of(node)) else [])
            return [flow.end_paragraph]
        if node.tag == "a" and not flow.is_heading:
            return [partial(_add_address, attribute(node, "href"), flow, flow.parts, len(flow.parts))]
        if node.tag in ("label", "textarea", "button", "rt") or attribute(node, "role") in _CELL_ROLES:
            flow.write(" ", look)
            return [partial(flow.write, " ", look)]
        return []

    def _read_as_blocks(self, node: LexborNode, look: Look, flow: Flow) -> bool:
        match node.tag:
            case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
                text = _HEADING_ANCHOR.sub("", self._inside(node, look, flow, is_heading=True).line().replace("`", ""))
                flow.add([Block("heading", text, level=int(node.tag[1]))])
                if not flow.is_cell and node.css_first("button, [aria-expanded]") and is_question(text):
                    flow.add([Block("prose", as_label(text))])  # a heading is never quoted, and "No." needs it
            case "summary" | "legend":
                flow.add([Block("prose", as_label(self._inside(node, look, flow, is_heading=True).line()))])
            case "button" if not flow.before and not flow.is_heading and not flow.is_cell:
                flow.add([Block("prose", as_label(self._inside(node, look, flow, is_heading=True).line()))])
            case "pre":
                flow.add([Block("code", self._verbatim(node).strip("\n"))])
            case "ul" | "ol" | "menu":
                flow.add(list(self._list(node, look, flow)))
            case "dl":
                flow.add(list(self._definitions(node, look, flow)))
            case "table":
                flow.add(self._table(node, look, flow))
            case _ if attribute(node, "role") in ("table", "grid") and (rows := self._rows_by_role(node)):
                cells = [[self._cell(cell, look, flow, 1, False) for cell in row] for row in rows]
                flow.add(table_blocks(cells, caption=attribute(node, "aria-label")))
            case _:
                return False
        return True

    def _read_as_text(self, node: LexborNode, look: Look, flow: Flow) -> bool:
        match node.tag:
            case "br":
                flow.parts.append("\n")
                return True
            case "code" | "kbd" | "samp" if not node.css_first("pre, p, div"):
                text = f"`{code}`" if (code := one_line(self._verbatim(node))) else ""
            case "a" if not flow.is_note and (note := self._page.note_of(node)):
                said = self.read(_children(note), Look(), Flow(is_note=True)).line()
                text = f" [note: {said.removesuffix('.')}]"
            case "sup" if not any(self._page.note_of(link) for link in node.css("a")):
                raised = self._inside(node, Look(), flow, is_heading=True).line()
                is_link = bool(node.css_first("a") or (node.parent and node.parent.tag == "a"))
                is_fraction = node.next and (node.next.text_content or "").startswith(("/", "\u2044"))
                is_numerator = is_fraction and node.next and node.next.next and node.next.next.tag == "sub"
                text = f" {raised}" if is_numerator else inline.superscript(raised, flow.before, is_link=is_link)
            case "sub":
                text = inline.subscript(self._inside(node, Look(), flow, is_heading=True).line(), flow.before)
            case "input" | "select":
                text = f" {inline.control(node)} "
            case "img":  # a linked one is a badge
                is_linked = node.parent and node.parent.tag == "a"
                text = "" if is_linked and not flow.is_cell else attribute(node, "alt")
            case "math":
                text = inline.formula(node)
            case "svg" | "i" | "span" if node.tag == "svg" or not node.first_child:
                text = f" {shown} " if flow.is_cell and (shown := inline.icon(node)) else ""
            case _:
                return False
        flow.write(text, look)
        return True

    def _verbatim(self, node: LexborNode) -> str:
        parts, waiting = [], [node]
        while waiting:
            if (part := waiting.pop()).is_text_node:
                parts.append(part.text_content or "")
            elif part.is_element_node and self._page.shows(part):
                if part.tag == "br" or (part.tag == "div" and parts and not parts[-1].endswith("\n")):
                    parts.append("\n")
                parts += ["^"] * (part.tag == "sup")
                waiting += reversed(_children(part))
        return as_shown("".join(parts)).replace("\xa0", " ")

    def _list(self, node: LexborNode, look: Look, flow: Flow) -> Iterator[Block]:
        """One line an item. Code or a heading interrupts the list, so that it stays what it is."""
        items = _children(node)
        step = -1 if "reversed" in node.attrs else 1
        number = _number(node, "start", sum(item.tag == "li" for item in items) if step < 0 else 1) - step
        lines: list[str] = []
        for item in items:
            marker = "  "
            if item.tag == "li":
                number = _number(item, "value", number + step)
                marker = f"{inline.counted(number, attribute(node, 'type'))}) " if node.tag == "ol" else "- "
            inner = Flow(is_cell=flow.is_cell, is_heading=flow.is_heading, is_note=flow.is_note)
            for block in self.read([item], look, inner).blocks:
                if block.kind in ("code", "heading"):
                    yield from (Block("lines", "\n".join(lines)), block)
                    lines = []
                else:
                    lines.append(marker + block.text.replace("\n", "\n  "))
                    marker = "  "
        yield Block("lines", "\n".join(lines))

    def _definitions(self, node: LexborNode, look: Look, flow: Flow) -> Iterator[Block]:
        """Each definition after its own term. A term with none must not seem to introduce the next."""
        term, is_defined = "", True
        for part in (part for child in _children(node) for part in (_children(child) if _groups(child) else [child])):
            inner = self.read(
                [part], look, Flow(is_cell=flow.is_cell, is_heading=part.tag == "dt", is_note=flow.is_note)
            )
            if part.tag == "dt" and self._page.shows(part):
                term, is_defined = inner.line() if is_defined else f"{term.removesuffix(':')}, {inner.line()}", False
            elif part.tag == "dd" and term:
                label = term if term.endswith((":", "?", ".")) else f"{term}:"
                if not inner.blocks:
                    yield Block("prose", "" if is_defined else term.removesuffix(":"))
                for block in inner.blocks:
                    if block.kind == "prose":
                        yield Block("prose", f"{label} {block.text}".lstrip())
                    else:
                        yield from (Block("prose", label), block)
                    label = label if len(label) <= _MAX_TERM_CHARS else ""
                term, is_defined = term[:_MAX_TERM_CHARS], True
            else:
                yield from inner.blocks
        yield Block("prose", "" if is_defined else term.removesuffix(":"))

    def _table(self, node: LexborNode, look: Look, flow: Flow) -> list[Block]:
        parts = self._shown(node, "caption", "thead", "tbody", "tfoot")
        captions = [self._inside(part, look, flow, is_heading=True).line() for part in parts if part.tag == "caption"]
        rows = []
        for part in sorted(parts, key=lambda part: part.tag == "tfoot"):
            own = self._shown(part, "tr")
            for at, row in enumerate(own):
                outer, cells = _look(row, look), self._shown(row, "td", "th")
                rows.append([self._cell(cell, outer, flow, len(own) - at, part.tag == "thead") for cell in cells])
        is_layout = attribute(node, "role") in ("presentation", "none") and not any(row[1:] for row in rows[1:])
        return table_blocks(rows, caption=" ".join(captions), is_layout=is_layout)

    def _cell(self, node: LexborNode, look: Look, flow: Flow, rows_left: int, is_in_head: bool) -> Cell:
        inner = self.read(_children(node), _look(node, look), Flow(is_cell=True, is_note=flow.is_note))
        rows = _number(node, "rowspan", 1)
        return Cell(
            "",
            is_header=is_in_head or node.tag == "th" or attribute(node, "role").endswith("header"),
            rows=min(rows or rows_left, rows_left),
            columns=min(max(1, _number(node, "colspan", 1)), _MAX_COLUMN_SPAN),
            is_bold=inner.is_bold,
            blocks=inner.blocks,
        )

    def _rows_by_role(self, table: LexborNode) -> list[list[LexborNode]]:
        """Of a table that is made of other elements. It has none if any of its text is outside its cells."""
        rows = [row for row in table.css("[role=row]") if self._page.shows(row)]
        cells = [[cell for cell in row.iter() if attribute(cell, "role") in _CELL_ROLES] for row in rows]
        inside = "".join(cell.text() for row in cells for cell in row)
        return cells if "".join(inside.split()) == "".join(table.text().split()) else []

    def _shown(self, parent: LexborNode, *tags: str) -> list[LexborNode]:
        return [node for node in parent.iter() if node.tag in tags and self._page.shows(node)]


def _children(node: LexborNode) -> list[LexborNode]:
    return list(node.iter(include_text=True))


def _sets_children_apart(node: LexborNode) -> bool:
    """Boxes side by side need no space between them in the source: 5 beside 12 is not 512."""
    return bool(_SIDE_BY_SIDE.search(f"{attribute(node, 'class')} {attribute(node, 'style')}"))


def _groups(node: LexborNode) -> bool:
    return node.tag == "div" and "hidden" not in node.attrs


def _number(node: LexborNode, name: str, default: int) -> int:
    digits = re.match(r"-?[0-9]{1,9}", attribute(node, name))
    return int(digits[0]) if digits else default


def _look(node: LexborNode, look: Look) -> Look:
    style = attribute(node, "style").lower()
    if weight := _BOLD.search(style):
        look = look._replace(is_bold=bool(weight[1]))
    elif node.tag in ("b", "strong"):
        look = look._replace(is_bold=True)
    if node.tag in ("s", "del", "strike") or "line-through" in style:
        look = look._replace(is_struck=True)
    return look._replace(keeps_breaks=True) if node.tag == "textarea" else look


def _add_address(address: str, flow: Flow, parts: list[str], start: int) -> None:
    """A link to the web keeps its address."""
    address, text = address.removeprefix("mailto:"), "".join(parts[start:])
    is_outward = address.startswith(("http://", "https://")) or "@" in address
    if parts is flow.parts and text.strip() and is_outward and address not in text:
        flow.write(f" ({address})", Look())
