"""Where a question divides: into clauses joined by "then", and into separate asks."""

from __future__ import annotations

import re

_THEN = re.compile(r"\b(?:(?:and )?then(?![\w-])|after that,)|然后|然後", re.IGNORECASE)
# In other languages these also tell a story ("Who left and then came back?"), so they divide only a request.
_THEN_ELSEWHERE = re.compile(
    r"[,;.] (?:(?:und|y|et|e|en|а|и|a|ve|și) )?(?:dann|danach|anschließend|luego|puis|ensuite|depois(?! d)|poi|daarna"
    r"|затем|потом|потім|następnie|potem|ardından|apoi|sau đó|kemudian|στη συνέχεια|फिर)(?= )|، ثم(?= )",
    re.IGNORECASE,
)
_NO_REQUEST = re.compile(
    r"[?¿？؟]|;$|^(?:wenn|falls|si|se|als|если|якщо|jeśli|eğer|dacă|nếu|jika|αν|यदि|अगर|إذا) ", re.IGNORECASE
)
# "the then president", "since then", "it was then sold"
_NOT_A_JOINT = re.compile(
    r"(?:\b(?:an?|the|his|her|its|their|since|by|until|till|back|from|before|now|is|are|was|were)|['’]s) $",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"if\b", re.IGNORECASE)
_ASK_BREAK = re.compile(
    r"(?<=[?;]) |(?<=[？；。])|(?<=\w{3}[.!]) (?=[A-Z])"
    r"| and (?=(?:what|which|why|how|who|when|where|explain|recommend|list|describe|compare)\b)"
)
_JOINTS = " ,;:，；"
_LOOK_BACK = 12


def in_sequence(question: str) -> list[str]:
    """The clauses to answer in order; the whole question when it has no "then"."""
    text = " ".join(question.split())
    parts, start, condition = [], 0, bool(_CONDITION.match(text))
    for joint in _THEN.finditer(text):
        if _NOT_A_JOINT.search(text, max(joint.start() - _LOOK_BACK, 0), joint.start()):
            continue
        if condition and joint[0].lower() == "then":  # "If X, then Y" is one clause
            condition = False
            continue
        parts.append(text[start : joint.start()])
        start = joint.end()
    if not parts and not _NO_REQUEST.search(text):
        return _clean(_THEN_ELSEWHERE.split(text), question)
    return _clean([*parts, text[start:]], question)


def asks(question: str) -> list[str]:
    """The sentences of a question, and the further questions that "and" joins to them."""
    return _clean(_ASK_BREAK.split(" ".join(question.split())), question)


def _clean(parts: list[str], whole: str) -> list[str]:
    clauses = [part.strip(_JOINTS) for part in parts if any(map(str.isalnum, part))]
    return clauses if len(clauses) > 1 else [whole]
