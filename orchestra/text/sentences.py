"""A text's sentences, each exactly as written."""

from __future__ import annotations

import re
from itertools import pairwise

# A full stop after an initial or a title ends no sentence.
_END = re.compile(r"[.!?。！？\n](?:(?<![.!?])|(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|Jr|No|vs)\.)(?=\s++(?![a-z])))")


def sentences(text: str) -> list[str]:
    cuts = [0, *(end.end() for end in _END.finditer(text)), len(text)]
    return [sentence for start, stop in pairwise(cuts) if (sentence := text[start:stop].strip())]
