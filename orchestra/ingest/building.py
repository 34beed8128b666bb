"""Reads each file, and joins their passages into one scenario."""

from __future__ import annotations

import hashlib
import json
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path, PurePath
from typing import Any

from orchestra.errors import InputError
from orchestra.ingest.cache import Cache
from orchestra.ingest.document import Document, Options, one_line
from orchestra.ingest.files import Found
from orchestra.ingest.formats import FORMATS
from orchestra.ingest.limits import Limits
from orchestra.ingest.own_files import Questionnaires, is_inspect_page, is_library, is_results
from orchestra.ingest.progress import Progress
from orchestra.ingest.reading import read_files
from orchestra.schemas.scenario import KnowledgeItem, Scenario, Skipped

log = logging.getLogger(__name__)
Tell = Callable[[Path, str], None]

MAX_RECORDS = 200_000
ROOT = "documents"
_SLUG_CHARS = 20
_DIGEST_CHARS = 5
_INSTRUCTIONS = "You answer questions from an organisation's own documents. Keep their figures and terms exact."


def build_scenario(
    name: str,
    files: Sequence[Found],
    options: Options,
    skip: Tell,
    note: Tell = lambda path, text: log.warning("%s: %s", path, text),
    *,
    limits: Limits | None = None,
    cache: Cache | None = None,
    own: Iterable[Path] = (),
) -> Scenario:
    """`skip` is told of each file, or part of one, that is left out, and `note` of what is kept with a doubt.

    `own` are the command's other files, whose copies are left out.
    """
    tree, questionnaires, progress = _Tree(), Questionnaires(own), Progress(len(files))
    skipped: list[Skipped] = []
    with closing(progress), closing(read_files(files, options, limits or Limits(), cache, progress)) as outcomes:
        for file, document in outcomes:
            if isinstance(document, Document):
                document = _why_no_evidence(file, document, questionnaires) or document
            if isinstance(document, str):
                news = [(skip, document)]
            else:
                tree.add(file.name, document)
                news = [(skip, omission) for omission in document.omissions]
                news += [(note, text) for text in (*document.notes, *_out_of_date(document))]
            for tell, text in news:
                progress.clear()
                tell(file.path, text)
            reasons = [document] if isinstance(document, str) else document.omissions
            # A reason may hold a path that is not valid text.
            skipped += (
                Skipped(file="/".join(file.name), reason=why.encode(errors="replace").decode()) for why in reasons
            )
    if len(tree.items) == 1:
        raise InputError(f"found no text to ingest: no file was usable (the types are {', '.join(FORMATS)})")
    return Scenario.model_validate(
        {
            "name": name,
            "knowledge": list(tree.items.values()),
            "profiles": [{"name": "default", "provider": "provider-a"}],
            "roles": [{"name": "answerer", "profile": "default", "system_prompt": _INSTRUCTIONS}],
            # Paragraphs differ widely in length, and documents age slowly.
            "policy": {"evidence_chars": 5000, "decay": "half_life:8760+validity"},
            "skipped": skipped,
        }
    )


def _why_no_evidence(file: Found, document: Document, questionnaires: Questionnaires) -> str:
    remedy = "to use it as evidence, name it as a PATH of `orchestra ingest`"
    if file.named:
        return ""
    if is_results(file.path, document):
        return f"the results of an earlier run; {remedy}"
    if is_inspect_page(file.path):
        return "a page that `orchestra inspect` wrote"
    if is_library(file.path, document):
        return "a library of approved answers; to reuse them, pass it as --library"
    original = questionnaires.original_of(file.path, document)
    return f"a copy of {original}; {remedy}" if original else ""


def _out_of_date(document: Document) -> Iterator[str]:
    today, dated = datetime.now(UTC).date(), [passage.dates for passage in document.passages if passage.dates]
    ended = [day for dates in dated if (day := dates.get("valid_until", date.max)) < today]
    to_come = [day for dates in dated if (day := dates.get("valid_from", date.min)) > today]
    for days, state, word in ((ended, "expired", "on"), (to_come, "not valid", "until")):
        if days:
            when = f"{state} {word} {days[0]}" if len(set(days)) == 1 else state + " yet" * (days is to_come)
            unless = ", unless a scope names it" * (len(days) == len(document.passages))
            yield f"{when}, so {len(days):,} of its {len(document.passages):,} records will not be retrieved{unless}"


class _Tree:
    """Records by id. An id depends on a record's own file, headings and text, and not on its dates or neighbours."""

    def __init__(self) -> None:
        self.items = {ROOT: KnowledgeItem(id=ROOT, text="Documents", meta={"kind": "heading"})}
        self._ids: dict[bytes, str] = {}

    def add(self, name: tuple[str, ...], document: Document) -> None:
        file, stem, top = "/".join(name), PurePath(name[-1]).stem, ROOT
        for depth, folder in enumerate(name[:-1], start=1):
            top = self._heading(["folder", *name[:depth]], [folder], _label(folder), top)
        top = self._heading(["file", file], [stem], document.title or _label(stem), top)
        versions: dict[tuple[tuple[str, ...], str], dict[str, int]] = {}
        for text, headings, place, own_name, dates, undated in document.passages:
            parent = top
            for depth, heading in enumerate(headings, start=1):
                parent = self._heading(["heading", file, *headings[:depth]], [stem, heading], heading, parent)
            location = " > ".join([file, *headings]) + (f", {place}" if place else "")
            # Rows that differ only by date are told apart by their order.
            alike = versions.setdefault((headings, undated or text), {})
            version = alike.setdefault(f"{dates or ''}{text}", len(alike))
            key: list[Any] = ["text", file, headings, undated or text, version or {}]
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
