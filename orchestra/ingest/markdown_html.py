"""Markdown as HTML, so that one walk serves both, and HTML amid Markdown means what it does on a page."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

_INLINE_NAMES = (
    "a abbr b button cite code del em font i ins kbd label mark math picture q s samp select small span strike strong "
    "sub sup svg tt u var"
)
_PAIRED = frozenset([*block_names, *_INLINE_NAMES.split()]) - {"title", "iframe", "noframes"}
_UNPAIRED = frozenset(["br", "hr", "img", "input", "li", "p", "source", "wbr"])
_TAG = re.compile(r"<(/?)([\w-]+)")
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w-]+)(\s[^<>]*)?/>", re.I)
# Left open, each of these would swallow the rest of the file.
_SWALLOWS = re.compile(r"<(title|iframe|textarea|script|style|template|noscript|nav|select|svg|xmp|plaintext)\b", re.I)

_PARSER = MarkdownIt("js-default", {"html": True}).use(front_matter_plugin)
_PARSER.use(footnote_plugin, inline=False, move_to_end=False)


def rendered(text: str) -> tuple[str, str]:
    """The HTML, and the front matter."""
    tokens = _PARSER.parse(text)
    closed = _closed_in(text)
    for at, token in enumerate(tokens):
        if token.type == "html_block":
            whole = _SELF_CLOSED.sub(r"<\1\2></\1>", token.content)
            token.content = _open_tags_as_text(whole, closed, _closed_in(whole))
        elif token.children:
            _keep_placeholders(token.children)
            if at > 1 and tokens[at - 2].type == "list_item_open":
                _draw_box(token.children[0])
    front = tokens[0].content if tokens and tokens[0].type == "front_matter" else ""
    return _PARSER.renderer.render(tokens, _PARSER.options, {}), front


def _closed_in(html: str) -> set[str]:
    return {name.lower() for name in re.findall(r"</([\w-]+)", html)}


def _open_tags_as_text(html: str, *closed: set[str]) -> str:
    return _SWALLOWS.sub(lambda tag: tag[0] if any(tag[1].lower() in some for some in closed) else escape(tag[0]), html)


def _keep_placeholders(tokens: list[Token]) -> None:
    """What only looks like a tag is text, as in: npm install <package>, or git diff <a> <b>."""
    tags = [(token, tag) for token in tokens if token.type == "html_inline" and (tag := _TAG.match(token.content))]
    closed = {tag[2].lower() for _, tag in tags if tag[1]}
    is_drawing = bool(closed & {"svg", "math", "select"})
    for token, tag in tags:
        name = tag[2].lower()
        if name in _UNPAIRED or (name in closed and (name in _PAIRED or is_drawing)):
            continue
        if name in _PAIRED and "=" in token.content:  # an anchor, or a tag that is closed in a later paragraph
            token.content = ""
        else:
            token.type = "text"


def _draw_box(first: Token) -> None:
    if first.type == "text" and first.content.startswith(("[ ] ", "[x] ", "[X] ")):
        first.content = ("☐" if first.content[1] == " " else "☒") + first.content[3:]


def _note_mark(renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    label = escape(tokens[at].meta["label"])
    return f'<sup><a role="doc-noteref" href="#fn-{label}">{label}</a></sup>'


def _note(renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    label = escape(tokens[at].meta["label"])
    return f'<div id="fn-{label}"><p><a class="note-label">[{label}]:</a></p>'


_PARSER.add_render_rule("footnote_ref", _note_mark)
_PARSER.add_render_rule("footnote_reference_open", _note)
_PARSER.add_render_rule("footnote_reference_close", lambda *_: "</div>")
