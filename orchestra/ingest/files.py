"""Finds the files below some paths, and names each the same wherever its folder lies."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestra.errors import InputError

MAX_FILES = 100_000
MAX_DEPTH = 30


class Found(NamedTuple):
    path: Path
    name: tuple[str, ...]  # its folders and its own name, below the path that was given
    problem: str = ""  # why it is not to be read
    named: bool = False  # itself, and not only a folder above it


def find_files(paths: Sequence[Path]) -> list[Found]:
    """In the order of `paths`, then of their names. A name that is taken gains the folders above it."""
    if missing := [str(path) for path in paths if not path.exists()]:
        raise InputError(f"no such file or folder: {', '.join(missing)}")
    files: dict[tuple[str, ...], Found] = {}
    seen: dict[Path, Path] = {}
    for path in paths:
        for found in _walk(path, () if path.is_dir() else (path.name,), path.resolve(), seen):
            name, above = _shown(found.name), list(found.path.absolute().parts[: -len(found.name) or None])
            while name in files:
                name = _shown((above.pop() if above else "_", *name))
            files[name] = found._replace(name=name, named=found.path == path)
            if len(files) > MAX_FILES:
                raise InputError(f"there are more than {MAX_FILES:,} files; name a smaller folder")
    return list(files.values())


def _walk(path: Path, name: tuple[str, ...], top: Path, seen: dict[Path, Path]) -> Iterator[Found]:
    try:
        if problem := _problem(path, name, seen):
            yield Found(path, name, problem)
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                if child.name.startswith((".", "~$")):
                    yield Found(child, (*name, child.name), "hidden; name it on the command line to include it")
                elif child.is_symlink():
                    yield Found(child, (*name, child.name), _link_problem(child, top))
                else:
                    yield from _walk(child, (*name, child.name), top, seen)
        else:
            yield Found(path, name)
    except OSError as error:
        yield Found(path, name, error.strerror or "it cannot be read")


def _problem(path: Path, name: tuple[str, ...], seen: dict[Path, Path]) -> str:
    if (real := path.resolve()) in seen:
        return f"already read, as {seen[real]}"
    seen[real] = path
    if len(name) > MAX_DEPTH:
        return f"more than {MAX_DEPTH} folders deep"
    return "" if path.is_dir() or path.is_file() else "not a regular file"


def _link_problem(link: Path, top: Path) -> str:
    """No link is followed: what one brings in from elsewhere would be sent to a provider unseen."""
    if not link.exists():
        return "a broken or looping link"
    if link.resolve().is_relative_to(top):
        return "a link to another part of the same folder"
    return "a link out of the folder; name it on the command line to include it"


def _shown(name: tuple[str, ...]) -> tuple[str, ...]:
    """Names as text, and the same on macOS, which stores accents apart from their letters."""
    return tuple(unicodedata.normalize("NFC", part.encode(errors="replace").decode()) for part in name)
