"""Today's public names and commands, and the rule by which they may differ from a release's."""

import enum
import inspect
from typing import get_type_hints

from pydantic import BaseModel

import orchestra
from orchestra.cli import build_parser

POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def find(name):
    """`Batch` is not exported, but `Client` returns one."""
    first, _, member = name.partition(".")
    assert first == "Batch" or first in orchestra.__all__
    owner = get_type_hints(orchestra.Client.batch)["return"] if first == "Batch" else getattr(orchestra, first)
    return getattr(owner, member) if member else owner


def parameters_of(function):
    return {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}


def parse_parameters(listed):
    """From a line's `(a, b=, *, c=)`, where `=` marks an optional one."""
    return parameters_of(eval(f"lambda {listed[1:-1].replace('=', '=...')}: None"))


def breaks(old, new):
    """The parameters on which a call that `old` took could fail with `new`, or mean something else."""
    found = [name for name, each in new.items() if name not in old and _is_required(each)]
    for place, (name, was) in enumerate(old.items()):
        now = new.get(name)
        if (
            now is None
            or now.kind not in (was.kind, inspect.Parameter.POSITIONAL_OR_KEYWORD)
            or (was.kind in POSITIONAL and list(new).index(name) != place)
            or (_is_required(now) and not _is_required(was))
        ):
            found.append(name)
    return found


def _is_required(parameter):
    return parameter.default is parameter.empty and parameter.kind not in VARIADIC


def arguments_of(command):
    """A command's arguments by flag, or by name in capitals for a positional one."""
    (choice,) = (action for action in build_parser()._actions if action.dest == "command")
    actions = choice.choices[command]._actions
    return {name: action for action in actions for name in action.option_strings or [action.dest.upper()]}


def defaults_of(name):
    """Those that are plain values, of a Python name or of `orchestra COMMAND`."""
    if name.startswith("orchestra "):
        given = {flag: action.default for flag, action in arguments_of(name.split()[1]).items() if flag[:2] == "--"}
        del given["--help"]
    elif inspect.isclass(value := find(name)) and issubclass(value, BaseModel):
        given = {field: about.get_default(call_default_factory=True) for field, about in value.model_fields.items()}
    else:
        given = {parameter: each.default for parameter, each in parameters_of(value).items()}
    plain = str | int | float | None
    return {key: each for key, each in given.items() if isinstance(each, plain) and not isinstance(each, enum.Enum)}
