"""YAML read as it was typed, with the line of every value, and written so that it reads back the same.

PyYAML's own loaders turn `007` into 7, `no` into False and `2.10` into 2.1, and let a repeated key win in silence.
"""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

MAX_NESTING = 50
MAX_ALIASED_SIZE = 20_000_000  # values plus characters: a few nested aliases can stand for billions
JSON_SCALAR = re.compile(r"(true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?(e[+-][0-9]+)?)\Z")
LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
NUMBER_AS_COMMENT = re.compile(r" +#[0-9]+")
NULLS = ("", "~", "null")
HIDDEN_CAUSES = {
    r"^ *\t": "is indented with a tab; use spaces",
    r"^[ -]*\xa0|:\xa0": "has a no-break space; type a plain one",
    r"^```": "is a Markdown fence; remove it",
}

Position = tuple[str | int, ...]


class YamlReader:
    def __init__(self, text: str) -> None:
        self.lines: dict[Position, int] = {}
        self.repeated: list[tuple[Position, int]] = []  # each repeated key, with the line of its earlier use
        self._events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._text_lines = [*LINE_BREAK.split(text), ""]  # the parser ends the last line itself
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._aliased_size = 0

    def read(self) -> Any:
        """The text's one document. Raises ValueError."""
        try:
            starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
            documents = [self._value(next(self._events), ()) for _ in starts]
        except yaml.YAMLError as error:
            message = " ".join(str(error).replace('in "<unicode string>",', "at").split())
            raise ValueError(message + self._likely_cause(error)) from None
        documents = [document for document in documents if document is not None]
        if len(documents) != 1:
            raise ValueError("it holds several documents, divided by ---" if documents else "it is empty")
        return documents[0]

    def _likely_cause(self, error: yaml.YAMLError) -> str:
        """The parser's words do not name a character that is hard to see, and may blame the line after it."""
        mark = getattr(error, "problem_mark", None)
        for number in range(mark.line, max(mark.line - 3, -1), -1) if mark else ():
            for pattern, cause in HIDDEN_CAUSES.items():
                if re.search(pattern, self._text_lines[number]):
                    return f"; line {number + 1} {cause}"
        return ""

    def _value(self, event: Any, position: Position) -> Any:
        if len(position) > MAX_NESTING:
            raise ValueError(f"line {_line(event)} is nested more than {MAX_NESTING} deep")
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event)
        if event.tag and event.tag.startswith("!"):
            raise ValueError(f"line {_line(event)}: quote text that starts with !")
        size_before = self._size
        self._size += 1
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            self._refuse_cut_text(event)
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(position)
        else:
            value = self._mapping(position)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _refuse_cut_text(self, event: Any) -> None:
        """YAML reads `text: see ticket #4411` as "see ticket" and a comment."""
        end = event.end_mark
        if not event.style and (cut := NUMBER_AS_COMMENT.match(self._text_lines[end.line], end.column)):
            raise ValueError(f"line {end.line + 1}: {cut[0].strip()} starts a comment; quote the whole text")

    def _aliased(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise ValueError(f"line {_line(event)}: no anchor &{event.anchor}; quote text that starts with *")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased_size += size
        if self._aliased_size > MAX_ALIASED_SIZE:
            raise ValueError(f"its aliases stand for more than {MAX_ALIASED_SIZE:,} characters")
        return value

    def _sequence(self, position: Position) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            inner = (*position, len(items))
            self.lines[inner] = _line(event)
            items.append(self._value(event, inner))
        return items

    def _mapping(self, position: Position) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        key_lines: dict[str, int] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise ValueError(f"line {_line(key)}: a key must be plain text")
            inner = (*position, key.value)
            if key.value in key_lines:
                self.repeated.append((inner, key_lines[key.value]))
            self.lines[inner] = key_lines[key.value] = _line(key)
            event = next(self._events)
            value = self._value(event, inner)
            left_blank = value is None and isinstance(event, yaml.ScalarEvent) and not event.value
            if key.value == "<<" and not key.style:
                merged = _merged(value, _line(key))
            elif not left_blank:  # a key left blank takes its default
                own[key.value] = value
        return merged | own


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, float):
            return self.represent_scalar("tag:yaml.org,2002:float", json.dumps(data))
        if isinstance(data, str) and LINE_BREAK.search(data):  # only escapes keep every kind of line break
            return self.represent_scalar("tag:yaml.org,2002:str", data, style='"')
        return super().represent_data(data)


# PyYAML does not know `1e-07` as a number, so it would tag the number and leave the same text unquoted.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", JSON_SCALAR, None)


def _scalar(event: Any) -> Any:
    """A number or a boolean only when it prints back as typed; else text, which a numeric field still accepts."""
    if event.style or event.tag:
        return event.value
    if event.value in NULLS:
        return None
    if JSON_SCALAR.fullmatch(event.value) and json.dumps(value := json.loads(event.value)) == event.value:
        return value
    return event.value


def _merged(value: Any, line: int) -> dict[str, Any]:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        raise ValueError(f"line {line}: << merges only keys and values")
    return {key: inner for source in reversed(sources) for key, inner in source.items()}


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
