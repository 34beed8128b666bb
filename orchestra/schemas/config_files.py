"""Reads a scenario or providers file into its pydantic model, and reports its problems at once, by position."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError, from_json

from orchestra.errors import InputError

FileFormat = Literal["json", "yaml"]
Position = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

FORMATS: dict[str, FileFormat] = {".json": "json", ".yaml": "yaml", ".yml": "yaml"}
MAX_FILE_MB = 256
MAX_SHOWN = 20
MAX_SHOWN_ALIKE = 3  # once there are too many to show, so that one typo, repeated, does not hide the others
MAX_LINE = 500
REPEATED_KEY = "this key is given twice"
PLAIN_WORDING = {
    "missing": "this key is required",
    "extra_forbidden": "unknown key",
    "model_type": "expected keys and values",
    "dict_type": "expected keys and values",
    "list_type": "expected a list",
    "string_type": "expected text (in YAML, quote text that holds ': ' or starts with '[' or '{')",
}


class Problem(NamedTuple):
    position: Position
    message: str
    kind: str = "value_error"

    def details(self) -> InitErrorDetails:
        return {"type": PydanticCustomError(self.kind, self.message), "loc": self.position, "input": None}


class MissingFileError(InputError, FileNotFoundError):
    """A file named by the user does not exist."""


class ConfigFileError(InputError, ValidationError):
    """A file does not fit its model. It prints as a report for the user; `errors()` lists every problem."""

    report: str

    def __str__(self) -> str:
        return self.report


def read_document(path: str | Path, model: type[Model], format: FileFormat | None = None) -> Model:
    """The contents of `path` as `model`. Raises InputError; the format follows the suffix unless given."""
    path = Path(path)
    format = format or format_of(path)
    text = _read_text(path)
    try:
        data, lines, problems = _parse_json(text) if format == "json" else _parse_yaml(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid {format.upper()}: {error}") from None
    try:
        document = model.model_validate(data)
    except ValidationError as error:
        problems += [_reworded(problem) for problem in problems_of(error)]
    if problems:
        raise _file_error(path, model, problems, lines)
    return document


def format_of(path: Path) -> FileFormat:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the name must end in one of {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def problems_of(error: ValidationError) -> list[Problem]:
    # Pydantic marks a problem with a key, as against its value, by the extra part "[key]".
    return [
        Problem(tuple(part for part in found["loc"] if part != "[key]"), found["msg"], found["type"])
        for found in error.errors(include_url=False, include_context=False, include_input=False)
    ]


def spelling_hint(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: its likely spelling, or else the choices."""
    choices = list(choices)
    if likely := get_close_matches(word[:100].lower(), choices, n=1):
        return f"did you mean {likely[0]!r}?"
    return f"choose from {', '.join(choices[:20])}"


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_MB * 2**20:
            raise InputError(f"{path} is larger than {MAX_FILE_MB} MB")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _parse_json(text: str) -> tuple[Any, dict[Position, int], list[Problem]]:
    if not text.strip():
        raise ValueError("it is empty")
    data = from_json(text, allow_inf_nan=False)  # it also limits nesting, which `json` does not
    return data, {}, list(_repeated_keys(json.loads(text, object_pairs_hook=tuple), ()))


def _repeated_keys(value: Any, position: Position) -> Iterator[Problem]:
    """`value` is parsed JSON in which each object is a tuple of pairs."""
    seen = set()
    for key, inner in enumerate(value) if isinstance(value, list) else value if isinstance(value, tuple) else ():
        if key in seen:
            yield Problem((*position, key), REPEATED_KEY)
        seen.add(key)
        if isinstance(inner, list | tuple):
            yield from _repeated_keys(inner, (*position, key))


def _parse_yaml(text: str) -> tuple[Any, dict[Position, int], list[Problem]]:
    from orchestra.schemas.yaml_text import YamlReader

    reader = YamlReader(text)
    data = reader.read()
    return data, reader.lines, [Problem(at, f"{REPEATED_KEY}, first on line {line}") for at, line in reader.repeated]


def _reworded(problem: Problem) -> Problem:
    position, message, kind = problem
    return Problem(position, PLAIN_WORDING.get(kind, message.removeprefix("Value error, ")), kind)


def _with_hint(problem: Problem, model: type[BaseModel]) -> Problem:
    if problem.kind != "extra_forbidden":
        return problem
    hint = spelling_hint(str(problem.position[-1]), _keys_at(model, problem.position[:-1]))
    return problem._replace(message=f"{problem.message}; {hint}")


def _keys_at(model: type[BaseModel], position: Position) -> list[str]:
    for part in position:
        if part in model.model_fields:
            model = next(_models_in(model.model_fields[str(part)].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)


def _file_error(
    path: Path, model: type[BaseModel], problems: list[Problem], lines: dict[Position, int]
) -> ConfigFileError:
    report = [f"{path} has {len(problems):,} problem{'s' * (len(problems) > 1)}:"]
    in_order = sorted(range(len(problems)), key=lambda at: _line_of(problems[at].position, lines))
    shown = in_order if len(problems) <= MAX_SHOWN else list(islice(_first_of_each_kind(problems, in_order), MAX_SHOWN))
    for at in shown:
        problem = problems[at] = _with_hint(problems[at], model)
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem.position)
        line = _line_of(problem.position, lines)
        report.append(f"  {where.lstrip('.') or 'top level'}{f' (line {line})' if line else ''}: {problem.message}")
    if unshown := len(problems) - len(shown):
        report.append(f"  and {unshown:,} more")
    error = ConfigFileError.from_exception_data(str(path), [problem.details() for problem in problems])
    error.report = "\n".join(line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]}..." for line in report)
    return error


def _first_of_each_kind(problems: Sequence[Problem], in_order: Iterable[int]) -> Iterator[int]:
    """Problems are alike when they are of one kind, and at the same key of different entries."""
    seen: Counter[tuple[str, ...]] = Counter()
    for at in in_order:
        alike = (problems[at].kind, *(part for part in problems[at].position if isinstance(part, str)))
        seen[alike] += 1
        if seen[alike] <= MAX_SHOWN_ALIKE:
            yield at


def _line_of(position: Position, lines: dict[Position, int]) -> int:
    """The line of a position or, for a missing key, of the entry that lacks it; 0 when unknown."""
    while position and position not in lines:
        position = position[:-1]
    return lines.get(position, 0)
