"""The search index: BM25 postings, the hierarchy, names and directions, as flat arrays.

Records are numbered in depth-first order, so everything below a heading is one slice.
"""

from __future__ import annotations

import io
import json
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from poincare_memory import MemoryRecord

from orchestra.errors import OrchestraError
from orchestra.retrieval import geometry, neural, onnx_embedder
from orchestra.retrieval.geometry import Ints
from orchestra.retrieval.names import NameTable, is_bare, is_heading, names_of, title
from orchestra.retrieval.sources import MemorySource, Source, passage
from orchestra.text.languages import languages_in_tree
from orchestra.text.terms import pairs, read_as, terms

OnProgress = Callable[[str, int, int], None]  # the stage ("reading" or "embedding"), records done, and all records

FORMAT_VERSION = 4  # raise it when the tokeniser or the arrays change
_REPORT_EVERY = 500  # records
_NOWHERE = slice(0, 0)
_K1 = 1.2
_B = 0.6
_HEADING_WEIGHTS = (2.0, 1.0, 0.7, 0.5, 0.25, 0.25)  # of a word in the parent's title, the grandparent's, ...


@dataclass(frozen=True, eq=False)
class Index:
    """Holds no text and nothing that depends on the clock."""

    ids: list[str]
    vocabulary: list[str]
    languages: list[str]  # in which the records were read, the commonest first
    names: dict[str, list[int]]
    offsets: NDArray[np.int64]  # term t's postings are offsets[t]:offsets[t + 1]
    postings: Ints  # record positions, ascending for each term
    impacts: NDArray[np.float32]  # each posting's BM25 score
    ends: Ints  # record p and all below it are p:ends[p]
    branches: Ints  # the domain branch of each record
    bare: NDArray[np.bool_]  # headings that state nothing
    windowed: Ints  # records that have a validity window
    directions: NDArray[np.int8]

    @cached_property
    def position(self) -> dict[str, int]:
        return {id: position for position, id in enumerate(self.ids)}

    @cached_property
    def name_table(self) -> NameTable:
        return NameTable(self.names)

    @cached_property
    def _term_ids(self) -> dict[str, int]:
        return {term: term_id for term_id, term in enumerate(self.vocabulary)}

    # A memoryview gives a single number, or a slice, in a fraction of numpy's time.
    @cached_property
    def _offsets(self) -> memoryview:
        return self.offsets.data

    @cached_property
    def _postings(self) -> memoryview:
        return self.postings.data

    def make_tables(self) -> None:
        """Fill in the look-up tables, which are otherwise made by their first use."""
        _ = self.position, self.name_table, self._term_ids

    def __contains__(self, term: str) -> bool:
        return term in self._term_ids

    def span(self, term: str) -> slice:
        """Where a term's postings and impacts lie; empty for a term that no record holds."""
        term_id = self._term_ids.get(term)
        return _NOWHERE if term_id is None else slice(self._offsets[term_id], self._offsets[term_id + 1])

    def holders(self, forms: Sequence[str]) -> memoryview:
        """The positions of the records that hold a word, ascending; twice where one holds two of its forms."""
        if len(forms) == 1:
            return self._postings[self.span(forms[0])]
        return np.sort(np.concatenate([self.postings[self.span(form)] for form in forms]), kind="stable").data

    def rarity(self, term: str) -> float:
        """Inverse document frequency. A term that no record holds counts as held by a single record."""
        span = self.span(term)
        return _rarity(span.stop - span.start, len(self.ids))

    def rarity_of(self, holders: int) -> float:
        return _rarity(holders, len(self.ids))

    def matches(self, weights: Mapping[str, float]) -> NDArray[np.float32]:
        """Each record's BM25 score for these terms."""
        scores = np.zeros(len(self.ids), dtype=np.float32)
        if spans := list(map(self.span, weights)):
            impacts = [
                self.impacts[span] if weight == 1 else self.impacts[span] * weight
                for span, weight in zip(spans, weights.values(), strict=True)
            ]
            np.add.at(scores, np.concatenate([self.postings[span] for span in spans]), np.concatenate(impacts))
        return scores

    def to_bytes(self) -> bytes:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        header = {name: values.pop(name) for name in ("ids", "vocabulary", "languages", "names")} | {
            "version": FORMAT_VERSION
        }
        stream = io.BytesIO()
        np.savez(stream, header=np.frombuffer(json.dumps(header).encode(), dtype=np.uint8), **values)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Index:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            values = dict(archive)
        header = json.loads(values.pop("header").tobytes())
        if header.pop("version") != FORMAT_VERSION:
            raise OrchestraError("The stored search index is from another version of Orchestra: run one version.")
        return cls(**header, **values)


