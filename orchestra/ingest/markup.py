"""Markdown and HTML. HTML is turned into Markdown, so that one walk serves both."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from bs4 import BeautifulSoup, UnusualUsageWarning
from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.tree import SyntaxTreeNode
from markdownify import MarkdownConverter
from mdit_py_plugins.front_matter import front_matter_plugin

from orchestra.errors import InputError
from orchestra.ingest.dates import dates_of
from orchestra.ingest.document import Block, Document, Options, labelled, one_line, text_of
from orchestra.ingest.html_cleanup import clean_up
from orchestra.ingest.splitting import document_of
from orchestra.schemas.yaml_text import YamlReader
from orchestra.sheets.headers import plain_name

_MARKDOWN = MarkdownIt("js-default", {"html": True}).use(front_matter_plugin)
_CONVERTED = MarkdownIt("js-default")  # what was text in HTML stays text
_CONVERTER = MarkdownConverter(heading_style="atx", escape_misc=True, table_infer_header=True)
_INLINE_TAGS = "a abbr b br code del em font i img ins kbd mark picture s small span strong sub sup tt u var"
_TAGS = frozenset([*block_names, *_INLINE_TAGS.split()])
_HEADING_ANCHOR = re.compile(r" \{#[\w-]+\}$| ?[¶§]$")


def read_markdown(path: Path, options: Options) -> Document:
    tree = SyntaxTreeNode(_MARKDOWN.parse(text_of(path, options).lstrip("\n")))
    blocks = list(_blocks(tree))
    front: dict[str, str] = {}
    if tree.children and tree.children[0].type == "front_matter" and (text := tree.children[0].content).strip():
        try:
            values = YamlReader(f"\n{text}").read()
        except ValueError as error:
            raise InputError(f"its front matter is not valid YAML: {error}") from None
        if isinstance(values, dict):
            front = {plain_name(key): one_line(str(value)) for key, value in values.items() if value is not None}
        else:  # text between two rules
            blocks[:0] = _blocks(SyntaxTreeNode(_MARKDOWN.parse(text)))
    if front.get("description"):
        blocks.insert(0, Block("prose", front["description"]))
    return document_of(blocks, front.get("title", ""), dates_of(front, options.date_order))


def read_html(path: Path, options: Options) -> Document:
    return html_document(text_of(path, options))


def html_document(html: str) -> Document:
    page = _parsed(html)
    title = one_line(page.title.get_text()) if page.title else ""
    document = document_of(list(_html_blocks(page)))
    document.title = document.title or title
    return document


def _parsed(html: str) -> BeautifulSoup:
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        return BeautifulSoup(html, "html.parser")


def _html_blocks(page: BeautifulSoup) -> Iterator[Block]:
    clean_up(page)
    return _blocks(SyntaxTreeNode(_CONVERTED.parse(_CONVERTER.convert_soup(page))))


def _blocks(parent: SyntaxTreeNode) -> Iterator[Block]:
    for node in parent.children:
        block = None
        match node.type:
            case "heading":
                text = one_line(_inline(node, addresses=False)).replace("`", "")
                block = Block("heading", _HEADING_ANCHOR.sub("", text), level=int(node.tag[1]))
            case "paragraph":
                block = Block("prose", _paragraph(node))
            case "fence" | "code_block":
                block = Block("code", node.content.strip("\n"))
            case "table":
                block = Block("lines", "\n".join(_rows(node)))
            case "bullet_list" | "ordered_list":
                yield from _list(node)
            case "blockquote":
                yield from _blocks(node)
            case "html_block":
                yield from _html_blocks(_parsed(node.content))
        if block and block.text.strip():
            yield block


def _paragraph(node: SyntaxTreeNode) -> str:
    text = "\n".join(filter(None, map(one_line, _inline(node).split("\n"))))
    parts = [part.type for part in node.children[0].children if part.type != "text" or part.content]
    # A bold line is a label for what follows.
    return f"{text}:" if parts == ["strong"] and text[-1:].isalnum() else text


def _list(node: SyntaxTreeNode) -> Iterator[Block]:
    """One line an item. An item that holds code interrupts the list, so that the code keeps its own lines."""
    lines: list[str] = []
    for number, item in enumerate(node.children, start=int(node.attrs.get("start", 1))):
        marker = f"{number}) " if node.type == "ordered_list" else "- "
        for block in _blocks(item):
            if block.kind != "code":
                lines.append(marker + block.text)
                marker = "  "
                continue
            if lines:
                yield Block("lines", "\n".join(lines))
            yield block
            lines = []
    if lines:
        yield Block("lines", "\n".join(lines))


def _rows(table: SyntaxTreeNode) -> list[str]:
    nodes = (row for part in table.children for row in part.children)
    header, *rows = ([one_line(_inline(cell)) for cell in row.children] for row in nodes)
    lines = [labelled(zip(header, row, strict=False)) for row in rows] or [labelled(("", cell) for cell in header)]
    return list(filter(None, lines))


def _inline(node: SyntaxTreeNode, addresses: bool = True) -> str:
    """The words without their markup. Code keeps its backticks, and a link to the web its address."""
    match node.type:
        case "text":
            return node.content
        case "code_inline":
            return f"`{node.content}`"
        case "softbreak":
            return " "
        case "hardbreak":
            return "\n"
        case "image":
            return "" if node.parent and node.parent.type == "link" else node.content  # a linked one is a badge
        case "html_inline":
            tag = re.match(r"</?([\w-]+)", node.content)
            if tag and tag[1].lower() not in _TAGS:  # a placeholder, as in: npm install <package>
                return node.content
            return " " if tag and tag[1].lower() in ("br", "p", "li") else ""
    text = "".join(_inline(child, addresses) for child in node.children)
    if node.type == "s":
        return f"~~{text}~~"
    address = str(node.attrs["href"]).removeprefix("mailto:") if node.type == "link" and addresses else ""
    if text.strip() and (address.startswith(("http://", "https://")) or "@" in address) and address not in text:
        return f"{text} ({address})"
    return text
