"""Doubts an answer whose cited records lack its words, or those of its question. No model takes part."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, compress

from orchestra.retrieval.base import Record
from orchestra.schemas.calls import AgentResponse, Transcript, marks
from orchestra.schemas.questions import Question
from orchestra.schemas.results import SynthesisResult
from orchestra.text.caching import cache_by_text
from orchestra.text.languages import ENGLISH, votes
from orchestra.text.sentences import sentences
from orchestra.text.terms import stems, words
from orchestra.text.verdicts import verdict

_ROOT_LETTERS = 5  # words that start alike count as one: "Europe" and "European"
_MOST = 0.75
_MAX_LISTED = 8
_MAX_CHARS = 200

_Roots = tuple[str, ...]
_Terms = dict[str, _Roots]  # words, each with its roots


def doubt_ungrounded(
    result: SynthesisResult,
    question: Question,
    responses: Sequence[AgentResponse],
    transcripts: Sequence[Transcript],
    record: Callable[[str], Record],
) -> None:
    """Add the reasons for review to `result`, and halve its confidence if there are any."""

    def text(id_: str) -> str:
        each = record(id_)
        return f"{each.text} {each.heading} {each.location} {each.date} {each.id}"

    cited = {source: text(source) for claim in result.claims for source in claim.sources}
    if not (cited and result.answer):
        return
    tools = [each.content for transcript in transcripts for turn in transcript.turns for each in turn.tool_results]
    given = [*tools, *question.context.values()]
    evidence = _Evidence([*cited.values()], given)
    sent = (text(id_) for reply in responses for id_ in marks(reply).sent_ids)
    reasons = [*_off_subject(question.question, result.answer, evidence, sent)]
    reasons += _unfounded_answer(question, result.answer, evidence)
    for claim in result.claims:
        if claim.sources and _Evidence([cited[id_] for id_ in claim.sources], given).lacks_nearly_all(claim.text):
            reasons.append(f'unsupported claim: few words of "{claim.text[:_MAX_CHARS]}" are in its sources')
    if reasons:
        result.review += reasons
        result.uncertainty = (1 + result.uncertainty) / 2


class _Evidence:
    """Words can be missed in it only if they are in its language."""

    def __init__(self, records: Sequence[str], given: Sequence[str]) -> None:
        self.language, *self._other_languages = dict.fromkeys(filter(None, map(_language, records))) or [ENGLISH]
        self._texts = [*records, *given]

    def shares_language(self, text: str) -> bool:
        tally = votes(text)
        return not self._other_languages and (tally.get(self.language, 0) >= max(tally.values(), default=0))

    def terms(self, text: str) -> _Terms:
        """The words that carry meaning. Numbers have a check of their own."""
        return dict(chain.from_iterable(map(_term_reader(self.language), text.split())))

    def missing(self, terms: _Terms) -> _Terms:
        return _absent(terms, self._texts, self.language)

    def lacks_nearly_all(self, text: str) -> bool:
        terms = self.terms(text)
        return len(terms) > 2 and len(self.missing(terms)) >= _MOST * len(terms) and self.shares_language(text)


def _absent(terms: _Terms, texts: Iterable[str], language: str) -> _Terms:
    """The terms that have no root in any of the texts, which are read only while some are left."""
    for text in texts:
        if not terms:
            break
        lacks = _text_roots(f"{language} {text}").isdisjoint
        terms = dict(compress(terms.items(), map(lacks, terms.values())))
    return terms


def _off_subject(question: str, answer: str, cited: _Evidence, sent: Iterable[str]) -> Iterator[str]:
    terms = cited.terms(question)
    missing = cited.missing(terms)
    if len(missing) < 2 and not _has_a_capital(missing):
        return
    names = _names(question, cited.language) & terms.keys()
    lacking = [word for word in missing if word in names]
    if 2 * len(lacking) <= len(names):
        lacking, common = [word for word in missing if word not in names], len(terms) - len(names)
        many = max(2, common / 2)
        is_far = len(lacking) >= _MOST * common and 2 * len(missing) >= len(terms)
        # A "Yes" has no words of its own to check, so less is forgiven.
        if len(lacking) < many or not (is_far or verdict(answer) is not None):
            return
        # The search prefers rare words, so one that it brought in no record is probably in none.
        unseen = _absent({word: terms[word] for word in lacking}, sent, cited.language)
        if len(unseen) < (1 if is_far else many):
            return
    if cited.shares_language(question):
        yield f"weak source: no cited record has the question's words {_listed(lacking)}"


def _unfounded_answer(question: Question, answer: str, cited: _Evidence) -> Iterator[str]:
    terms = {} if question.fields else cited.terms(answer)
    if not (absent := cited.missing(terms)) or verdict(answer) is not None:
        return
    is_new = _roots(f"{question.question} {question.instruction}", cited.language).isdisjoint
    new = set(compress(terms, map(is_new, terms.values())))
    missing = [word for word in absent if word in new]
    # A name must be in the records. Other words may only frame a figure, as "there were" does.
    names = _names(answer, cited.language) & new if _has_a_capital(missing) else set()
    lacks_names = bool(names) and names.issubset(missing)
    lacks_all = 0 < len(missing) == len(new) and not any(map(str.isdigit, answer))
    if (lacks_names or lacks_all) and cited.shares_language(answer if votes(answer) else question.question):
        yield f"unsupported claim: no cited record has the answer's words {_listed(missing)}"


def _has_a_capital(found: Iterable[str]) -> bool:
    return any(word[0].isupper() for word in found)


def _names(text: str, language: str) -> set[str]:
    """The words with a capital inside a sentence, where that marks a name."""
    inner = [word for sentence in sentences(text) for word in words(sentence)[1:]]
    if language == "german" or not any(map(str.islower, inner)):
        return set()
    return {word for word in inner if word[0].isupper()}


def _listed(found: Sequence[str]) -> str:
    return ", ".join(f'"{word[:_MAX_CHARS]}"' for word in found[:_MAX_LISTED])


@cache_by_text(kilobytes=512)
def _language(text: str) -> str | None:
    tally = votes(text)
    return max(sorted(tally), key=lambda each: (tally[each], each == ENGLISH), default=None)


@cache_by_text(kilobytes=512)
def _text_roots(tagged: str) -> frozenset[str]:
    language, _, text = tagged.partition(" ")
    return _roots(text, language)


def _roots(text: str, language: str) -> frozenset[str]:
    return frozenset(chain.from_iterable(map(_root_reader(language), text.split())))


# No word spans a space, and what stands between two spaces recurs from text to text. So that is what is read and kept.
@cache
def _root_reader(language: str) -> Callable[[str], _Roots]:
    return cache_by_text(kilobytes=1536)(partial(_read_roots, language))


@cache
def _term_reader(language: str) -> Callable[[str], tuple[tuple[str, _Roots], ...]]:
    return cache_by_text(kilobytes=1536)(partial(_read_terms, language))


def _read_roots(language: str, piece: str) -> _Roots:
    return tuple([stem.rpartition(":")[2][:_ROOT_LETTERS] for stem in stems(piece, language)])


def _read_terms(language: str, piece: str) -> tuple[tuple[str, _Roots], ...]:
    read = _root_reader(language)
    return tuple([(word, roots) for word in words(piece) if not word[0].isdigit() and (roots := read(word))])
