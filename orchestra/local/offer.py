"""What an operator lets the HTTP API and the browser ask for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field

from orchestra.cluster.client.submission import LARGEST_CAP_USD
from orchestra.errors import InputError
from orchestra.ingest.loading import NAMES, open_scenario

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"


class OfferedScenario(BaseModel):
    """As it was when the server started. Each batch reads it anew."""

    name: str
    title: str
    description: str
    records: int


class Offer(BaseModel):
    scenarios: list[OfferedScenario] = Field(default_factory=list)
    sources: dict[str, str] = Field(default_factory=dict)  # by name, what a command would take as SCENARIO
    ceiling_usd: float | None = None

    @classmethod
    def checked(cls, pairs: Iterable[str], ceiling_usd: float | None) -> Offer:
        """Each pair is NAME=PATH. Reads every scenario, so that a bad one stops the server and not a request."""
        if ceiling_usd is not None and ceiling_usd > LARGEST_CAP_USD:
            raise InputError(f"--max-batch-cost must be at most ${LARGEST_CAP_USD:,}")
        offer = cls(ceiling_usd=ceiling_usd)
        for pair in pairs:
            name, _, source = pair.partition("=")
            if not (source and re.fullmatch(NAME, name)):
                raise InputError(f"--scenario takes NAME=PATH, with a name of letters, digits and _.-, not {pair!r}")
            if name in offer.sources:
                raise InputError(f"--scenario names {name!r} twice")
            source = source if source in NAMES else str(Path(source).expanduser().absolute())
            if not (source in NAMES or Path(source).exists()):
                raise InputError(f"--scenario {name}: there is no file or folder {source}")
            scenario = open_scenario(source)
            offer.sources[name] = source
            about = {"title": scenario.title[:200], "description": scenario.description[:1000]}
            offer.scenarios.append(OfferedScenario(name=name, records=len(scenario.knowledge), **about))
        return offer
