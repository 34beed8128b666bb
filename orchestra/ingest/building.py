"""Reads each file, and joins their passages into one scenario."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath
from typing import Any

from orchestra.errors import InputError
from orchestra.ingest import markup, office, plain, rows
from orchestra.ingest.document import Document, Options, one_line
from orchestra.ingest.files import Found
from orchestra.ingest.pdf.reading import read_pdf
from orchestra.schemas.scenario import KnowledgeItem, Scenario

MAX_RECORDS = 200_000
_ROOT = "documents"
_SLUG_CHARS = 20
_DIGEST_CHARS = 5
_INSTRUCTIONS = "You answer questions from an organisation's own documents. Keep their figures and terms exact."

# Each format's reader, and its largest file in MB.
_FORMATS: dict[str, tuple[Callable[[Path, Options], Document], int]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), (markup.read_markdown, 10)),
    **dict.fromkeys((".txt", ".text", ".rst"), (plain.read_plain, 10)),
    **dict.fromkeys((".html", ".htm"), (markup.read_html, 10)),
    **dict.fromkeys((".csv", ".tsv", ".jsonl"), (rows.read_rows, 100)),
    ".pdf": (read_pdf, 100),
    ".docx": (office.read_docx, 100),
}


def is_readable(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def build_scenario(name: str, files: Iterable[Found], options: Options, skip: Callable[[Path, str], None]) -> Scenario:
    """`skip` is told of each file, or part of one, that is left out, and why."""
    tree = _Tree()
    for file in files:
        try:
            document = _read(file, options)
        except InputError as error:
            skip(file.path, str(error).removeprefix(str(file.path)).lstrip(": "))
            continue
        for omission in document.omissions:
            skip(file.path, omission)
        tree.add(file.name, document)
    if len(tree.items) == 1:
        raise InputError(f"found no text to ingest: no file was usable (the types are {', '.join(_FORMATS)})")
    return Scenario.model_validate(
        {
            "name": name,
            "knowledge": list(tree.items.values()),
            "profiles": [{"name": "default", "provider": "provider-a"}],
            "roles": [{"name": "answerer", "profile": "default", "system_prompt": _INSTRUCTIONS}],
            # Paragraphs are short, and documents age slowly.
            "policy": {"retrieval_k": 8, "decay": "half_life:8760+validity"},
        }
    )


def _read(file: Found, options: Options) -> Document:
    if file.problem:
        raise InputError(file.problem)
    if not is_readable(file.path):
        raise InputError(f"unknown type {file.path.suffix}" if file.path.suffix else "unknown type: it has no suffix")
    read, max_mb = _FORMATS[file.path.suffix.lower()]
    try:
        if (size := file.path.stat().st_size) > max_mb * 1_000_000:
            raise InputError(f"larger than {max_mb} MB; split it")
        document = read(file.path, options) if size else Document([])
    except OSError as error:
        raise InputError(error.strerror or "it cannot be read") from None
    except RecursionError:
        raise InputError("its markup is nested too deeply") from None
    if not document.passages:
        raise InputError("empty, or only headings")
    return document


class _Tree:
    """Records by id. An id depends on a record's own file, headings and text, and on nothing around it."""

    def __init__(self) -> None:
        self.items = {_ROOT: KnowledgeItem(id=_ROOT, text="Documents", meta={"kind": "heading"})}
        self._ids: dict[bytes, str] = {}

    def add(self, name: tuple[str, ...], document: Document) -> None:
        file, stem, top = "/".join(name), PurePath(name[-1]).stem, _ROOT
        for depth, folder in enumerate(name[:-1], start=1):
            top = self._heading(["folder", *name[:depth]], [folder], _label(folder), top)
        top = self._heading(["file", file], [stem], document.title or _label(stem), top)
        for text, headings, place, own_name, dates in document.passages:
            parent = top
            for depth, heading in enumerate(headings, start=1):
                parent = self._heading(["heading", file, *headings[:depth]], [stem, heading], heading, parent)
            location = " > ".join([file, *headings]) + (f", {place}" if place else "")
            key = ["text", file, headings, text, dates or {}]
            words = [stem, own_name or "".join(headings[-1:])]
            self._record(key, words, text=text, parent=parent, location=location, **dates or {})

    def _heading(self, key: list[Any], words: list[str], text: str, parent: str) -> str:
        return self._record(key, words, text=text, parent=parent, meta={"kind": "heading"})

    def _record(self, key: list[Any], words: list[str], **fields: Any) -> str:
        """The id of the record that `key` stands for, which is added if it is new."""
        digest = hashlib.sha256(json.dumps(key, default=str).encode()).digest()
        if digest not in self._ids:
            if len(self.items) >= MAX_RECORDS:
                raise InputError(f"the documents make more than {MAX_RECORDS:,} records; ingest fewer at a time")
            slug = "-".join(dict.fromkeys(filter(None, map(_slug, words)))) or "record"
            # The letter keeps the suffix from being read as a figure.
            ids = (f"{slug}-r{digest.hex()[:length]}" for length in range(_DIGEST_CHARS, 65))
            id = self._ids[digest] = next(id for id in ids if id not in self.items)
            self.items[id] = KnowledgeItem(id=id, **fields)
        return self._ids[digest]


def _label(name: str) -> str:
    return one_line(name.replace("_", " ")) or "Untitled"


def _slug(text: str) -> str:
    slug = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower()))
    return slug if len(slug) <= _SLUG_CHARS else slug[: _SLUG_CHARS + 1].rsplit("-", 1)[0][:_SLUG_CHARS]
