"""Finds the records that a model means, however it writes their ids."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from functools import cached_property

_OPENING, _CLOSING = "[【［〔〖⟦", "]】］〕〗⟧"
_PART = re.compile(f"[^{re.escape(_OPENING + _CLOSING)},;，；、]+")
_BRACKETED = re.compile(f" ?[{re.escape(_OPENING)}]([^{re.escape(_OPENING + _CLOSING)}]+)[{re.escape(_CLOSING)}]")
_WRAPPING = " \"'`*“”‘’«»「」()<>{}#." + _OPENING + _CLOSING
_LABEL = re.compile(r"(?:(?:record|source|document|doc|ref)s?(?:[ _]?ids?)?|ids?) ?[:=# ]")
_LINES = re.compile(r"†[\w -]*+\Z")  # models that were trained to browse write 【id†L1-L3】
_LOOKALIKES = str.maketrans(dict.fromkeys("‐‒–—―−", "-") | dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff\\"))


class SentIds:
    """The ids of one prompt. An exact id always wins, and a loose spelling counts only if it fits one id."""

    def __init__(self, ids: Collection[str]) -> None:
        self._ids = ids

    @cached_property
    def _by_spelling(self) -> dict[str, str | None]:
        meant: dict[str, str | None] = {}
        for id_ in self._ids:
            spelling = _loose(id_)
            meant[spelling] = id_ if meant.get(spelling, id_) == id_ else None
        return meant

    def cited(self, text: str) -> list[str]:
        """The ids that `text` names. One that was not sent stays as it was written."""
        if whole := self._meant(text):
            return [whole]
        parts = (part.strip("\"' ") for part in _PART.findall(text))
        return [id_ for part in parts if (id_ := self._meant(part) or _unless_a_label(part))]

    def removed_from(self, answer: str) -> str:
        """An answer is pasted into a cell, where a record's id means nothing."""

        def kept(match: re.Match[str]) -> str:
            cited = self.cited(match[1])
            return "" if cited and all(id_ in self._ids for id_ in cited) else match[0]

        return _BRACKETED.sub(kept, answer) if any(map(answer.__contains__, _OPENING)) else answer

    def _meant(self, text: str) -> str | None:
        for exact in (text, text[1:-1] if text.startswith(tuple(_OPENING)) else text):
            if exact in self._ids:
                return exact
        spelling = _loose(text)
        if spelling and spelling not in self._by_spelling:
            label = _LABEL.match(spelling)
            spelling = _loose(_LINES.sub("", spelling[label.end() if label else 0 :]))
        return self._by_spelling.get(spelling) if spelling else None


def _unless_a_label(part: str) -> str:
    return "" if _LABEL.fullmatch(_loose(part)) else part


def _loose(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).casefold().split()).strip(_WRAPPING)
