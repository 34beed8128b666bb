"""One vectorised pass from a query to its best records."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property, lru_cache, partial
from itertools import islice
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from orchestra.retrieval import geometry, neural
from orchestra.retrieval.geometry import Floats
from orchestra.retrieval.index import Index
from orchestra.retrieval.names import Mention, is_heading, title
from orchestra.retrieval.onnx_embedder import is_onnx
from orchestra.retrieval.queries import Query
from orchestra.retrieval.sources import KEPT_RECORDS, MemorySource, Source, passage
from orchestra.text.dates import date_terms, periods
from orchestra.text.terms import pairs

Scores = NDArray[np.float32]

SHORTLIST = 24
_CONTEXT_WEIGHT = 0.4
_BACKGROUND_SHARE = 0.5  # of the weight of all the query's words
_SHORT_QUERY = 4  # words; a shorter query needs its background no less
_SUBJECT_WEIGHT = 0.5  # of a word in the title of the whole knowledge base
_PAIR_WEIGHT = 0.3
_DATE_WEIGHT = 2.0  # a whole date outweighs its digits, which other dates share
_CUTOFF = 0.15  # of the best score
_GEOMETRY_WEIGHT = 0.15
_AGE_WEIGHT = 0.15  # the most that age can cost a record
_NAMED_LIFT = 0.3  # lifts are shares of the best score
_FOLLOWED_LIFT = 0.4
_FOLLOWED_HITS = 2
_FOLLOWED_CHARS = 2000
_DATED_GAIN = 1.5
_EMBEDDER_WEIGHT = 0.4
_ONNX_WEIGHT = 0.5
_NEAREST = 100
_FAINT = 0.243  # the closeness of directions at a right angle
_UNRELATED, _RELATED = 0.33, 0.5  # the closeness of directions whose cosines are about 0.25 and 0.6
_RERANKER_WEIGHT = 0.5
_KEPT_QUERIES = 16  # planning reads a question and its clauses several times
_QUICKLY_SORTED = 128  # scores; of more, the best are picked out first
_MAX_MENTIONS = 16
_MAX_NAMESAKES = 3  # a word that labels more records ("Note:", "Examples") is not a name
_RECORD_ID = re.compile(r"\w(?:[\w.-]*\w)?")


@dataclass(slots=True)
class Hit:
    id: str
    score: float


@dataclass(frozen=True)
class Ranking:
    """A query's relevant records, best first."""

    hits: list[Hit]
    entities: list[str]  # records whose name or id is in the query
    required: frozenset[str]  # the best record for each of those names

    def top(self, k: int) -> list[Hit]:
        """The best `k`, with every required record. If many are required, they come on top of the best half."""
        chosen = {*self.required, *(hit.id for hit in self.hits[: k // 2])}
        optional = [hit.id for hit in self.hits if hit.id not in chosen]
        chosen.update(optional[: max(k - len(chosen), 0)])
        return [hit for hit in self.hits if hit.id in chosen]


class Ranker:
    """An index, read at one moment."""

    def __init__(self, index: Index, source: Source, embedder: str | None, reranker: str | None) -> None:
        self.index = index
        self._embedder = embedder
        self._reranker = reranker
        self._source = source
        expired = [position for position in index.windowed.tolist() if not self._valid(position)]
        self._eligible = ~index.bare
        self._eligible[expired] = False
        self._expired = frozenset(expired)
        one_tree = len(index.ids) > 1 and index.ends[0] == len(index.ids)
        self.query = lru_cache(_KEPT_QUERIES)(partial(Query, index))
        self._subject = frozenset(Query(index, title(source.get(index.ids[0]))).forms if one_tree else ())
        self._references = lru_cache(KEPT_RECORDS)(self._proper_mentions)
        self._name_rarity = lru_cache(KEPT_RECORDS)(self._relative_rarity)
        self._age_factors = np.zeros(len(index.ids))  # 0 until a record is first shortlisted

    def rank(
        self, query: str, context: str = "", branch_id: str | None = None, size: int = SHORTLIST, background: str = ""
    ) -> Ranking:
        index = self.index
        dates = dict.fromkeys(date_terms(query), _DATE_WEIGHT)
        weights = self._weights(query, context) | dates
        if background:
            weights = self._background_weights(query, background) | weights
        if index.languages[1:]:
            weights |= self._in_each_language(weights, [background, context, query])
        eligible = self._eligible if branch_id is None else self._eligible & self._below(branch_id)
        matches = index.matches(weights)
        scores = matches * eligible
        direction = self._direction(query, weights)
        if self._embedder and eligible.any():
            self._join_meaning(scores, eligible, direction)
        if dates:
            self._favour_dates(scores, query)

        text = f"{query}\n{context}"
        mentions = self._mentions(text)
        if mentions:
            lift = _NAMED_LIFT * (float(scores.max()) or 1.0)
            for mention in mentions:
                self._lift(scores, eligible, mention, lift, ceiling=np.inf)
        best = _best(scores, size)
        if self._follow(scores, eligible, best[:_FOLLOWED_HITS], {mention.name for mention in mentions}):
            best = _best(scores, size)

        named = [[position for position in group if eligible[position]] for group in self._named(text, mentions)]
        required = {max(group, key=scores.item) for group in named if group}
        required.update(at for mention in mentions if mention.proper for at in self._best_below(scores, mention))
        shortlist = sorted(required.union(best))
        if not shortlist and branch_id is None:  # only a heading matches, so it is all that there is to show
            scores = matches
            shortlist = [position for position in _best(scores, size) if position not in self._expired]
            shortlist = [position for position in shortlist if not is_heading(self._source.get(index.ids[position]))]
        if not shortlist:
            return Ranking([], [], frozenset())
        ids, positions = [index.ids[position] for position in shortlist], np.array(shortlist)
        final = scores[positions] * self._adjustment(direction, positions, ids)
        if self._reranker and len(shortlist) > 1:
            texts = [passage(self._source, id) for id in ids]
            final += _RERANKER_WEIGHT * (final.max() * neural.relevance(self._reranker, query, texts) - final)
        return Ranking(
            hits=sorted(map(Hit, ids, final.tolist()), key=attrgetter("score"), reverse=True),
            entities=list(dict.fromkeys(index.ids[at] for group in named for at in group if at in shortlist)),
            required=frozenset(index.ids[position] for position in required),
        )

    @property
    def eligible(self) -> NDArray[np.bool_]:
        """The records that can be evidence."""
        return self._eligible

    def _in_each_language(self, weights: Mapping[str, float], texts: Sequence[str]) -> dict[str, float]:
        """A word is as rare as it is in all the records, though few of them may be in some one language."""
        return {
            form: weights[term] * self.query(text).rarities[term] / self.index.rarity(form)
            for text in texts
            for term, forms in self.query(text).forms.items()
            if forms[1:] and term in weights
            for form in forms
        }

    def _weights(self, query: str, context: str) -> dict[str, float]:
        weights = dict.fromkeys(self.query(context).forms, _CONTEXT_WEIGHT) | dict.fromkeys(
            self.query(query).forms, 1.0
        )
        for term in self._subject.intersection(weights):
            weights[term] *= _SUBJECT_WEIGHT
        for language in self.index.languages:
            weights |= {pair: _PAIR_WEIGHT for pair in pairs(query, language) if pair in self.index}
        return weights

    def _background_weights(self, query: str, background: str) -> dict[str, float]:
        found = [term for term in self.query(background).forms if term in self.index]
        total = _BACKGROUND_SHARE * max(len(self.query(query).forms), _SHORT_QUERY)
        return dict.fromkeys(found, min(_CONTEXT_WEIGHT, total / max(len(found), 1)))

    def _valid(self, position: int) -> bool:
        record, now = self._source.get(self.index.ids[position]), self._source.now
        return (record.valid_from or now) <= now <= (record.valid_until or now)

    def _below(self, id: str) -> NDArray[np.bool_]:
        start = self.index.position[id]
        inside = np.zeros(len(self.index.ids), dtype=np.bool_)
        inside[start : self.index.ends[start]] = True
        return inside

    def _join_meaning(self, scores: Scores, eligible: NDArray[np.bool_], direction: Floats) -> None:
        """Make the scores a weighted sum of words and nearness, in which a record needs only one of the two."""
        found = geometry.nearest(direction, self.index.directions, eligible & self._embedded, _NEAREST)
        if not (len(found) and direction.any()):  # the model lacks the language
            return
        near = geometry.closeness(direction, self.index.directions[found])
        weight, floor = _EMBEDDER_WEIGHT, _UNRELATED
        if is_onnx(self._embedder) and (scores.any() or near.max() > _UNRELATED):
            weight, floor = _ONNX_WEIGHT, _FAINT  # once anything is relevant, faint nearness orders the rest
        scores /= scores.max() or 1.0
        scores[self._embedded] *= 1 - weight
        scores[found] += weight * (near - floor).clip(min=0) / (max(near.max(), _RELATED) - floor)

    @cached_property
    def _embedded(self) -> NDArray[np.bool_]:
        """The others are in a language that the model lacks, and their words make their whole score."""
        return np.asarray(self.index.directions.any(axis=1))

    @cached_property
    def _ages(self) -> Floats:
        """In days; NaN for an undated record."""
        return np.array([self._source.days_ago(id) for id in self.index.ids], dtype=np.float64)

    def _favour_dates(self, scores: Scores, query: str) -> None:
        """Raise the matching records that date from a day or month which the query names."""
        for first, last in islice(dict.fromkeys(periods(query)), _MAX_MENTIONS):
            oldest = (self._source.now - datetime.combine(first, time(), UTC)) / timedelta(days=1)
            scores[(self._ages <= oldest) & (self._ages > oldest - (last - first).days - 1)] *= _DATED_GAIN

    def _mentions(self, text: str) -> list[Mention]:
        mentions = self.index.name_table.mentions(text)
        return [each for each in mentions if " " in each.name or len(each.positions) <= _MAX_NAMESAKES]

    def _proper_mentions(self, position: int) -> list[Mention]:
        """The names in a record, other than its own and those of its headings."""
        text, ends = self._source.text(self.index.ids[position]), self.index.ends
        return [
            each
            for each in self._mentions(text[:_FOLLOWED_CHARS])[:_MAX_MENTIONS]
            if each.proper and not any(start <= position < ends[start] for start in each.positions[:_MAX_NAMESAKES])
        ]

    def _relative_rarity(self, name: str) -> float:
        """1 for a name that is as rare as a word in a single record."""
        return Query(self.index, name).total_rarity / self.index.rarity_of(1)

    def _named(self, text: str, mentions: Sequence[Mention]) -> list[list[int]]:
        """The records that go by each name or id in the text. An id such as `api` or `12` may be chance."""
        ids = [word for word in _RECORD_ID.findall(text) if not (word.isalpha() or word[0].isdigit())]
        by_id = [[self.index.position[id]] for id in ids if id in self.index.position]
        return by_id + [mention.positions for mention in mentions]

    def _best_below(self, scores: Scores, mention: Mention) -> list[int]:
        """The record that stands for a named heading, which has nothing to say itself."""
        headings = [start for start in mention.positions if self.index.bare[start]]
        if len(headings) > _MAX_NAMESAKES:
            return []
        best = [start + int(scores[start : self.index.ends[start]].argmax()) for start in headings]
        return sorted((position for position in best if scores[position] > 0), key=scores.item)[-1:]

    def _lift(self, scores: Scores, eligible: NDArray[np.bool_], mention: Mention, lift: float, ceiling: float) -> None:
        """Raise the best record under a name, and the others a little, so that a long section cannot fill the list."""
        rarity = self._name_rarity(mention.name)
        lift *= min(rarity + 0.5 * mention.proper, 1.0) / max(len(mention.positions) / _MAX_NAMESAKES, 1.0)
        for start in sorted(mention.positions, key=scores.item, reverse=True)[:_MAX_NAMESAKES]:
            section = slice(start, self.index.ends.item(start))
            raised = (scores[section] + lift / 3) * eligible[section]
            raised[raised.argmax()] += 2 * lift / 3
            np.maximum(scores[section], np.minimum(raised, ceiling) * eligible[section], out=scores[section])

    def _follow(self, scores: Scores, eligible: NDArray[np.bool_], top: list[int], named: set[str]) -> bool:
        """Lift what the top hits refer to by name, if anything: a two-hop question's second half is often there."""
        seen = set(named)
        for position, score in [(at, scores.item(at)) for at in top]:
            for mention in self._references(position):
                if mention.name not in seen:
                    seen.add(mention.name)
                    self._lift(scores, eligible, mention, _FOLLOWED_LIFT * score, ceiling=0.9 * score)
        return seen != named

    def _adjustment(self, direction: Floats, positions: NDArray[np.intp], ids: list[str]) -> Floats:
        """Distance and age, as a bounded factor: they reorder the shortlist and drop nothing from it."""
        near = geometry.closeness(direction, self.index.directions.take(positions, axis=0))
        for_age: Floats = self._age_factors[positions]
        if np.count_nonzero(for_age) < len(ids) or isinstance(self._source, MemorySource):  # whose weights may change
            for_age = self._age_factors[positions] = 1 - _AGE_WEIGHT * (1 - np.array(self._source.time_weights(ids)))
        return (1 - _GEOMETRY_WEIGHT * (1 - near)) * for_age

    def _direction(self, query: str, weights: Mapping[str, float]) -> Floats:
        if self._embedder:
            return neural.embed_query(self._embedder, query)
        if isinstance(self._source, MemorySource):
            return self._source.memory.embed_query(query.strip() or "?")
        return geometry.direction_of((term, weight * self.index.rarity(term)) for term, weight in weights.items())


def _best(scores: Scores, count: int) -> list[int]:
    """Positions of the highest scores above the cut-off, best first. Ties go to the earlier record."""
    [found] = (scores > _CUTOFF * scores.max(initial=0)).nonzero()
    if len(found) > max(count, _QUICKLY_SORTED):
        values = scores[found]
        found = found[values >= np.partition(values, -count)[-count]]
    best: list[int] = found[(-scores[found]).argsort(kind="stable")[:count]].tolist()
    return best
