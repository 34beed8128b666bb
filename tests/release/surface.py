"""Lists what programs may rely on: python -m tests.release.surface > tests/release/surface.txt"""

import inspect

import orchestra
from orchestra.cli import build_parser
from orchestra.cluster.client.batch import Batch


def _call(name, function):
    """Its parameters' names, order and kinds, with `=` where one is optional."""
    signature = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("=Ellipsis", "=")


def _members(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("orchestra.")]
    for member in sorted({member for base in ours for member in vars(base) if not member.startswith("_")}):
        value = inspect.getattr_static(cls, member)
        if inspect.isfunction(value) or isinstance(value, classmethod | staticmethod):
            yield _call(f"{name}.{member}", getattr(cls, member))
        elif isinstance(value, property):
            yield f"{name}.{member}"


def python_names():
    for name in sorted(orchestra.__all__):
        value = getattr(orchestra, name)
        is_plain_error = inspect.isclass(value) and issubclass(value, Exception) and "__init__" not in vars(value)
        yield _call(name, value) if callable(value) and not is_plain_error else name
        if inspect.isclass(value):
            yield from _members(name, value)
    yield from _members("Batch", Batch)  # not exported, but `Client` returns one


def commands():
    (choice,) = (action for action in build_parser()._actions if action.dest == "command")
    for name, parser in sorted(choice.choices.items()):
        positionals = [action.dest.upper() for action in parser._actions if not action.option_strings]
        flags = sorted(flag for action in parser._actions for flag in action.option_strings)
        yield " ".join(["orchestra", name, *positionals, *flags])


def surface():
    return [*python_names(), *commands()]


if __name__ == "__main__":
    print(*surface(), sep="\n")
