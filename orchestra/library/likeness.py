"""Finds, among many texts, those that share the most words with one. Rare words count for more."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

_MAX_POSTINGS = 2_500  # read for one search, the rarest words first; so its cost does not grow with the texts
_CANDIDATES = 12


class WordIndex:
    def __init__(self, texts: Sequence[frozenset[str]]) -> None:
        self._texts = texts
        holders = defaultdict(list)
        for at, words in enumerate(texts):
            for word in words:
                holders[word].append(at)
        self._holders = {word: np.array(found, dtype=np.int32) for word, found in holders.items()}
        self._weights = {word: 1 + math.log(len(texts) / len(found)) for word, found in holders.items()}
        self._unseen = 1 + math.log(len(texts) or 1)
        self._sizes = np.array([self._size(words) for words in texts])

    def nearest(self, words: frozenset[str], least: float) -> list[int]:
        """The positions of texts whose likeness, from 0 to 1, is `least` or more; the most alike first."""
        known = sorted((word for word in words if word in self._holders), key=lambda word: (-self._weights[word], word))
        if not known:
            return []
        read, room = [], _MAX_POSTINGS
        for word in known:
            read.append(self._holders[word][:room])
            if (room := room - len(read[-1])) == 0:
                break
        found, places = np.unique(np.concatenate(read), return_inverse=True)
        weights = np.repeat([self._weights[word] for word in known[: len(read)]], list(map(len, read)))
        size = self._size(words)
        if len(found) > _CANDIDATES:
            rough = np.bincount(places, weights) / (size + self._sizes[found])
            found = found[np.argpartition(-rough, _CANDIDATES)[:_CANDIDATES]]
        scores = {at: 2 * self._size(words & self._texts[at]) / (size + self._sizes.item(at)) for at in found.tolist()}
        return sorted((at for at, score in scores.items() if score >= least), key=lambda at: (-scores[at], at))

    def _size(self, words: frozenset[str]) -> float:
        return math.fsum([self._weights.get(word, self._unseen) for word in words])
