"""What records are called, and where a text calls them by name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from poincare_memory import MemoryRecord

from orchestra.text.languages import ENGLISH, STOP_WORDS
from orchestra.text.terms import fold, words

_MAX_NAME_WORDS = 12
_MAX_HEADING_WORDS = 8
_MAX_TITLE_CHARS = 120
_LEADING_PHRASE = re.compile(r"([^:(\n]{1,80})(?::(?!\S)|(?<= )\()|([^：（\n]{1,40})[：（]")
_SECTION_NUMBER = re.compile(r"^\d+\.[\d.]* +")
_SENTENCE = re.compile(r"[.。]$|(?<!\S)(?:is|are|was|were|has|have|must)(?!\S)")
_LABELLED_FACT = re.compile(r": (?![`'\"]\S+$|\S+\.[A-Za-z]\S*$)|：")  # but "Class: net.Server" is only a label
_PARAMETERS = re.compile(r"(?<=\w)\([^()\n]*+\)")
_DETERMINERS = frozenset({"a", "an", "any", "each", "every", "my", "our", "that", "the", "this", "your"})


def leading_phrase(text: str) -> str:
    """The entity that a record is about: "Ticket 4411" in "Ticket 4411: ...", "Release 2.4" in "Release 2.4 (...)"."""
    match = _LEADING_PHRASE.match(text)
    return (match[1] or match[2]).strip() if match else ""


def is_heading(record: MemoryRecord) -> bool:
    """Whether a record is marked as a heading, which is never evidence, whatever it says."""
    return bool(record.meta.get("kind") == "heading")


def title(record: MemoryRecord) -> str:
    """The words that a parent passes down to the records below it: its first line, unless that is prose."""
    line = record.text.partition("\n")[0].lstrip("# ").rstrip()
    if is_heading(record):
        return line[:_MAX_TITLE_CHARS]
    if len(line) <= _MAX_TITLE_CHARS and (record.text == record.meta.get("domain") or not _SENTENCE.search(line)):
        return line
    return leading_phrase(record.text)


def is_bare(parent: MemoryRecord) -> bool:
    """Whether a record that has children only labels them, and states nothing itself."""
    if is_heading(parent) or parent.text == parent.meta.get("domain"):
        return True
    text = _PARAMETERS.sub("", parent.text).strip()
    return len(words(text)) <= _MAX_HEADING_WORDS and not (
        "\n" in text or _SENTENCE.search(text) or _LABELLED_FACT.search(text)
    )


def names_of(record: MemoryRecord, *, bare: bool) -> list[str]:
    """The keys under which `NameTable` finds a record."""
    line, _, body = record.text.partition("\n\n")
    titled = bare or (body and len(line) <= _MAX_TITLE_CHARS and not _SENTENCE.search(line))
    phrases = [leading_phrase(record.text), _PARAMETERS.sub("", _SECTION_NUMBER.sub("", line)) if titled else ""]
    spellings = ([fold(word) for word in words(phrase)] for phrase in phrases if phrase)
    usable = (name for name in spellings if len(name) <= _MAX_NAME_WORDS and not STOP_WORDS[ENGLISH].issuperset(name))
    return list(dict.fromkeys(" ".join(name) for name in usable))


class Mention(NamedTuple):
    name: str
    positions: list[int]  # the records of that name
    proper: bool  # written as a name is, not as an everyday lower-case word


class NameTable:
    """Finds whole names in a text, in time linear in the text."""

    def __init__(self, positions: dict[str, list[int]]) -> None:
        self.positions = positions
        self._longest: dict[str, int] = {}
        for name in positions:
            first = name.partition(" ")[0]
            self._longest[first] = max(self._longest.get(first, 0), name.count(" ") + 1)

    def mentions(self, text: str) -> Iterator[Mention]:
        """Each name in the text, once. Of two that overlap, the earlier and longer one counts."""
        written = words(text) if self.positions else []
        folded = fold(" ".join(written)).split(" ")
        seen: set[str] = set()
        covered = 0
        for start, first in enumerate(folded):
            if start < covered or first not in self._longest:
                continue
            for end in range(min(start + self._longest[first], len(folded)), start, -1):
                name = " ".join(folded[start:end])
                # "give the athlete a drill" does not name Athlete A.
                article = written[end - 1] == "a" and start > 0 and folded[start - 1] in _DETERMINERS
                if name in self.positions and not article:
                    covered = end
                    if name not in seen:
                        seen.add(name)
                        spelt = "".join(written[start:end])
                        yield Mention(name, self.positions[name], not (spelt.isalpha() and spelt.islower()))
                    break
