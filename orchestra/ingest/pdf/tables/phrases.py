"""A page's runs as lines of phrases, each of which may be a cell or a line of one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from orchestra.ingest.pdf.pages import Run

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹])"
_AMOUNT = rf"[-+−–(~<>]* ?{_CURRENCY}? ?[-−(]? ?\.?\d[\d.,]*(?: \d{{3}}[\d.,]*)* ?[)%€x ]*(?:\^\S+|\*+)?"
_FIGURE = re.compile(rf"{_AMOUNT}|{_CURRENCY}? ?[-−–—]+ ?%?")
_YEAR = re.compile(r"(?:19|20)\d\d(?: ?\^\S+|\*+)?")
_SIGN_BEFORE = re.compile(rf"{_CURRENCY} ?\(?|\(")
_SIGN_AFTER = re.compile(r"[%)] ?[%)]?")
_NEXT_SIGN = re.compile(rf"(.*[\d)%—–]) ({_CURRENCY})")
_LEADER = re.compile(r"(?: ?[.·…]){4,} ?")
_BULLET = re.compile(r"[•◦▪■●○‣·☐☑☒]")


class Line(NamedTuple):
    phrases: list[Run]  # from the left
    runs: list[Run]  # that they were made from
    top: float
    bottom: float
    size: float


def is_figure(text: str) -> bool:
    """An amount, or a dash for none. A year is left out, since it may be a heading."""
    return bool(_FIGURE.fullmatch(text)) and not _YEAR.fullmatch(text)


def is_year(text: str) -> bool:
    return bool(_YEAR.fullmatch(text))


def middle(run: Run) -> float:
    return (run.left + run.right) / 2


def level_groups(runs: Iterable[Run]) -> list[list[Run]]:
    groups: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: run.bottom):
        if groups and run.bottom - groups[-1][0].bottom < 0.35 * run.size:
            groups[-1].append(run)
        else:
            groups.append([run])
    return [sorted(group, key=lambda run: run.left) for group in groups]


def lines_of(runs: Iterable[Run]) -> list[Line]:
    groups = level_groups(runs)
    lines = []
    for at, group in enumerate(groups):
        parts = [part for run in group for part in _parted(run, groups[max(0, at - 6) : at + 7])]
        if phrases := _phrases(parts):
            lines.append(Line(phrases, group, phrases[0].top, phrases[0].bottom, phrases[0].size))
    return lines


def _parted(run: Run, nearby: list[list[Run]]) -> list[Run]:
    """A narrow gap parts two cells if it lies between figures, or ends where a column starts on a line nearby."""
    if not run.gaps:
        return [run]
    starts = [other.left for group in nearby for other in group[1:]]
    words, parts, first, left = run.text.split(" "), [], 0, run.left
    for space, end, start in run.gaps:
        pair = words[space : space + 2]
        if len(pair) == 2 and (all(map(_FIGURE.fullmatch, pair)) or any(abs(start - x) < 0.3 for x in starts)):
            parts.append(run._replace(text=" ".join(words[first : space + 1]), left=left, right=end))
            first, left = space + 1, start
    return [*parts, run._replace(text=" ".join(words[first:]), left=left)]


def joined(texts: Iterable[str]) -> str:
    """The lines of one cell."""
    whole = ""
    for text in texts:
        is_broken = whole.endswith("-") and whole[-2:-1].isalnum()
        whole += text if not whole or is_broken else f" {text}"
    return whole


def _phrases(runs: list[Run]) -> list[Run]:
    phrases: list[Run] = []
    for run in (part for whole in runs for part in _without_leaders(whole)):
        if not phrases:
            phrases.append(run)
            continue
        last, gap = phrases[-1], run.left - phrases[-1].right
        if _SIGN_BEFORE.fullmatch(last.text) and (run.text[0].isdigit() or _FIGURE.match(run.text)):
            phrases[-1] = run._replace(text=last.text + run.text, left=last.left)
        elif _FIGURE.match(run.text) and (early := _NEXT_SIGN.fullmatch(last.text)) and is_figure(early[1]):
            phrases[-1] = last._replace(text=early[1], right=last.right - 1.3 * last.size)
            phrases.append(run._replace(text=early[2] + run.text))
        elif _SIGN_AFTER.fullmatch(run.text) and gap < 2 * run.size and _FIGURE.fullmatch(last.text):
            phrases[-1] = last._replace(text=last.text + run.text, right=run.right)
        elif gap < 0.3 * run.size or (_BULLET.fullmatch(last.text) and gap < 2.5 * run.size and len(run.text) > 1):
            phrases[-1] = run._replace(text=f"{last.text} {run.text}", left=last.left, right=max(last.right, run.right))
        else:
            phrases.append(run)
    return phrases


def _without_leaders(run: Run) -> list[Run]:
    """Dots lead the eye from a label to its value. The width of what is left is a low estimate."""
    if not (leader := _LEADER.search(run.text)):
        return [run]
    label, value = run.text[: leader.start()], _LEADER.sub(" ", run.text[leader.end() :]).strip()
    letter = min(0.45 * run.size, (run.right - run.left) / len(run.text))
    parts = (
        run._replace(text=label, right=run.left + letter * len(label)),
        run._replace(text=value, left=run.right - letter * len(value)),
    )
    return [part for part in parts if part.text]
