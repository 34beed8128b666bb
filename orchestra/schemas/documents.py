"""The files that a scenario's records came from, and the names by which people call them."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property
from itertools import islice, takewhile

from orchestra.errors import InputError

_SUFFIX = r"\.(?:md|markdown|mdx|txt|text|rst|html?|csv|tsv|jsonl|pdf|docx|xlsx|pptx)"
# A location is "file > heading, page 3", and a file's name may hold either separator.
_FILE = re.compile(rf".*?{_SUFFIX}(?=$| > |, (?!.*{_SUFFIX}(?:$| > |, )))", re.IGNORECASE | re.DOTALL)
_ENDING = re.compile(rf"{_SUFFIX}$")
_GAPS = re.compile(r"[\s_-]+")
_SHOWN = 5
_SHOWN_CHARS = 100


class AmbiguousName(InputError):
    """It fits more than one file or folder."""


class Documents:
    """A file goes by its path, and a folder by its path and a slash."""

    def __init__(self, records: Iterable[tuple[str, str | None, str]]) -> None:
        """`records` are (id, parent, location), parents first. One with no location belongs to its parent's file."""
        self.records: dict[str, list[str]] = {}  # ids, by file
        files: dict[str | None, str] = {}
        for id, parent, location in records:
            if file := file_of(location) if location else files.get(parent):
                files[id] = file
                self.records.setdefault(file, []).append(id)

    def files(self, path: str) -> list[str]:
        """The file itself, or all those below a folder."""
        if path in self.records:
            return [path]
        if not path.endswith("/"):
            return []
        after = map(self._sorted.__getitem__, range(bisect_left(self._sorted, path), len(self._sorted)))
        return list(takewhile(lambda file: file.startswith(path), after))

    def find(self, name: str) -> str | None:
        """The path that a name stands for. A whole path comes before the end of one, and spelling before a likeness."""
        if self.files(name):
            return name
        folded = _folded(name)
        for key, table in zip((folded, folded, _GAPS.sub(" ", folded)), self._names, strict=True):
            if len(paths := table.get(key, ())) > 1:
                raise AmbiguousName(f"{_quoted(name)} could be {_some(paths, ' or ')}: write more of its path")
            for path in paths:
                return path
        return None

    def path(self, name: str) -> str:
        """As `find`, but raises an InputError with a hint."""
        if path := self.find(name):
            return path
        if not self.records:
            raise InputError("the scenario has no documents: its records have no `location`, which `ingest` gives them")
        likely = get_close_matches(_folded(name)[-_SHOWN_CHARS:], self._names[1], n=1)
        hint = f"did you mean {_some(self._names[1][likely[0]], ' or ')}?" if likely else ""
        raise InputError(
            f"{_quoted(name)} names no document or folder; {hint or 'there are ' + _some(self.records, ', ')}"
        )

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.records)

    @cached_property
    def _names(self) -> list[dict[str, dict[str, None]]]:
        """Paths by their whole name, by its last parts, and by those with any gap between words."""
        whole, ends, alike = tables = [defaultdict[str, dict[str, None]](dict) for _ in range(3)]
        for path in dict.fromkeys(path for file in self.records for path in _with_folders(file)):
            folded = _folded(path)
            for name in (folded, folded[:-1] if path.endswith("/") else _ENDING.sub("", folded)):
                whole[name][path] = None
                while name:
                    ends[name][path] = alike[_GAPS.sub(" ", name)][path] = None
                    name = name.partition("/")[2]
        return list(map(dict, tables))


def file_of(location: str) -> str:
    match = _FILE.match(location)
    return match[0] if match else location.partition(" > ")[0]


def _with_folders(file: str) -> Iterator[str]:
    yield from (file[: slash.end()] for slash in re.finditer("/", file))
    yield file


def _folded(name: str) -> str:
    path = unicodedata.normalize("NFKC", name).casefold().strip().strip('"').replace("\\", "/")
    parts = [part.strip() for part in path.split("/") if part.strip() not in ("", ".")]
    return "/".join(parts) + "/" * path.endswith("/")


def _quoted(name: str) -> str:
    return repr(name if len(name) <= _SHOWN_CHARS else f"{name[:_SHOWN_CHARS]}…")


def _some(paths: Iterable[str], joiner: str) -> str:
    first = list(islice(paths, _SHOWN + 1))
    return joiner.join([*map(_quoted, first[:_SHOWN]), *["others"] * (len(first) > _SHOWN)])
