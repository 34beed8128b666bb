"""The pieces of a prompt: where each stands, and in which turns it is shown."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from orchestra.errors import InputError
from orchestra.schemas.calls import ToolCall

HEADER_DEPTH = -1
HEADER = "d-1,0,0"
MESSAGE = "d0,0,0"
ATTACHMENT = "d0,1,0"
_COORDINATE = re.compile(r"d(-1|\d{1,6}),(\d{1,6}),(-?\d{1,6})")


class Coordinate(NamedTuple):
    depth: int
    position: int
    offset: int

    def __str__(self) -> str:
        return f"d{self.depth},{self.position},{self.offset}"


@lru_cache(maxsize=256)
def coordinate(text: str) -> Coordinate:
    if not (match := _COORDINATE.fullmatch("".join(text.lower().split()))):
        raise InputError(f"{text!r} is no coordinate: write dDEPTH,POSITION,OFFSET, such as d0,1,0 or d-1,0,1")
    return Coordinate(*map(int, match.groups()))


@dataclass(frozen=True, eq=False)
class Component:
    """One piece of a prompt. `position` is where it stood in the turn `created`; `stages` are (position, ttl) pairs.

    Raises InputError for a position or a lifetime that makes no sense.
    """

    text: str
    position: str = ATTACHMENT
    ttl: int | None = None
    cadence: int | None = None
    stages: Sequence[tuple[str, int | None]] = ()
    type: str = "note"
    key: str = ""
    tags: Sequence[str] = ()
    created: int = 0  # set by the tree
    rank: int | None = None  # of evidence, which may be dropped to fit the window: 1 is the best
    tool_calls: Sequence[ToolCall] = ()  # what the model asked for, if it wrote this
    call_id: str = ""  # the tool call that this answers

    def __post_init__(self) -> None:
        coordinate(self.position)
        if self.ttl is not None and self.ttl < 1:
            raise InputError("ttl must be 1 or more; leave it out for something permanent")
        if self.cadence is not None and (self.ttl is None or self.ttl > self.cadence):
            raise InputError("a cadence needs a ttl that is no greater than it")
        if self.stages and self.ttl is not None:
            raise InputError("stages have their own ttl, so leave out ttl and cadence")
        for number, (position, ttl) in enumerate(self.stages, start=1):
            coordinate(position)
            if number < len(self.stages) if ttl is None else ttl < 1:
                raise InputError("each stage needs a ttl of 1 or more, which only the last may leave out")

    def place(self, turn: int) -> Coordinate | None:
        """Where it stands in a turn; None if it is not shown."""
        age = turn - self.created
        if self.stages:
            for position, ttl in self.stages:
                if ttl is None or age < ttl:
                    return coordinate(position)
                age -= ttl
            return None
        if self.ttl is not None and (age % self.cadence if self.cadence else age) >= self.ttl:
            return None
        start = coordinate(self.position)
        stays = not age or self.cadence or start.depth == HEADER_DEPTH
        return start if stays else start._replace(depth=start.depth + age)

    @property
    def lifetime(self) -> str:
        if self.stages:
            return "staged"
        if self.cadence:
            return "sticky" if self.cadence == 1 else "cyclic"
        return "temporary" if self.ttl else "permanent"


class Placed(NamedTuple):
    at: Coordinate
    component: Component
