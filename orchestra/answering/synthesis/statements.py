"""Whether two sentences repeat or contradict each other, judged by their words, numbers and negations."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal

import Stemmer

from orchestra.text.caching import cache_by_text
from orchestra.text.tokens import NEGATIONS, number_value, tokenize

_FILLER = frozenset({"the", "an", "do", "does", "did"})
_OPENING_VERDICT = re.compile(r"\s*(?:yes|no)\s*[,.:]", re.IGNORECASE)
# After one of these, a number says which thing is meant, not how much of it there is.
_LABELS = frozenset(
    "# ticket issue case release version v step stage phase week day tier level grade type section chapter".split()  # noqa: SIM905
)
_NUMBER = "0"  # stands for any number among a statement's words
_CONFLICT_OVERLAP = 0.75


@dataclass(frozen=True)
class Statement:
    """A sentence taken apart, so that its numbers and negations can be compared apart from its wording."""

    words: tuple[str, ...]
    numbers: tuple[Decimal, ...]
    labels: tuple[bool, ...]  # for each number: it names a thing, as in "ticket 44"
    negated: tuple[str, ...]  # the word after each negation

    @classmethod
    def of(cls, text: str) -> Statement:
        verdict = _OPENING_VERDICT.match(text)
        tokens = tokenize(text[verdict.end() :] if verdict else text) or tokenize(text)
        stems: list[str] = []
        numbers, labels, negations = [], [], []
        for at, (token, (word, stem, value)) in enumerate(zip(tokens, map(_read, tokens), strict=True)):
            before = tokens[at - 1] if at else ""
            if value is not None:
                stems.append(_NUMBER)
                numbers.append(value)
                named = before[:1].isupper() and at + 1 < len(tokens)  # "Python 3.12 is supported"
                labels.append(named or before.casefold() in _LABELS)
            elif word in NEGATIONS:
                negations.append(len(stems))
            elif word == "without":
                negations.append(len(stems))
                stems.append("with")
            # A capital A after the first word is a name, as in "Athlete A".
            elif not (
                word in _FILLER or token == "a" or (token == "A" and not at) or (word == "longer" and before == "no")
            ):
                stems.append(stem)
        negated = tuple([stems[at] if at < len(stems) else "" for at in negations])
        return cls(tuple(stems), tuple(numbers), tuple(labels), negated)

    def repeats(self, other: Statement, threshold: float) -> bool:
        """Both say the same, and one adds at most a few words."""
        return self.numbers == other.numbers and self.negated == other.negated and self._overlap(other) >= threshold

    def contradicts(self, other: Statement) -> bool:
        """Both speak of the same thing, and one denies it or gives another amount."""
        if len(self.numbers) != len(other.numbers) or self._overlap(other) < _CONFLICT_OVERLAP:
            return False
        differing = [at for at, number in enumerate(self.numbers) if number != other.numbers[at]]
        if not differing:
            return bool(self.negated) != bool(other.negated)
        # "5 in 2019" and "6 in 2020" can both be true, as can "is 5" and "is not 6".
        of_other_years = len(differing) > 1 and any(1900 <= self.numbers[at] <= 2100 for at in differing)
        return not (self.negated or other.negated or of_other_years or any(self.labels[at] for at in differing))

    def _overlap(self, other: Statement) -> float:
        """The share of the longer one's words that the shorter has, or 0 if it changes or reorders any."""
        shorter, longer = sorted((self.words, other.words), key=len)
        remaining = iter(longer)
        return len(shorter) / len(longer) if shorter and all(word in remaining for word in shorter) else 0.0


@cache_by_text(kilobytes=1024)
def _read(token: str) -> tuple[str, str, Decimal | None]:
    """A token in lower case, its stem, and what it is worth as a number."""
    word = token.casefold()
    return word, Stemmer.Stemmer("english", 0).stemWord(word), number_value(word)
