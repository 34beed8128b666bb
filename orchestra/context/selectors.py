"""Selectors, such as `.record`, `#key`, `+tag`, `scaffold[findings]`, `*[ttl<5]` and `d1-3`. All terms must match."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from orchestra.errors import InputError
from orchestra.schemas.components import Placed

Test = Callable[[Placed, int], bool]  # given the turn

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_TERM = re.compile(
    r"""\s*(?:
      d(?P<depth>-1|\d{1,6})(?:-(?P<deepest>\d{1,6})|,\s*(?P<position>\d{1,6})(?:,\s*(?P<offset>-?\d{1,6}))?)?(?![\w,-])
    | \[\s*(?P<field>ttl|cadence|age|rank)\s*(?P<comparison>[<>!]?=|[<>])\s*(?P<value>\d{1,9})\s*\]
    | (?:\.|(?=\w+\[))(?P<type>\w+)(?:\[(?P<name>[^\]<>=]+)\])?
    | \#(?P<key>[^\s\[]+)
    | \+(?P<tag>[\w-]+)
    | \*
    )""",
    re.VERBOSE,
)


def parse_selector(selector: str) -> Test:
    """Raises InputError for bad syntax."""
    text, at, tests = selector.strip(), 0, list[Test]()
    while at < len(text) or not tests:
        if not (term := _TERM.match(text, at)):
            raise InputError(
                f"cannot read the selector {selector!r} from character {at + 1} on: "
                "use .type, #key, +tag, type[name], *[ttl<5], d0, d1-3 or d0,1,0"
            )
        tests.append(_test(term))
        at = term.end()
    return lambda placed, turn: all(test(placed, turn) for test in tests)


def _test(term: re.Match[str]) -> Test:
    if term["deepest"]:
        depths = range(int(term["depth"]), int(term["deepest"]) + 1)
        if not depths:
            raise InputError(f"the depths {term[0].strip()} run backwards")
        return lambda placed, _: placed.at.depth in depths
    if term["depth"]:
        wanted = tuple(int(part) for part in term.group("depth", "position", "offset") if part)
        return lambda placed, _: placed.at[: len(wanted)] == wanted
    if term["field"]:

        def compares(placed: Placed, turn: int) -> bool:
            component = placed.component
            value = turn - component.created if term["field"] == "age" else getattr(component, term["field"])
            return value is not None and _COMPARISONS[term["comparison"]](value, int(term["value"]))

        return compares
    kind, key, tag = term["type"], term["name"] or term["key"], term["tag"]
    return lambda placed, _: (
        kind in (None, placed.component.type)
        and key in (None, placed.component.key)
        and tag in (None, *placed.component.tags)
    )
