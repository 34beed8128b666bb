"""What is fixed about a batch when it is submitted."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from orchestra.cluster.ledger.faults import Unreadable, reading
from orchestra.context.prompt import WORDING
from orchestra.providers.tariff import Rates, Tariff, Usage, cost_usd, flat_tariff, halved, most_usd
from orchestra.providers.vendors import OTHER, VENDORS, Vendor, vendor_of
from orchestra.sheets.layout import Layout

if TYPE_CHECKING:
    from orchestra.providers.config import ProviderConfig

MOCK = "mock"
SYNTHESIS_QUEUE = "orchestra.synthesis"
ANY_MOCK_QUEUE = "orchestra.mock"  # served by workers that were given no providers
NANO = 10**9  # the ledger counts billionths of a dollar, so that sums are exact
UNPRICED = -1
# Outside these dollars a million tokens, a price was probably typed in another unit.
PLAUSIBLE_PRICES = (0.001, 1000)
_TARIFFS = ("rates", "batch_rates")
_STORED_IF_SET = ("input_tpm", "output_tpm", "vendor_name", "rates", "params_digest", "batch_api", "batch_rates")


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
    input_tpm: float | None = None
    output_tpm: float | None = None
    vendor_name: str = ""  # if `model` does not tell
    rates: Tariff = ()  # if the input and output prices do not tell
    params_digest: str = ""
    batch_api: bool = False  # whether it has one
    batch_rates: Tariff = ()  # if they are not half

    def __hash__(self) -> int:
        return hash(self.key)  # far cheaper than that of every field

    @classmethod
    def of(cls, config: ProviderConfig) -> ProviderSpec:
        priced, names = config.priced(), {field.name for field in fields(cls)} - {"vendor_name", "batch_api", *_TARIFFS}
        spec = cls(**{name: getattr(priced, name) for name in names}, batch_api=bool(config.batch_protocol))
        if spec.batch_api and config.batch_tariff != halved(config.tariff):
            spec = replace(spec, batch_rates=config.batch_tariff)
        if config.vendor not in (spec.vendor, OTHER):
            spec = replace(spec, vendor_name=config.vendor.name)
        return spec if config.tariff == spec.tariff else replace(spec, rates=config.tariff)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or name not in _STORED_IF_SET}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> ProviderSpec:
        """Fields that this release does not know are left out."""
        known = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        rates, batch_rates = (tuple(Rates(*map(float, each)) for each in known.pop(name, ())) for name in _TARIFFS)
        for name, value in known.items():
            if not isinstance(
                value, str if name in ("name", "model", "params_digest", "vendor_name") else int | float | None
            ):
                raise TypeError(f"a provider's {name} is of an unknown kind")
        return cls(**known, rates=rates, batch_rates=batch_rates)

    @property
    def answerer(self) -> str:
        """All that decides the reply to a prompt."""
        return f"{self.model} with params {self.params_digest}" if self.params_digest else self.model

    @cached_property
    def key(self) -> str:
        """Names the provider in Redis. It changes with the model or params, so a worker serves only what matches."""
        digest = hashlib.sha256(json.dumps([self.name, self.answerer]).encode()).hexdigest()
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', self.name)[:40]}.{digest[:12]}"

    @cached_property
    def queue(self) -> str:
        return f"orchestra.{self.key}"

    @cached_property
    def vendor(self) -> Vendor:
        return VENDORS.get(self.vendor_name) or vendor_of(self.model)

    @cached_property
    def tariff(self) -> Tariff:
        read, written = (0, 0) if self.model == MOCK else (self.input_usd_per_mtok, self.output_usd_per_mtok)
        return self.rates or flat_tariff(read, written, self.vendor.cache_write_factor)

    @cached_property
    def batched(self) -> ProviderSpec:
        """The same provider, with the `tariff` of its batch API."""
        rates = self.batch_rates or halved(self.tariff)
        return replace(self, rates=rates, batch_rates=rates)

    @property
    def is_priced(self) -> bool:
        return bool(self.tariff)

    @property
    def price_warning(self) -> str:
        """Empty unless a price looks mistyped."""
        low, high = PLAUSIBLE_PRICES
        is_odd = any(
            max(rates[1:]) > high or 0 < rates.input < low or 0 < rates.output < low for rates in self.tariff[:1]
        )
        return "far from any usual price. Prices are per million tokens, not per token" if is_odd else ""

    def cost(self, input_tokens: int, output_tokens: int, *parts: int) -> int:
        """Of one call, given the fields of its Usage. In billionths of a dollar, or UNPRICED."""
        return _nano(cost_usd(self.tariff, Usage(input_tokens, output_tokens, *parts))) if self.tariff else UNPRICED

    def most_cost(self, input_tokens: int, output_tokens: int) -> int:
        """As `cost`, if every token is of the dearest kind."""
        return _nano(most_usd(self.tariff, input_tokens, output_tokens)) if self.tariff else UNPRICED


def price_warnings(providers: Iterable[ProviderSpec]) -> list[str]:
    return [f"a price of {each.name} is {each.price_warning}" for each in providers if each.price_warning]


def _nano(dollars: float) -> int:
    return math.ceil(round(dollars * NANO, 3))


@dataclass(frozen=True)
class BatchSpec:
    scenario: str  # the content hash of its snapshot
    title: str
    clock: str  # ISO time from which records' ages count
    providers: tuple[ProviderSpec, ...]  # stored as "pins"
    layout: Layout
    use_cache: bool
    wording: int = 1  # of its prompts
    batch_api: bool = False  # its calls are deferred to the providers' batch APIs

    def to_json(self) -> str:
        stored: dict[str, Any] = asdict(self) | {"providers": [provider.to_dict() for provider in self.providers]}
        if not self.layout.scopes:  # a worker that knows no scopes refuses only the batches that have them
            del stored["layout"]["scopes"]
        if not self.batch_api:
            del stored["batch_api"]
        return json.dumps({"pins" if name == "providers" else name: value for name, value in stored.items()})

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
