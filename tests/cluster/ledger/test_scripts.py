"""Lua finds a missing function only when the line runs, which for some lines is only under a rare fault."""

import re
from pathlib import Path

import pytest

from orchestra import cluster

FOLDER = Path(cluster.__file__).parent
BUILT_IN = {"ipairs", "pairs", "tonumber", "tostring", "type", "unpack", "next", "error", "pcall", "select"}
KEYWORDS = {"function", "and", "or", "not", "if", "elseif", "return", "in", "while"}


@pytest.mark.parametrize("script", sorted(FOLDER.glob("*/*.lua")), ids=lambda path: path.stem)
def test_each_function_that_a_script_calls_is_defined(script):
    source = (FOLDER / "ledger/common.lua").read_text() + script.read_text()
    code = re.sub(r"'[^'\n]*'|--.*", "", source)
    called = set(re.findall(r"(?<![\w.:])([a-z_]\w*)\(", code))
    assert called - set(re.findall(r"local (?:function )?(\w+)", code)) <= BUILT_IN | KEYWORDS
