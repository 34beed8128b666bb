"""Puts each Lua script together with the parts of common.lua that it uses."""

from __future__ import annotations

import hashlib
import re
from functools import cache
from pathlib import Path

_DEFINITION = re.compile(r"^(?=local (?:function )?(\w+))", re.MULTILINE)
_TEXT_OR_COMMENT = re.compile(r"'[^'\n]*'|--.*")
_NAME = re.compile(r"\w+")


def _names_in(code: str) -> set[str]:
    return set(_NAME.findall(_TEXT_OR_COMMENT.sub(" ", code)))


@cache
def load_script(name: str) -> tuple[bytes, str]:
    """Its source and digest. Lua makes every function anew on each call, so those that it never uses are left out."""
    here = Path(__file__).parent
    (script,) = here.parent.glob(f"*/{name}.lua")  # each is beside its caller
    code = script.read_text("utf-8")
    used = _names_in(code)
    _header, *parts = _DEFINITION.split((here / "common.lua").read_text("utf-8"))
    for defined, definition in reversed(list(zip(parts[::2], parts[1::2], strict=True))):
        if defined in used:
            used |= _names_in(definition)
            code = definition + code
    source = code.encode()
    return source, hashlib.sha1(source, usedforsecurity=False).hexdigest()
