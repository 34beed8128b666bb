"""When two questions are the same: apart from case, spacing and numbering, in one scope, and about one subject."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from orchestra.library.entries import Entry
from orchestra.schemas.questions import Question
from orchestra.text.languages import STOP_WORDS
from orchestra.text.terms import stems

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d\u3040-\u30ff\u3400-\u9fff]+|\S")
_TYPOGRAPHY = str.maketrans("’‘“”–—‑", "''\"\"---", "\u00ad\u200b\ufeff")
_NUMBER = r"\d{1,3}(?:\.\d{1,3})*[a-z]?"
_LABEL = re.compile(
    rf"""(?:q|question\ ?|\#){_NUMBER}(?:\s*[.):-]\s*|\s+)
    | [(\[](?:{_NUMBER}|[a-z]|[ivx]{{2,4}})[)\]]\s*
    | (?:{_NUMBER}|[a-z]|[ivx]{{2,4}})(?:\.?\)\s*|\.\s+)
    | \d{{1,3}}[.、](?=[^\W\d]{{2}})
    | [•*-]\s+(?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)
# These could be figures, as in "30 days or less?", so the next word must open a question.
_LABEL_OR_FIGURE = re.compile(
    rf"(?:(?:[a-z]\.)?{_NUMBER}|[a-z]{{2,6}}-0\d[\d.]*)\s*(?:[:-]\s*)?\s(?=(\w+))", re.IGNORECASE
)
_REQUESTS = "please describe explain provide list specify state give detail elaborate attach confirm indicate identify"
_OPENERS = frozenset(f"{_REQUESTS} what which who when where why how do does did are have".split())
_FUNCTION_WORDS = frozenset().union(*STOP_WORDS.values())
_EMPTY_STEMS = frozenset(stems(f"{_REQUESTS} briefly further additional information comments other yes no not answer"))
_FOLLOWS = re.compile(
    r"^\W*(?:if|wenn|falls|si)\W+(?:yes|no|so|not|applicable|other|ja|nein|oui|non|sí)\b"
    r"|\b(?:the|described|listed|mentioned) above\b|\b(?:previous|preceding) (?:question|answer)"
    r"|\b(?:this|that|the) (?:control|requirement|section|item|clause)\b",
    re.IGNORECASE,
)
_POINTS = re.compile(r"\b(?:it|its|this|these|those|they|them|their|such)\b", re.IGNORECASE)
_SECTION = re.compile(r"(?:sub-? ?)?(?:section|category|domain|topic|chapter)", re.IGNORECASE)
_GUIDANCE = re.compile(r"\b(?:guidance|instructions?|help|hints?|tips?|examples?)\b", re.IGNORECASE)
_OWN_WORDS = 3  # a question with fewer, such as "What is the retention period?", takes its subject from its section
_OWN_WORDS_WITH_PRONOUN = 5

Context = tuple[tuple[str, str], ...]


class Key(NamedTuple):
    """A library holds one entry for each."""

    wording: str
    scope: tuple[str, ...]
    subject: Context  # the row's context, such as its control or the question that it follows
    setting: Context  # its section; and its guidance too, unless the question stands alone


def key_of(asked: Question | Entry) -> Key:
    text, scope = unnumbered(asked.question), tuple(sorted(set(asked.scope)))
    if not asked.context:
        # Only its number tells one "If yes, explain." from the next.
        is_numbered = text != asked.question.strip()
        return Key(_plain(asked.question if is_numbered and not own_words(text) else text), scope, (), ())
    sections = {name: unnumbered(cell) for name, cell in asked.context.items() if _SECTION.fullmatch(name.strip())}
    guidance = {name: cell for name, cell in asked.context.items() if _GUIDANCE.search(name)}
    subject = {name: cell for name, cell in asked.context.items() if name not in sections and name not in guidance}
    setting = sections | guidance if guidance and not stands_alone(text) else sections
    return Key(_plain(text), scope, _pairs(subject), _pairs(setting))


def id_of(entry: Entry) -> str:
    """A short name, by which a command can mean one entry."""
    return hashlib.sha256(json.dumps(key_of(entry)).encode()).hexdigest()[:10]


def unnumbered(text: str) -> str:
    text = text.strip()
    for _ in range(2):  # "3. (a) ..."
        label = _LABEL.match(text)
        if not label and (label := _LABEL_OR_FIGURE.match(text)):
            word = label[1].lower()
            label = label if word in _OPENERS or (label[1][0].isupper() and word in _FUNCTION_WORDS) else None
        if not label or label.end() == len(text):
            break
        text = text[label.end() :]
    return text


def own_words(question: str) -> frozenset[str]:
    """The stems that say what a question is about. "Describe it" has none, and nor has "If yes, how often?"."""
    text = unnumbered(question)
    return frozenset() if _FOLLOWS.search(text) else frozenset(stems(text)) - _EMPTY_STEMS


def stands_alone(question: str) -> bool:
    """Whether it means the same under any section."""
    return len(own_words(question)) >= (_OWN_WORDS_WITH_PRONOUN if _POINTS.search(question) else _OWN_WORDS)


def _pairs(context: Mapping[str, str]) -> Context:
    return tuple(sorted((_plain(name), _plain(cell)) for name, cell in context.items()))


def _plain(text: str) -> str:
    """Every word, figure and sign stays, but for the marks that end a question."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)
    return " ".join(_TOKEN.findall(text.casefold())).rstrip(" ?.:？。") or text.strip()
