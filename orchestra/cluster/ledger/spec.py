"""What is fixed about a batch when it is submitted."""

from __future__ import annotations

import hashlib
import json
import math
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from orchestra.cluster.ledger.faults import Unreadable, reading
from orchestra.context.prompt import WORDING
from orchestra.providers.prices import call_cost_usd
from orchestra.sheets.layout import Layout

if TYPE_CHECKING:
    from orchestra.providers.config import ProviderConfig

MOCK = "mock"
SYNTHESIS_QUEUE = "orchestra.synthesis"
ANY_MOCK_QUEUE = "orchestra.mock"  # served by workers that were given no providers
NANO = 10**9  # the ledger counts billionths of a dollar, so that sums are exact
UNPRICED = -1


@dataclass(frozen=True)
class ProviderSpec:
    """What the cluster may know of a provider: no endpoint and no key."""

    name: str
    model: str = MOCK
    rpm: float | None = None
    tpm: float | None = None
    max_concurrency: int | None = None
    max_tokens: int | None = None
    input_usd_per_mtok: float | None = None
    output_usd_per_mtok: float | None = None
    context_window: int | None = None
    power_watts: float | None = None
    joules_per_token: float | None = None
    thinks: bool = False
    max_output_tokens: int | None = None
    params_digest: str = ""

    @classmethod
    def of(cls, config: ProviderConfig) -> ProviderSpec:
        priced = config.priced()
        return cls(**{field.name: getattr(priced, field.name) for field in fields(cls)})

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> ProviderSpec:
        """Fields that this release does not know are left out."""
        known = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        for name, value in known.items():
            if not isinstance(value, str if name in ("name", "model", "params_digest") else int | float | None):
                raise TypeError(f"a provider's {name} is of an unknown kind")
        return cls(**known)

    @property
    def answerer(self) -> str:
        """All that decides the reply to a prompt."""
        return f"{self.model} with params {self.params_digest}" if self.params_digest else self.model

    @cached_property
    def key(self) -> str:
        """Names the provider in Redis. It changes with the model or params, so a worker serves only what matches."""
        digest = hashlib.sha256(json.dumps([self.name, self.answerer]).encode()).hexdigest()
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', self.name)[:40]}.{digest[:12]}"

    @property
    def queue(self) -> str:
        return f"orchestra.{self.key}"

    @property
    def is_priced(self) -> bool:
        return self.cost(1, 1) != UNPRICED

    def cost(self, input_tokens: int, output_tokens: int) -> int:
        """In billionths of a dollar, or UNPRICED."""
        prices = (self.input_usd_per_mtok, self.output_usd_per_mtok)
        dollars = call_cost_usd(self.model, prices, (input_tokens, output_tokens))
        return UNPRICED if dollars is None else math.ceil(round(dollars * NANO, 3))


@dataclass(frozen=True)
class BatchSpec:
    scenario: str  # the content hash of its snapshot
    title: str
    clock: str  # ISO time from which records' ages count
    providers: tuple[ProviderSpec, ...]  # stored as "pins"
    layout: Layout
    use_cache: bool
    wording: int = 1  # of its prompts

    def to_json(self) -> str:
        return json.dumps({"pins" if name == "providers" else name: value for name, value in asdict(self).items()})

    @staticmethod
    @lru_cache(maxsize=256)
    def from_json(text: str | bytes) -> BatchSpec:
        """Raises Unreadable for a field that this release does not know: ignoring it might give wrong rows."""
        with reading("spec"):
            stored = json.loads(text)
            if unknown := _take_unknown(stored, BatchSpec) + _take_unknown(stored["layout"], Layout):
                raise Unreadable("spec", f"unknown field {', '.join(unknown)}")
            if stored.get("wording", 1) > WORDING:
                raise Unreadable("spec", f"unknown wording {stored['wording']}")
            return BatchSpec._of(stored)

    @staticmethod
    def salvage(text: str) -> BatchSpec:
        """As much of an unreadable spec as will do to show its batch, or to cancel it."""
        with suppress(Unreadable), reading("spec"):
            stored = json.loads(text)
            _take_unknown(stored, BatchSpec)
            _take_unknown(stored["layout"], Layout)
            return BatchSpec._of(stored)
        return BatchSpec("", "(unreadable)", datetime.min.isoformat(), (), Layout(), use_cache=False)

    @staticmethod
    def _of(stored: dict[str, Any]) -> BatchSpec:
        datetime.fromisoformat(stored["clock"])
        layout = Layout(**stored["layout"] | {"columns": tuple(stored["layout"]["columns"])})
        providers = tuple(map(ProviderSpec.from_dict, stored.pop("pins")))
        stored |= {"title": str(stored["title"]), "providers": providers, "layout": layout}
        return BatchSpec(**stored)


def _take_unknown(stored: dict[str, Any], kind: type[BatchSpec | Layout]) -> list[str]:
    """Remove the names that are no field of `kind`, and return them."""
    known = {"pins" if field.name == "providers" else field.name for field in fields(kind)}
    unknown = sorted(stored.keys() - known)
    for name in unknown:
        del stored[name]
    return unknown
