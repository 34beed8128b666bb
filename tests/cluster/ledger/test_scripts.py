"""Lua finds a missing function only when the line runs, which for some lines is only under a rare fault."""

import re
from pathlib import Path

import pytest

from orchestra import cluster
from orchestra.cluster.ledger.scripts import load_script

FOLDER = Path(cluster.__file__).parent
BUILT_IN = {"ipairs", "pairs", "tonumber", "tostring", "type", "unpack", "next", "error", "pcall", "select"}
KEYWORDS = {"function", "and", "or", "not", "if", "elseif", "return", "in", "while"}


@pytest.mark.parametrize("script", sorted(path.stem for path in FOLDER.glob("*/*.lua")))
def test_each_function_that_a_script_calls_is_defined(script):
    code = re.sub(r"'[^'\n]*'|--.*", "", load_script(script)[0].decode())
    called = set(re.findall(r"(?<![\w.:])([a-z_]\w*)\(", code))
    assert called - set(re.findall(r"local (?:function )?(\w+)", code)) <= BUILT_IN | KEYWORDS


def test_a_script_gets_what_it_uses_through_other_functions_and_no_more():
    source = load_script("save")[0]
    assert b"local PREFIX" in source
    assert b"function store_row" not in source


def test_each_common_definition_has_one_name():
    assert re.findall(r"(?m)^local \w+,.*", (FOLDER / "ledger/common.lua").read_text()) == []
