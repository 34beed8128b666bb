"""Pick the sentences of some records that best answer a question, by the words that they share with it."""

from __future__ import annotations

import math
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import Stemmer

from orchestra.text.caching import cache_by_text
from orchestra.text.sentences import sentences as split_sentences

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese
_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_FUNCTION_WORDS = """
    a about after all also an and any are as at be been before but by can could did do does each explain for from had
    has have he her his how i if in into is it its many may me might much my of on or our s say she should so t tell
    than that the their them then there these they this those to us was we were what when where which while who whom
    whose why will with would you your
"""
_STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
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
    length = sum(0.5 if _RUN.match(term) else 1 for term in asked)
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
    text, pairs = text.casefold(), []
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        pairs = [run[at : at + 2] for run in _RUN.findall(text) for at in range(max(1, len(run) - 1))]
        text = _RUN.sub(" ", text)
    stemmer = Stemmer.Stemmer("english", 0)  # not safe to share between threads
    return {*pairs, *stemmer.stemWords(set(_WORD.findall(text)) - _STOP_WORDS)}
