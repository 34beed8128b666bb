"""Doubts an answer whose cited records lack its words, or those of its question. No model takes part."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from orchestra.retrieval.base import Record
from orchestra.schemas.calls import AgentResponse, Transcript, marks
from orchestra.schemas.questions import Question
from orchestra.schemas.results import SynthesisResult
from orchestra.text.caching import cache_by_text
from orchestra.text.languages import ENGLISH, votes
from orchestra.text.sentences import sentences
from orchestra.text.terms import is_unspaced, stems, words
from orchestra.text.verdicts import verdict

_ROOT_LETTERS = 5  # words that start alike count as one: "Europe" and "European"
_MOST = 0.75
_MAX_LISTED = 8
_MAX_CHARS = 200


def doubt_ungrounded(
    result: SynthesisResult,
    question: Question,
    responses: Sequence[AgentResponse],
    transcripts: Sequence[Transcript],
    record: Callable[[str], Record],
) -> None:
    """Add the reasons for review to `result`, and halve its confidence if there are any."""

    def texts(ids: Iterable[str]) -> list[str]:
        return [f"{each.text} {each.heading} {each.location} {each.date} {each.id}" for each in map(record, ids)]

    cited = texts(dict.fromkeys(source for claim in result.claims for source in claim.sources))
    if not (cited and result.answer):
        return
    tools = [each.content for transcript in transcripts for turn in transcript.turns for each in turn.tool_results]
    given = [*tools, *question.context.values()]
    evidence = _Evidence.of(cited, given)
    sent = (text for reply in responses for text in texts(marks(reply).sent_ids))
    reasons = [*_off_subject(question.question, result.answer, evidence, sent)]
    reasons += _unfounded_answer(question, result.answer, evidence)
    for claim in result.claims:
        if claim.sources and _Evidence.of(texts(claim.sources), given).lacks_nearly_all(claim.text):
            reasons.append(f'unsupported claim: few words of "{claim.text[:_MAX_CHARS]}" are in its sources')
    if reasons:
        result.review += reasons
        result.uncertainty = (1 + result.uncertainty) / 2


@dataclass(frozen=True)
class _Evidence:
    """Words can be missed in it only if they are in its language."""

    language: str
    is_mixed: bool
    roots: frozenset[str]

    @classmethod
    def of(cls, records: Sequence[str], given: Sequence[str]) -> _Evidence:
        language, *others = dict.fromkeys(each for text in records if (each := _language(text))) or [ENGLISH]
        return cls(language, bool(others), frozenset().union(*(_roots(text, language) for text in (*records, *given))))

    def shares_language(self, text: str) -> bool:
        tally = votes(text)
        return not self.is_mixed and (tally.get(self.language, 0) >= max(tally.values(), default=0))

    def terms(self, text: str) -> dict[str, frozenset[str]]:
        """The words that carry meaning, with their roots. Numbers have a check of their own."""
        found = ((word, _roots(word, self.language)) for word in words(text) if not word[0].isdigit())
        return {word: roots for word, roots in found if roots}

    def missing(self, terms: dict[str, frozenset[str]]) -> list[str]:
        return [word for word, roots in terms.items() if roots.isdisjoint(self.roots)]

    def lacks_nearly_all(self, text: str) -> bool:
        terms = self.terms(text)
        return len(terms) > 2 and len(self.missing(terms)) >= _MOST * len(terms) and self.shares_language(text)


def _off_subject(question: str, answer: str, cited: _Evidence, sent: Iterable[str]) -> Iterator[str]:
    terms = cited.terms(question)
    missing = cited.missing(terms)
    if not missing or not cited.shares_language(question):
        return
    names = _names(question, cited.language) & terms.keys()
    lacking = [word for word in missing if word in names]
    if 2 * len(lacking) <= len(names):
        lacking, common = [word for word in missing if word not in names], len(terms) - len(names)
        if len(lacking) < max(2, common / 2):
            return
        # The search prefers rare words, so one that it brought in no record is probably in none.
        seen = frozenset().union(*(_roots(text, cited.language) for text in sent))
        unseen = sum(terms[word].isdisjoint(seen) for word in lacking)
        is_far = unseen and len(lacking) >= _MOST * common and 2 * len(missing) >= len(terms)
        # A "Yes" has no words of its own to check, so less is forgiven.
        if not (is_far or (verdict(answer) is not None and unseen >= max(2, common / 2))):
            return
    yield f"weak source: no cited record has the question's words {_listed(lacking)}"


def _unfounded_answer(question: Question, answer: str, cited: _Evidence) -> Iterator[str]:
    if verdict(answer) is not None or question.fields:
        return
    asked = _roots(f"{question.question} {question.instruction}", cited.language)
    new = {word: roots for word, roots in cited.terms(answer).items() if roots.isdisjoint(asked)}
    missing = cited.missing(new)
    if not missing or not cited.shares_language(answer if votes(answer) else question.question):
        return
    # A name must be in the records. Other words may only frame a figure, as "there were" does.
    names = _names(answer, cited.language) & new.keys()
    lacks_names = bool(names) and names.issubset(missing)
    if lacks_names or (len(missing) == len(new) and not any(map(str.isdigit, answer))):
        yield f"unsupported claim: no cited record has the answer's words {_listed(missing)}"


def _names(text: str, language: str) -> set[str]:
    """The words with a capital inside a sentence, where that marks a name."""
    inner = [word for sentence in sentences(text) for word in words(sentence)[1:] if not is_unspaced(word)]
    if language == "german" or not any(word.islower() for word in inner):
        return set()
    return {word for word in inner if word[0].isupper()}


def _listed(found: Sequence[str]) -> str:
    return ", ".join(f'"{word[:_MAX_CHARS]}"' for word in found[:_MAX_LISTED])


@cache_by_text(kilobytes=512)
def _language(text: str) -> str | None:
    tally = votes(text)
    return max(sorted(tally), key=lambda each: (tally[each], each == ENGLISH), default=None)


def _roots(text: str, language: str) -> frozenset[str]:
    return _cached_roots(f"{language} {text}")


@cache_by_text(kilobytes=512)
def _cached_roots(tagged: str) -> frozenset[str]:
    language, _, text = tagged.partition(" ")
    return frozenset(stem.rpartition(":")[2][:_ROOT_LETTERS] for stem in stems(text, language))
