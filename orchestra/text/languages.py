"""Which language a text is in, told by its script and its function words."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse, repeat

from orchestra.text.function_words import BY_SCRIPT

ENGLISH = "english"

_SAMPLE_CHARS = 1000
_ENOUGH_VOTES = 3
_LETTER_STEP = 3  # so many letters of a script other than Latin give one vote to each language that is written in it
_LETTERS_VOTE = 0.3  # the worth of that vote, beside a function word's
_PUNCTUATION = ".,;:!?¿¡()\"'«»“”„؟،।"

STOP_WORDS: dict[str, frozenset[str]] = {}
_SPEAKERS: dict[str, list[str]] = {}  # the languages that have each function word
for _languages in BY_SCRIPT.values():
    for _language, _words in _languages.items():
        STOP_WORDS[_language] = STOP_WORDS.get(_language, frozenset()).union(_words.split())
        for _word in _words.split():
            _SPEAKERS.setdefault(_word, []).append(_language)
_ORDER = {language: place for place, language in enumerate(STOP_WORDS)} | {"serbian": len(STOP_WORDS)}


def language_of(text: str) -> str | None:
    """The language of a text's opening, such as "german"; None if it is too short to tell.

    A script that has no function words here stands for its language: "thai", "georgian".
    """
    return _winner(votes(text))


def languages_in_tree(texts: Sequence[str], parents: Sequence[int]) -> list[str]:
    """The language of each text. One that is too short to tell has that of the texts below it, or else around it.

    A parent's position is before its children's; a root's parent is -1.
    """
    own = [votes(text) for text in texts]
    pooled: dict[int, Counter[str]] = {}
    for position in reversed(range(len(texts))):
        pool = pooled.setdefault(parents[position], Counter())
        pool.update(own[position])
        pool.update(pooled.get(position))
    found = {-1: _winner(pooled.get(-1, {})) or ENGLISH}
    for position, parent in enumerate(parents):
        found[position] = _winner(own[position]) or _winner(pooled.get(position, {})) or found[parent]
    return [found[position] for position in range(len(texts))]


def votes(text: str) -> dict[str, float]:
    """How much speaks for each language. A capital inside a text marks a name, as in "Los Angeles", and has no vote."""
    pieces = text[:_SAMPLE_CHARS].split()
    found = set(map(str.strip, [*pieces, *map(str.lower, pieces[:1])], repeat(_PUNCTUATION)))
    tally: dict[str, float] = {}
    for word in found & _SPEAKERS.keys():
        for language in _SPEAKERS[word]:
            tally[language] = tally.get(language, 0) + 1
    if not text.isascii():
        letters = "".join([word[::-_LETTER_STEP] for word in filterfalse(str.isascii, found)])
        scripts = Counter(map(script_of, [char for char in letters if char > "\u036f"]))
        for script, count in scripts.items():
            if script and script != "LATIN":
                for language in BY_SCRIPT.get(script, [script.lower()]):
                    tally[language] = tally.get(language, 0) + _LETTERS_VOTE * count
    return tally


def _winner(tally: dict[str, float] | Counter[str]) -> str | None:
    most = max(tally.values(), default=0)
    if most < _ENOUGH_VOTES:
        return None
    return min((each for each in tally if tally[each] == most), key=lambda each: (_ORDER.get(each, len(_ORDER)), each))


@lru_cache(maxsize=8192)
def script_of(char: str) -> str:
    """ "LATIN", "CYRILLIC", ...; empty for what is not part of a word."""
    return (
        unicodedata.name(char, "").partition(" ")[0] if unicodedata.category(char) in ("Ll", "Lu", "Lo", "Mc") else ""
    )
