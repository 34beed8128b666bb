"""Checks a reply against the records that it was sent. No model takes part."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import chain

from orchestra.context.citations import SentIds
from orchestra.context.prompt import record_lines, without_remarks
from orchestra.schemas.calls import AgentResponse, Claim, CompletionRequest, Quote, changed, marks
from orchestra.text.caching import cache_by_text
from orchestra.text.lines import one_line
from orchestra.text.numbers import unstated_numbers
from orchestra.text.quotations import false_quotations
from orchestra.text.sentences import sentences
from orchestra.text.tokens import number_value, tokenize

_QUOTE = re.compile(r"\S.{0,399}(?!\S)|\S{400}")  # a longer sentence is quoted in part
_STEM_LETTERS = 5
_COPIED_CHARS = 40  # so much verbatim text shows that a record was being copied
_ELLIPSES = ("[…]", "…", "...")
_FIGURE_CHARS = "0123456789.,"
_CUT_ENDS = (*_ELLIPSES, *_FIGURE_CHARS)
_FRACTION = re.compile(r"-?\d{1,30}\.\d{1,60}")
_MAX_LISTED = 10


def check_sources(
    response: AgentResponse, request: CompletionRequest, tool_results: Sequence[str] = ()
) -> AgentResponse:
    """The reply, citing only records that were sent, with each claim quoted and checked.

    A number may come from one of `tool_results`, rounded or not.
    """
    lines = dict(zip(request.context_ids, record_lines(request), strict=True))
    cited = dict.fromkeys([source for claim in response.claims for source in claim.sources] + response.sources)
    computed = [*tool_results, *chain.from_iterable(map(_roundings, tool_results))]
    claims = [_checked(claim, request, lines, computed) for claim in response.claims]
    content = SentIds(request.context_ids).removed_from(without_remarks(response.content, request)).strip()
    content = content or " ".join(claim.text for claim in claims)
    # A reply from the cache may have been written for another question's sub-task.
    checked = changed(
        response,
        subtask_id=request.subtask.id,
        role=request.role_name,
        content=content,
        claims=claims,
        sources=[source for source in cited if source in lines],
    )
    noted = marks(checked)
    noted.sent_ids = request.context_ids
    noted.unsent_ids = [source for source in cited if source not in lines]
    if not response.refused:
        asked = [request.question, *request.background.values()]
        # An answer may repeat its claims, with any number that they cut short.
        backing = [claim.text for claim in claims if claim.supported] + asked + computed
        noted.unstated_numbers = _unstated(content, lines, backing, cut=response.form == "cut")[:_MAX_LISTED]
        sent = [*lines.values(), *asked, *request.findings, *tool_results]
        written = "\n".join([content] + [claim.text for claim in claims])
        noted.false_quotations = false_quotations(written, sent)[:_MAX_LISTED]
    return checked


def _checked(claim: Claim, request: CompletionRequest, lines: Mapping[str, str], computed: Sequence[str]) -> Claim:
    own = {source: lines[source] for source in claim.sources if source in lines}
    quotes = [
        Quote(
            source=source,
            text=_closest_sentence(claim.text, request.context[at]),
            date=request.context_dates[at],
            location=request.context_locations[at] if request.context_locations else "",
        )
        for source, at in zip(own, map(request.context_ids.index, own), strict=True)
    ]
    supported = bool(own) and not _unstated(claim.text, own, computed)
    text = without_remarks(claim.text, request)
    return Claim(text=text, confidence=claim.confidence, sources=list(own), quotes=quotes, supported=supported)


def _roundings(result: str) -> list[str]:
    if not _FRACTION.fullmatch(result):
        return []
    with localcontext(rounding=ROUND_HALF_UP):
        return [f"{Decimal(result):.{places}f}" for places in range(7)]


def _unstated(text: str, lines: Mapping[str, str], backing: Iterable[str] = (), *, cut: bool = False) -> list[str]:
    """The numbers of `text` that are neither in the records, which `lines` holds by id, nor in `backing`."""
    if cut or _stops_mid_copy(text, lines.values()):
        text = _without_ellipsis(text).rstrip(_FIGURE_CHARS)
    for id_ in sorted(lines, key=len, reverse=True):  # a citation is no figure
        if id_ in text:
            text = text.replace(f"[{id_}]", " ")
            if id_ in text and any(map(str.isalpha, id_)) and any(map(str.isdigit, id_)):
                text = re.sub(rf"(?<!\w){re.escape(id_)}(?!\w)", " ", text)
    return unstated_numbers(text, [*backing] + [line.removeprefix(f"[{id_}]") for id_, line in lines.items()])


def _stops_mid_copy(text: str, lines: Collection[str]) -> bool:
    """Whether `text` ends as a verbatim excerpt, which may stop inside a number."""
    if not text.endswith(_CUT_ENDS):
        return False
    excerpt = _without_ellipsis(one_line(text))
    is_telling = text.endswith(_ELLIPSES) or len(excerpt) >= _COPIED_CHARS
    return is_telling and any(excerpt[-_COPIED_CHARS:] in line for line in lines)


def _without_ellipsis(text: str) -> str:
    for ellipsis in _ELLIPSES:
        if text.endswith(ellipsis):
            return text.removesuffix(ellipsis).removesuffix(" ")
    return text


def _closest_sentence(claim: str, record: str) -> str:
    pieces, piece_stems = _pieces(record)
    if len(pieces) < 2:
        return pieces[0] if pieces else record
    shared = list(map(set(_stems(claim)).intersection, map(str.split, piece_stems)))
    spread: dict[str, int] = {}
    for stem in chain.from_iterable(shared):
        spread[stem] = spread.get(stem, 0) + 1
    # Rare words tell sentences apart, and numbers most of all.
    worth = {stem: (3 if stem[0].isdigit() else 1) / count for stem, count in spread.items()}
    scores = [sum(map(worth.__getitem__, sorted(stems))) for stems in shared]
    return pieces[scores.index(max(scores))]


@cache_by_text(kilobytes=2048)
def _pieces(record: str) -> tuple[list[str], list[str]]:
    """What can be quoted from a record; and, if there is a choice, the stems of each piece with spaces between."""
    pieces = [piece for sentence in sentences(record) for piece in _QUOTE.findall(sentence)]
    return pieces, [" ".join(_stems(piece)) for piece in pieces if len(pieces) > 1]


def _stems(text: str) -> list[str]:
    return [
        (word[:_STEM_LETTERS].removesuffix("s") or word) if (value := number_value(word)) is None else str(value)
        for word in tokenize(text.lower())
    ]