def build_index(source: Source, embedder: str | None = None, on_progress: OnProgress = lambda *_: None) -> Index:
    """Index records. Their directions come from the embedder, else from a caller's memory, else from their terms."""
    records, parents, levels = _depth_first(source)
    ends = list(range(1, len(records) + 1))
    for position in reversed(range(len(records))):
        if (parent := parents[position]) >= 0:
            ends[parent] = max(ends[parent], ends[position])
    bare = [is_bare(record) if ends[at] > at + 1 else is_heading(record) for at, record in enumerate(records)]
    names: dict[str, list[int]] = defaultdict(list)
    for position, record in enumerate(records):
        if ends[position] - position < len(records) or len(records) == 1:  # naming the whole tree selects nothing
            for name in names_of(record, bare=bare[position]):
                names[name].append(position)

    spoken = languages_in_tree([record.text for record in records], parents)
    languages = list(map(read_as, spoken))
    vocabulary, term_ids, postings, impacts = _bm25(records, parents, ends, languages, partial(on_progress, "reading"))
    if embedder and onnx_embedder.is_onnx(embedder):
        # A passage holds its headings, so pulling it towards them gains nothing.
        model = onnx_embedder.load(embedder)
        texts = ["" if bare[at] else passage(source, record.id) for at, record in enumerate(records)]
        points = model.records(texts, spoken, partial(on_progress, "embedding"))
    elif embedder and records:
        texts = [passage(source, record.id) for record in records]
        points = neural.embed_records(embedder, texts, partial(on_progress, "embedding"))
        geometry.place(points, _ints(parents), _ints(levels))
    elif isinstance(source, MemorySource):
        memory = source.memory
        points = np.array([memory.point(record.id) for record in records], dtype=np.float32).reshape(-1, memory.dim)
    else:
        axes, signs = geometry.term_axes(vocabulary)
        points = np.zeros((len(records), geometry.DIMENSIONS), dtype=np.float32)
        np.add.at(points, (postings, axes[term_ids]), impacts * signs.astype(np.float32)[term_ids])
        geometry.place(points, _ints(parents), _ints(levels))
    by_term = np.argsort(term_ids, kind="stable")
    return Index(
        ids=[record.id for record in records],
        vocabulary=vocabulary,
        languages=[language for language, _ in Counter(languages).most_common()],
        names=dict(names),
        offsets=np.concatenate([[0], np.cumsum(np.bincount(term_ids, minlength=len(vocabulary)))]),
        postings=postings[by_term],
        impacts=impacts[by_term],
        ends=_ints(ends),
        branches=np.maximum.accumulate(_ints([at if level <= 1 else 0 for at, level in enumerate(levels)])),
        bare=np.array(bare, dtype=np.bool_),
        windowed=_ints([at for at, record in enumerate(records) if record.valid_from or record.valid_until]),
        directions=geometry.directions(points),
    )


def _depth_first(source: Iterable[MemoryRecord]) -> tuple[list[MemoryRecord], list[int], list[int]]:
    """The records, each one's parent position (-1 for a root) and its level."""
    children: dict[str | None, list[MemoryRecord]] = defaultdict(list)
    for record in source:
        children[record.parent_id].append(record)
    records: list[MemoryRecord] = []
    parents: list[int] = []
    levels: list[int] = []
    stack = [(root, -1) for root in reversed(children[None])]
    while stack:
        record, parent = stack.pop()
        stack.extend((child, len(records)) for child in reversed(children.get(record.id, [])))
        records.append(record)
        parents.append(parent)
        levels.append(levels[parent] + 1 if parent >= 0 else 0)
    return records, parents, levels


def _bm25(
    records: Sequence[MemoryRecord],
    parents: Sequence[int],
    ends: Sequence[int],
    languages: Sequence[str],
    report: Callable[[int, int], None],
) -> tuple[list[str], Ints, Ints, NDArray[np.float32]]:
    """The vocabulary, and the term, record and score of every posting. Headings' words count for the records below."""
    id_of: dict[str, int] = defaultdict(lambda: len(id_of))
    titles: dict[int, list[str]] = {}
    term_ids, own_counts, heading_counts = array("i"), array("f"), array("f")
    lengths, sizes = [], []
    for position, (record, language) in enumerate(zip(records, languages, strict=True)):
        if position % _REPORT_EVERY == 0:
            report(position, len(records))
        if position + 1 < ends[position] and ends[position] - position < len(records):
            titles[position] = _title_terms(record, language)
        inherited: dict[str, float] = {}
        above = parents[position]
        for weight in _HEADING_WEIGHTS:
            if above < 0:
                break
            inherited = dict.fromkeys(titles.get(above, ()), weight) | inherited
            above = parents[above]
        counts = Counter(terms(record.text, language))
        if language == "vietnamese":  # its spaces part syllables, and most words have two
            counts.update(pairs(record.text, language))
        if record.text.partition("\n")[2].startswith("\n"):  # a section that opens with its own title
            inherited |= dict.fromkeys(_title_terms(record, language), _HEADING_WEIGHTS[0])
        held = inherited | counts
        term_ids.extend(map(id_of.__getitem__, held))
        own_counts.extend([counts.get(term, 0) for term in held])
        heading_counts.extend([*inherited.values(), *[0.0] * (len(held) - len(inherited))])
        lengths.append(counts.total())
        sizes.append(len(held))

    postings = np.repeat(np.arange(len(records), dtype=np.int32), sizes)
    leaves = [length for at, length in enumerate(lengths) if ends[at] == at + 1]
    average = max(sum(leaves), 1) / max(len(leaves), 1)
    norms = (1 - _B + _B * np.array(lengths) / average).astype(np.float32)
    frequency = np.asarray(own_counts) / norms[postings] + np.asarray(heading_counts)
    rarity = idf(np.bincount(term_ids), len(records)).astype(np.float32)
    impacts = rarity[term_ids] * frequency * (_K1 + 1) / (frequency + _K1)
    return list(id_of), np.asarray(term_ids), postings, impacts


def _title_terms(record: MemoryRecord, language: str) -> list[str]:
    text = title(record)
    return terms(text, language) + pairs(text, language)


@lru_cache(maxsize=4096)
def _rarity(holders: int, records: int) -> float:
    return float(idf(max(min(holders, records), 1), max(records, 1)))


def idf(holders: int | NDArray[np.int64], records: int) -> NDArray[np.float64]:
    return np.asarray(np.log1p((records - holders + 0.5) / (holders + 0.5)))


def _ints(values: Sequence[int]) -> Ints:
    return np.array(values, dtype=np.int32)
