"""A library in memory: the entry for the same question, and the entries for similar ones."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from orchestra.library.entries import Entry
from orchestra.library.file import read
from orchestra.library.likeness import WordIndex
from orchestra.library.sameness import Context, Key, key_of, own_words, stands_alone
from orchestra.schemas.questions import Question

log = logging.getLogger(__name__)

_LEAST_LIKENESS = 0.5
_Shelf = tuple[tuple[str, ...], Context]  # a scope and a subject; no answer is shown outside its own


class Library:
    def __init__(self, entries: Iterable[Entry]) -> None:
        """Of two entries for one question, as a merge of two copies leaves, the later approval counts."""
        self._by_key = {key_of(entry): entry for entry in sorted(entries, key=lambda entry: entry.at)}
        self._in_any_section: dict[Key, Entry | None] = {}  # None where the sections have different answers
        self._shelves: defaultdict[_Shelf, list[Entry]] = defaultdict(list)
        self._indexes: dict[_Shelf, WordIndex] = {}
        for key, entry in self._by_key.items():
            bare = key._replace(setting=()) if key.setting else key
            other = self._in_any_section.get(bare, entry)
            agrees = other and (other.answer, other.fields) == (entry.answer, entry.fields)
            self._in_any_section[bare] = entry if agrees else None
            self._shelves[key.scope, key.subject].append(entry)

    @classmethod
    def load(cls, path: str | Path) -> Library:
        """Raises InputError, which names each bad line."""
        contents = read(Path(path))
        if contents.later:
            log.warning("%s: %d line(s) from a later Orchestra are not used", path, len(contents.later))
        return cls(line.entry for line in contents.lines)

    def __len__(self) -> int:
        return len(self._by_key)

    @property
    def entries(self) -> list[Entry]:
        return [self._by_key[key] for key in sorted(self._by_key)]

    def same(self, question: Question) -> Entry | None:
        """The entry for this very question. It may be stale, and its values may not fit the question's fields."""
        key = key_of(question)
        if entry := self._by_key.get(key):
            return entry
        entry = self._in_any_section.get(key._replace(setting=()))
        return entry if entry and stands_alone(question.question) else None

    def similar(self, question: Question, limit: int = 3) -> list[Entry]:
        """The entries whose questions share most of its words, the closest first; `same` may be among them."""
        key = key_of(question)
        shelf = key.scope, key.subject
        if not (entries := self._shelves.get(shelf)):
            return []
        if shelf not in self._indexes:
            self._indexes[shelf] = WordIndex([own_words(entry.question) for entry in entries])
        found = self._indexes[shelf].nearest(own_words(question.question), _LEAST_LIKENESS)
        return [entries[at] for at in found[:limit]]
