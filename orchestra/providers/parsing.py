"""Read a reply as models really write it: fenced, after reasoning, loosely typed, in plain text or cut short."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from orchestra.context.citations import SentIds
from orchestra.schemas.calls import Claim

CUT_MARK = "[…]"
# Repair takes more than linear time, so it gets one bounded piece of a reply.
_REPAIR_CHARS = 8000
_MOST_OBJECTS = 200  # within a reply that is looked for at the end of some reasoning
_MOST_SEARCHES = 8
_SEARCH_CHARS = 100

_LENIENT_JSON = json.JSONDecoder(strict=False)
_WORD = re.compile(r"\w+")
_REASONING_START = re.compile(r"\s*<(?:think|thinking|reasoning)>", re.IGNORECASE)
# Some chat templates open the reasoning themselves, so only its end is in the reply.
_REASONING = re.compile(r"\A.*?</(think|thinking|reasoning)>(?:\s*+<\1>.*?</\1>)*+", re.IGNORECASE | re.DOTALL)
_UNFINISHED_TAG = re.compile(r"(?:<[A-Za-z]{0,9})?")
_OBJECT_START = re.compile(r"""\{\s*+(?:["'“]|\w++\s*+:|\Z)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}]', re.DOTALL)
_REPLY_KEY = re.compile(r"""\b(?:answer|claims|fields)["'”]?\s*+:""", re.IGNORECASE)
_STRICT_OBJECT_START = re.compile(r'\{\s*+"')
_REASONING_END = re.compile(r"</(?:think|thinking|reasoning)>\Z", re.IGNORECASE)
_REFUSAL = re.compile(
    r"\bI(?: cannot| can not| can['’]t| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to)"
    r" (?:help|assist|comply|fulfill?)\b(?! but\b)",
    re.IGNORECASE,
)
_OWN_KEYS = ("answer", "claims", "found", "look_for", "fields")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_CONFIDENCE_WORDS = {"high": 0.9, "medium": 0.6, "low": 0.3}


class Reply(NamedTuple):
    answer: str
    claims: list[Claim]
    form: Literal["json", "plain", "cut"]
    found: bool | None = None  # None if the reply does not say
    values: Mapping[str, Any] = {}  # its other keys, with those under `fields`
    look_for: Sequence[str] = ()


def parse_completion(text: str) -> tuple[str, list[Claim]]:
    """Split a model's reply into its answer and claims. An answer that was cut short ends in `[…]`."""
    reply = read_reply(visible_text(text) or conclusion(text))
    return reply.answer, reply.claims


def read_reply(content: object, *, cut: bool = False, known_ids: Collection[str] = ()) -> Reply:
    """Read a message's content. `cut` says that the provider stopped it; a source in `known_ids` is never split."""
    text = visible_text(content)
    fields, whole = _final_object(text)
    claims = _claims(fields, SentIds(known_ids), whole) if fields else []
    answer = _text(fields.get("answer")) or " ".join(claim.text for claim in claims) if fields else text * whole
    if cut or not whole:
        return Reply(f"{answer} {CUT_MARK}" if answer else "", claims, "cut")
    if not fields:
        return Reply(answer, [], "plain")
    found = _TRUTHS.get(str(fields.get("found")).strip().lower())
    # Only an empty list of claims says "not in the records"; a missing or garbled one says nothing.
    structured = bool(claims) or ("claims" in fields and not fields["claims"]) or found is not None
    values = {key: value for key, value in fields.items() if key not in _OWN_KEYS}
    if isinstance(fields.get("fields"), dict):
        values |= fields["fields"]
    return Reply(answer, claims, "json" if structured else "plain", found, values, _searches(fields.get("look_for")))


def content_text(content: object) -> str:
    """The text of a message's content: a string, a list of parts or null."""
    if isinstance(content, list):
        parts = (p.get("text") if isinstance(p, dict) and p.get("type", "text") == "text" else p for p in content)
        content = "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def visible_text(content: object) -> str:
    """The text of a message's content, without the model's reasoning."""
    text = encodable(content_text(content)).strip()
    if "<" not in text or _decoded(text) is not None:
        return text
    if reasoning := _REASONING.match(text):
        text = text[reasoning.end() :]
    return "" if _REASONING_START.match(text) else text.strip()


def conclusion(reasoning: object, *, raw: bool = False) -> str:
    """The whole JSON reply that some reasoning ends in, or nothing: one that more thought follows is a draft.

    With `raw`, any JSON object will do.
    """
    text = _REASONING_END.sub("", content_text(reasoning).rstrip()).rstrip("` \r\n\t")
    starts = [start.start() for start in _STRICT_OBJECT_START.finditer(text)] if text.endswith("}") else []
    for start in reversed(starts[-_MOST_OBJECTS:]):
        if (value := _decoded(text[start:])) is not None:
            return text[start:] if raw or _reply_fields(value) else ""
    return ""


class ReasoningFilter:
    """Holds back the reasoning that a streamed reply opens with."""

    def __init__(self) -> None:
        self._held: str | None = ""

    def visible(self, piece: str) -> str:
        if self._held is None:
            return encodable(piece)
        held = (self._held + piece).lstrip()
        if ">" in piece and _REASONING_START.match(held) and (reasoning := _REASONING.match(held)):
            held = held[reasoning.end() :].lstrip()
        if _REASONING_START.match(held) or _UNFINISHED_TAG.fullmatch(held):
            self._held = held
            return ""
        self._held = None
        return encodable(held)


def looks_like_refusal(text: str) -> bool:
    """Whether this is a short reply such as "I can't help with that"."""
    return len(text) <= 300 and _REFUSAL.search(text) is not None


def information_density(text: str) -> float:
    """The share of words that are not repeats: near 1 for terse prose, near 0 for a model stuck in a loop."""
    words = _WORD.findall(text.lower())
    return len(set(words)) / len(words) if words else 0.0


def _final_object(text: str) -> tuple[dict[str, Any] | None, bool]:
    """The fields of the last reply object in the text, and whether that object was complete."""
    if fields := _reply_fields(_decoded(text)):
        return fields, True
    spans = list(_objects(text))
    for span, closed in reversed(spans):
        if _REPLY_KEY.search(span):
            value = _decoded(span)
            if value is not None:
                return _reply_fields(value), True
            fields = _reply_fields(_repaired(span[:_REPAIR_CHARS]))
            return fields, closed and len(span) <= _REPAIR_CHARS
    cut_before_any_field = bool(spans) and not spans[0][1] and text.startswith(("{", "```json"))
    return None, not cut_before_any_field


def _objects(text: str) -> Iterator[tuple[str, bool]]:
    """Each outermost `{...}` that starts like JSON, and whether it closes. One pass."""
    position = 0
    while start := _OBJECT_START.search(text, position):
        depth = 0
        for token in _STRING_OR_BRACE.finditer(text, start.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                position = token.end()
                yield text[start.start() : position], True
                break
        else:
            # A stray quote hides the closing brace from the scan; counting still tells that from a cut.
            rest = text[start.start() :]
            yield rest, rest.rstrip("` \n").endswith("}") and rest.count("{") == rest.count("}")
            return


def _decoded(text: str) -> Any:
    try:
        return _LENIENT_JSON.decode(text)
    except (ValueError, RecursionError):
        return None


def _repaired(text: str) -> Any:
    from json_repair import repair_json

    try:
        return repair_json(text, return_objects=True, skip_json_loads=True)
    except (ValueError, RecursionError):
        return None


def _reply_fields(value: Any) -> dict[str, Any] | None:
    """The object that holds `answer`, `claims` or `fields`: the value itself, or one wrapped in it."""
    wrapped = value.values() if isinstance(value, dict) else _listed(value)
    for candidate in (value, *wrapped):
        fields = _lower_keys(candidate)
        if "answer" in fields or "claims" in fields or isinstance(fields.get("fields"), dict):
            return fields | {key: _unquoted(fields[key]) for key in ("claims", "fields") if key in fields}
    return None


def _unquoted(value: Any) -> Any:
    """Some models write a list or an object as a string of JSON."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    decoded = _decoded(value)
    return value if decoded is None else decoded


def _claims(fields: dict[str, Any], sent: SentIds, whole: bool) -> list[Claim]:
    entries = [_unquoted(entry) for entry in _listed(fields.get("claims"))]
    if "claims" not in fields and fields.get("sources"):
        entries = [fields | {"text": fields.get("answer")}]
    claims = []
    # The last claim of a cut reply may have lost a "not", a digit or half an id.
    for entry in entries if whole else entries[:-1]:
        parts = {"text": entry} if isinstance(entry, str) else _lower_keys(entry)
        if text := _text(parts.get("text", parts.get("claim"))):
            sources = _sources(parts.get("sources", parts.get("source")), sent)
            claims.append(Claim(text=text, confidence=_confidence(parts.get("confidence")), sources=sources))
    return claims


def _sources(value: Any, sent: SentIds) -> list[str]:
    ids = []
    for entry in _listed(value):
        ids += sent.cited(_text(entry.get("id") if isinstance(entry, dict) else entry))
    return list(dict.fromkeys(ids))


def _searches(value: Any) -> list[str]:
    texts = (" ".join(_text(entry).split())[:_SEARCH_CHARS] for entry in _listed(value))
    return list(dict.fromkeys(filter(None, texts)))[:_MOST_SEARCHES]


def _confidence(value: Any) -> float:
    written = str(value).strip().lower()
    try:
        number = float(written.removesuffix("%"))
    except ValueError:
        return _CONFIDENCE_WORDS.get(written, 0.5)
    if written.endswith("%") or number >= 2:
        number /= 100
    return min(number, 1.0) if number >= 0 else 0.5


def _text(value: Any) -> str:
    """A field as prose; empty for null and for a template's `...`."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, list):
        return "; ".join(filter(None, (_text(item) for item in value if not isinstance(item, list))))
    if isinstance(value, dict):
        value = "; ".join(f"{key}: {item}" for key, item in value.items())
    text = "" if value is None else encodable(str(value)).strip()
    return text if text.strip(".…") else ""


def encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file or Redis would accept later."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _lower_keys(value: Any) -> dict[str, Any]:
    return {str(key).lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]
