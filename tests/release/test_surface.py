"""A program written against commit 71cbb6c keeps working.

surface.txt and defaults.json are what that commit offered. They never change: optional additions pass as they are.
"""

import json
from pathlib import Path

import pytest

from tests.release.surface import arguments_of, breaks, defaults_of, find, parameters_of, parse_parameters

HERE = Path(__file__).parent
LINES = (HERE / "surface.txt").read_text("utf-8").splitlines()
COMMANDS = [line.split()[1:] for line in LINES if line.startswith("orchestra ")]
NAMES = [line for line in LINES if not line.startswith("orchestra ")]
# None still gives 600 tokens to a model that does not think, and more to one that does: see docs/providers.md.
CHANGED_DEFAULTS = {"LiteLLMProvider": {"max_tokens": None}}


@pytest.mark.parametrize("line", NAMES, ids=lambda line: line.partition("(")[0])
def test_a_name_takes_the_calls_that_it_took(line):
    name, bracket, rest = line.partition("(")
    value = find(name)
    if bracket:
        assert not breaks(parse_parameters(bracket + rest), parameters_of(value))


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: words[0])
def test_a_command_takes_the_arguments_that_it_took(words):
    command, *old = words
    new = arguments_of(command)
    positionals = [name for name in old if name.isupper()]
    assert set(old) <= set(new)
    assert [name for name in new if name.isupper()][: len(positionals)] == positionals
    assert not [name for name, action in new.items() if action.required and name not in old]


def test_defaults_are_what_they_were():
    for name, old in json.loads((HERE / "defaults.json").read_text("utf-8")).items():
        assert (old | CHANGED_DEFAULTS.get(name, {})).items() <= defaults_of(name).items(), name


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("(a, b=, d=, *, c=, e=)", []),
        ("(a=, b=, c=)", []),
        ("(a, *, c=)", ["b"]),
        ("(a, d=, b=, *, c=)", ["b"]),
        ("(a, *, b=, c=)", ["b"]),
        ("(a, b, *, c=)", ["b"]),
        ("(a, b=, *, c=, d)", ["d"]),
    ],
)
def test_only_optional_additions_are_compatible(new, broken):
    assert breaks(parse_parameters("(a, b=, *, c=)"), parse_parameters(new)) == broken
