"""Words in any script, and how they join where a line ends."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
UNSPACED = re.compile("[\u0e00-\u0eff\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")  # Thai, Chinese, Japanese

LOST = "\ufffd"  # a glyph whose letters the file does not give

# Browsers write some ligatures without their letters. These are the English words that have one.
_LIGATURES = {
    "ffi": r"(?<=\bo)_c|(?<=\be)_c[ai]|(?<=su)_[cx]|(?<=\bdi)_cul|"
    r"(?<=\ba)_(li|rm|da|x|ni)|(?<=tra|coe|ine)_c|(?<=sta)_ng",
    "ffl": r"(?<=\bo)_(ine|oad)",
    "ff": r"(?<=\b[aeo])_(?=[aeos]|(?![a-z]))|(?<=\bdi|\bsu|\bbu|\bco)_(?=er|ee|us)|"
    r"(?<=sta|ari|nti|stu)_(?=s?(?![a-z]))|"
    r"(?<=sta|stu)_(?=ed)|(?<=ine|una)_(?=ec)|(?<=[a-z]o)_(?=s?(?![a-z]))",
    "fl": r"_(?=ow|at|ex|uct|oor|ag|ight|oa|oo|eet|aw|y\b|ect|uen|ict|ash|uid)",
    "fi": r"_(?=rst|sc|n|l|rm|r[ei]|x|ve|ft|g|el|t|c|e[drs]|de|du|ab|sh)",
}
_LIGATURE = re.compile(
    "|".join(f"(?P<{letters}>(?={pattern})_)" for letters, pattern in _LIGATURES.items()).replace("_", LOST), re.I
)
_HYPHENS = ("-", "‐")
_HEAD = re.compile(r"[^\W\d_]*")
_EDGES = ".,;:!?()[]\"'“”‘’"
# Common halves of compounds, for a document that does not spell the word anywhere else.
_FIRST_HALF = re.compile(
    "third|first|second|self|well|long|short|full|half|high|low|non|cross|multi|real|year|one|two|three|four|five|six"
    "|ten|twenty|thirty|forty|fifty|sixty|ninety|single|open|end|e|read|follow|opt"
)
_SECOND_HALF = re.compile(
    "based|party|term|related|free|specific|level|owned|only|facing|factor|day|month|year|time|wide|site|off|up|in"
)
_ENDING = re.compile("ing|ings|ed|er|ers|est|ly|ness|ment|ments|able|ity|ple|ples|tion|tions|less|sion|ant|ants|dors?")


def is_backwards(text: str) -> bool:
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def with_ligatures(text: str) -> str:
    return _LIGATURE.sub(lambda match: match.lastgroup or LOST, text) if LOST in text else text


def word_count(text: str) -> int:
    return text.count(" ") + 1 + (0 if text.isascii() else len(UNSPACED.findall(text)) // 2)


class Spelling:
    """Tells a hyphen that breaks a word from one that belongs to it, by how the document spells elsewhere."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = list(lines)

    def joined(self, before: str, after: str) -> str:
        """`before`, as it must end for `after` to be put straight behind it."""
        if before.endswith("\xad"):
            return before[:-1]
        if before.endswith(_HYPHENS) and before[-2:-1].isalnum():
            if after.startswith(("and ", "or ", "und ", "oder ")):
                return f"{before} "  # "pre- and post-tax"
            return before[:-1] if self._is_broken(*_halves(before, after)) else before
        if before.endswith(("/", "–", "—")) and before[-2:-1].strip():
            return before
        return before if UNSPACED.match(before[-1:]) and UNSPACED.match(after) else f"{before} "

    def _is_broken(self, first: str, second: str) -> bool:
        if not first.isalpha() or not second or second[0].isupper() != (first.isupper() and len(first) > 1):
            return False
        first, second = first.lower(), second.lower()
        if f"{first}-{second}" in self._words:
            return False
        if first + second in self._words or _ENDING.fullmatch(second):
            return True
        if _FIRST_HALF.fullmatch(first) or _SECOND_HALF.fullmatch(second) or not self._breaks_words:
            return False
        return not all(len(half) > 3 and half in self._words for half in (first, second))

    @cached_property
    def _words(self) -> set[str]:
        whole = " ".join(
            line.partition(" ")[2] if before.endswith(_HYPHENS) else line
            for before, line in pairwise(["", *self._lines])
        )
        return {word.strip(_EDGES) for word in set(whole.lower().split())}

    @cached_property
    def _breaks_words(self) -> bool:
        """Word processors and browsers seldom do, and then each hyphen at a line's end is a real one."""
        ends = [_halves(before, after) for before, after in pairwise(self._lines) if before.endswith(_HYPHENS)]
        return 30 * len(ends) > len(self._lines) or any(
            (one + other).lower() in self._words for one, other in ends if one.isalpha() and other.islower()
        )


def _halves(before: str, after: str) -> tuple[str, str]:
    head = _HEAD.match(after)
    return before[:-1].rpartition(" ")[2].lstrip(_EDGES), head[0] if head else ""
