"""Markdown and HTML files."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from orchestra.errors import InputError
from orchestra.ingest.dates import dates_of
from orchestra.ingest.document import Block, Document, Options, one_line, text_of
from orchestra.ingest.html.flow import as_shown
from orchestra.ingest.html.walk import page_blocks
from orchestra.ingest.markdown_html import rendered
from orchestra.ingest.splitting import document_of
from orchestra.schemas.yaml_text import YamlReader
from orchestra.sheets.headers import plain_name

_CHARSET = re.compile(rb"<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=[\s\"']*([\w:.-]+)", re.I)


def read_markdown(path: Path, options: Options) -> Document:
    html, text = rendered(text_of(path, options).lstrip("\n"))
    front: dict[str, str] = {}
    if text.strip():
        try:
            values = YamlReader(f"\n{text}").read()
        except ValueError as error:
            raise InputError(f"its front matter is not valid YAML: {error}") from None
        if isinstance(values, dict):
            front = {plain_name(key): one_line(str(value)) for key, value in values.items() if value is not None}
        else:  # text between two rules
            html = rendered(text)[0] + html
    blocks = page_blocks(LexborHTMLParser(f"<!doctype html><body>{html}"))
    if front.get("description"):
        blocks.insert(0, Block("prose", front["description"]))
    return document_of(blocks, front.get("title", ""), dates_of(front, options.date_order))


def read_html(path: Path, options: Options) -> Document:
    tree = _as_declared(path.read_bytes()) or LexborHTMLParser(text_of(path, options))
    document = document_of(page_blocks(tree))
    if not document.title and (title := tree.css_first("head > title")):
        document.title = one_line(as_shown(title.text()))
    return document


def _as_declared(data: bytes) -> LexborHTMLParser | None:
    """None unless the page names an encoding that its bytes fit."""
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        tree = LexborHTMLParser(data, encoding=True)
    elif not (declared := _CHARSET.search(data)):
        return None
    elif not data.isascii() and data.decode(errors="ignore").encode() == data:
        return LexborHTMLParser(data)  # saved anew as UTF-8, whatever it still says
    else:  # The parser looks only at the start, where a browser would start again.
        tree = LexborHTMLParser(b'<meta charset="%s">%s' % (declared[1], data), encoding=True)
    return None if tree.body and "\ufffd" in tree.body.text() and "\ufffd".encode() not in data else tree
