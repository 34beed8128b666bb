"""Pick the sentences of some records that best answer a question, by the words that they share with it."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from orchestra.text.caching import cache_by_text
from orchestra.text.sentences import sentences as split_sentences
from orchestra.text.terms import is_unspaced, stems

_WEAKEST_SHARE = 0.2  # of the best sentence's score
_LIST_CHARS = 300
_SECOND_SHARE = 0.5  # of the first sentence's score, from words that it lacks


class Quote(NamedTuple):
    record_id: str
    text: str
    strength: float  # 1 for the best sentence


def best_quotes(question: str, records: Iterable[tuple[str, str]], headings: Mapping[str, str]) -> list[Quote]:
    """The best sentence of each (id, text) record that bears on the question, strongest first.

    A record's second sentence follows its first if it answers a part of the question that the first leaves out.
    """
    asked = _terms(question)
    texts = dict(records)
    titled = {id_: asked & _terms(headings.get(id_, "")) for id_ in texts}
    passages = [
        (record_id, [(sentence, asked.intersection(terms)) for sentence, terms in _sentences(text)])
        for record_id, text in texts.items()
    ]
    shared_terms = [terms for _, sentences in passages for _, terms in sentences]
    spread = Counter(term for terms in (*shared_terms, *titled.values()) for term in terms)
    # One word in common with a long question is chance. Character pairs overlap, so two make a word.
    length = sum(0.5 if is_unspaced(term) else 1 for term in asked)
    if len(spread) < (2 if length > 3 else 1):
        return []

    rarity = {term: math.log(1 + len(shared_terms) / count) for term, count in spread.items()}

    def weight(terms: set[str]) -> float:
        return math.fsum(map(rarity.__getitem__, terms))

    quotes = []
    for record_id, sentences in passages:
        if in_record := set().union(*(terms for _, terms in sentences)):
            sentence, terms = max(sentences, key=lambda pair: weight(pair[1]))
            # The rest of the record counts too: a sentence often names its subject only as "he" or "it".
            strength = weight(terms) + weight(in_record) / 2 + weight(titled[record_id] - terms)
            quotes.append(Quote(record_id, _with_its_list(sentence, texts[record_id]), strength))
            second, more = max(sentences, key=lambda pair: weight(pair[1] - terms))
            if weight(more - terms) >= _SECOND_SHARE * weight(terms):
                quotes.append(Quote(record_id, second, strength))
    quotes.sort(key=lambda quote: -quote.strength)
    best = quotes[0].strength if quotes else 1
    return [q._replace(strength=q.strength / best) for q in quotes if q.strength >= _WEAKEST_SHARE * best]


def _with_its_list(sentence: str, record: str) -> str:
    """A sentence that ends in a colon only announces the answer."""
    if not sentence.endswith(":") or sentence not in record:
        return sentence
    return textwrap.shorten(record[record.index(sentence) :], len(sentence) + _LIST_CHARS, placeholder=" …")


@cache_by_text(kilobytes=2048)
def _sentences(record: str) -> list[tuple[str, tuple[str, ...]]]:
    return [(sentence, tuple(_terms(sentence))) for sentence in split_sentences(record)]


def _terms(text: str) -> set[str]:
    """The search's own stems, less single characters of unspaced scripts, which unrelated texts share."""
    found = set(stems(text))
    return found if text.isascii() else {stem for stem in found if len(stem) > 1 or not is_unspaced(stem)}
