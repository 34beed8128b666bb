"""Pages of one file, which hold their style, their script and their data, and load nothing."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Iterable
from importlib.resources.abc import Traversable
from string import Template
from typing import Any


def page_around(
    page: Traversable, styles: Iterable[Traversable], scripts: Iterable[Traversable], **texts: str
) -> tuple[bytes, bytes]:
    """What comes before the data and after it, with `texts` escaped and put in at their names.

    The hashes let the page's policy allow its own code alone.
    """
    style, script = ("".join(file.read_text("utf-8") for file in part) for part in (styles, scripts))
    parts = {"style": style, "script": script, "style_hash": _hash(style), "script_hash": _hash(script)}
    parts |= {name: html.escape(text) for name, text in texts.items()}
    before, after = Template(page.read_text("utf-8")).substitute(parts).split("<!-- rows -->\n")
    return before.encode(errors="replace"), after.encode(errors="replace")


def json_block(value: Any) -> bytes:
    # Only "<" can end a script element or open a comment in it.
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json">{data}</script>\n'.encode(errors="backslashreplace")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
