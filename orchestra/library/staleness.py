"""Whether an entry still holds: its quotes stand in the scenario, or, if it has none, it is not too old."""

from __future__ import annotations

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from orchestra.library.entries import DEFAULT_MAX_AGE_DAYS, Entry
from orchestra.library.likeness import WordIndex
from orchestra.schemas.calls import Quote
from orchestra.schemas.documents import Documents, file_of
from orchestra.schemas.scenario import KnowledgeItem, Scenario, memory_fields
from orchestra.text.sentences import sentences
from orchestra.text.terms import stems

_TYPOGRAPHY = str.maketrans("’‘“”", "''\"\"", "\u00ad\u200b")
_LONGEST_QUOTE = 400  # a longer sentence is quoted in part
_RELATED, _REWORDED = 0.3, 0.6  # likenesses
_KEPT_TEXTS = 256
_SHOWN_CHARS = 400


class Change(NamedTuple):
    old: Quote
    new: Quote | None  # the nearest sentence of today's records, if any is near


@dataclass(frozen=True)
class Stale:
    changes: tuple[Change, ...]  # none, if the entry is only too old
    age_days: int

    @property
    def reason(self) -> str:
        """A row's reason for review."""
        if not self.changes:
            return f"stale: the approved answer quotes nothing, and is {self.age_days} days old"
        return "stale: " + "; ".join(
            f'the approved answer quoted "{old.text[:_SHOWN_CHARS]}", '
            + (f'and the nearest text today is "{new.text[:_SHOWN_CHARS]}"' if new else "which is gone")
            for old, new in self.changes
        )


class Standing:
    """The records are read when the first quote is checked."""

    def __init__(self, scenario: Scenario, max_age_days: int | None = None, now: datetime | None = None) -> None:
        self._knowledge, self._now = scenario.knowledge, now or datetime.now(UTC)
        self._max_age_days = DEFAULT_MAX_AGE_DAYS if max_age_days is None else max_age_days
        self._text_in = lru_cache(_KEPT_TEXTS)(self._read)

    def check(self, entry: Entry) -> Stale | None:
        """None if the entry holds."""
        age_days = (self._now - entry.at).days
        if not (found := self._find_all(entry)):
            return Stale((), age_days) if age_days >= self._max_age_days else None
        changes = tuple(each for each in found if isinstance(each, Change))
        return Stale(changes, age_days) if changes else None

    def quotes_today(self, entry: Entry) -> list[Quote]:
        """Those that stand, each with the id, date and location of the record that holds it today."""
        return [each for each in self._find_all(entry) if isinstance(each, Quote)]

    def _find_all(self, entry: Entry) -> list[Quote | Change]:
        scope = tuple(entry.scope) if all(map(self._documents.files, entry.scope)) else ()  # else it was renamed
        return [self._find(quote, scope) for quote in entry.quotes if quote.text.strip()]

    def _find(self, quote: Quote, scope: tuple[str, ...]) -> Quote | Change:
        """Its own file comes first: a clause that was reworded there has changed, whichever other file still has it."""
        record = self._records.get(quote.source)
        if record and self._is_in_force(record) and not scope and quote.text in sentences(record.text):
            return _quote(quote.text, record)
        file = file_of(quote.location)
        if file in self._documents.records and any(file.startswith(path) for path in scope or [""]):
            own = self._text_in((file,), bool(scope))
            if found := own.find(quote.text):
                return found
            if new := own.nearest(quote.text, _REWORDED):
                return Change(quote, new)
        text = self._text_in(scope, True) if scope else self._whole
        return text.find(quote.text) or Change(quote, text.nearest(quote.text, _RELATED))

    @cached_property
    def _records(self) -> dict[str, KnowledgeItem]:
        return {item.id: item for item in self._knowledge}

    @cached_property
    def _documents(self) -> Documents:
        return Documents((item.id, item.parent, item.location) for item in self._knowledge)

    @cached_property
    def _whole(self) -> _Text:
        return _Text(filter(self._is_in_force, self._knowledge))

    def _read(self, paths: Sequence[str], is_scope: bool) -> _Text:
        """Whoever names an expired file in a scope means to read it."""
        files = (file for path in paths for file in self._documents.files(path))
        records = (self._records[id] for file in files for id in self._documents.records[file])
        named = {id for path in paths if is_scope for id in self._documents.records.get(path, ())}
        if any(self._is_in_force(self._records[id]) for id in named):
            named.clear()
        return _Text(item for item in records if item.id in named or self._is_in_force(item))

    def _is_in_force(self, item: KnowledgeItem) -> bool:
        window = memory_fields(item, self._now)
        return bool((window["valid_from"] or self._now) <= self._now <= (window["valid_until"] or self._now))


class _Text:
    """Records as one run of sentences, so that it does not matter where they were cut."""

    def __init__(self, records: Iterable[KnowledgeItem]) -> None:
        self._sentences = [(sentence, record) for record in records for sentence in sentences(record.text)]
        plain = [_plain(sentence) for sentence, _ in self._sentences]
        self._known, self._run = {sentence: at for at, sentence in enumerate(plain)}, " ".join(plain)
        self._starts = [0, *accumulate(len(sentence) + 1 for sentence in plain)]

    def find(self, text: str) -> Quote | None:
        """Part of a sentence does not do: "Kept for 30" is in "Kept for 300", and a condition may have been added."""
        if (quote := _plain(text)) in self._known:
            return _quote(text, self._sentences[self._known[quote]][1])
        at = -1
        while (at := self._run.find(quote, at + 1)) >= 0:
            if self._may_cut(at) and self._may_cut(at + len(quote) + 1):
                return _quote(text, self._sentences[bisect_right(self._starts, at) - 1][1])
        return None

    def nearest(self, quote: str, least: float) -> Quote | None:
        for at in self._index.nearest(frozenset(stems(quote)), least):
            return _quote(*self._sentences[at])
        return None

    def _may_cut(self, at: int) -> bool:
        """Whether a quote could start at this place, or end just before it."""
        index = bisect_right(self._starts, at) - 1
        if self._starts[index] == at:
            return True
        if self._starts[index + 1] - self._starts[index] > _LONGEST_QUOTE:
            return not (self._run[at - 1].isascii() and self._run[at - 1].isalnum())
        return self._run[max(0, at - 2) : at] in (". ", "? ", "! ")

    @cached_property
    def _index(self) -> WordIndex:
        return WordIndex([frozenset(stems(sentence)) for sentence, _ in self._sentences])


def _quote(text: str, record: KnowledgeItem) -> Quote:
    return Quote(source=record.id, text=text, date=str(record.date or ""), location=record.location)


def _plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)
    return " ".join(text.split())
