"""What a model's tokens cost: by kind, by the prompt's length and by the tier of service."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from orchestra.schemas.calls import AgentResponse, marks

_LONG_PROMPT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_TIER_NAMES = {"fast": "priority"}
_KEPT_LONGER = {"1h": "_above_1hr", "12h": "_above_12hr"}


class Usage(NamedTuple):
    """A call's tokens. Cache reads and writes are part of the input, and reasoning is part of the output."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0

    @classmethod
    def of(cls, reply: AgentResponse) -> Usage:
        read, written = reply.input_tokens or 0, reply.output_tokens or 0
        marked = marks(reply)
        return cls(read, written, marked.cache_read, marked.cache_write, reply.reasoning_tokens)


class Rates(NamedTuple):
    """Dollars for a million tokens, in a call whose prompt has more than `above` tokens."""

    above: float
    input: float
    output: float
    cache_read: float
    cache_write: float
    reasoning: float


Tariff = tuple[Rates, ...]  # by rising `above`, from zero; empty when unpriced, which is not the same as free


def flat_tariff(input_price: float | None, output_price: float | None, write_factor: float) -> Tariff:
    """For a model of which only two prices are known. A read is not assumed to be cheap."""
    if input_price is None or output_price is None:
        return ()
    return (Rates(0, input_price, output_price, input_price, write_factor * input_price, output_price),)


def listed_tariff(entry: Mapping[str, Any], params: Mapping[str, Any]) -> Tariff:
    """From LiteLLM's entry for a model, for calls that are sent with `params`."""
    tier = str(params.get("service_tier"))
    tier = "_" + _TIER_NAMES.get(tier, tier)
    asked = params.get("cache_control") or params.get("prompt_cache_options")
    kept = _KEPT_LONGER.get(str(asked.get("ttl")), "") if isinstance(asked, dict) else ""
    steps = [(each["range"][0], each, "") for each in entry.get("tiered_pricing", ()) if "range" in each]
    steps = steps or [(0, entry, "")]
    steps += [(int(found[2]) * 1000, entry, found[1]) for found in map(_LONG_PROMPT.fullmatch, entry) if found]
    if not all("input_cost_per_token" in prices and "output_cost_per_token" in prices for _, prices, _ in steps):
        return ()
    return tuple(sorted(_listed_rates(*step, tier, kept) for step in steps))


def _listed_rates(above: float, prices: Mapping[str, Any], length: str, tier: str, kept: str) -> Rates:
    def price(name: str, like: str) -> float:
        """Where the list lacks this length or tier of a price, it rises as the price `like` it does."""
        if name + length + tier in prices:
            return float(prices[name + length + tier])
        usual = prices[like]
        rise = prices.get(like + length, usual) * prices.get(like + tier, usual) / usual**2 if usual else 1
        return float((prices.get(name) or usual) * rise)

    read, written, write = "input_cost_per_token", "output_cost_per_token", "cache_creation_input_token_cost"
    each = (
        price(read, read),
        price(written, written),
        price("cache_read_input_token_cost", read),
        max(price(write + kept if write + kept in prices else write, read), price(read, read)),
        price("output_cost_per_reasoning_token", written),
    )
    return Rates(above, *(round(dollars * 1e6, 9) for dollars in each))


def repriced(tariff: Tariff, own: Mapping[str, float | None]) -> Tariff:
    """A tariff with the user's prices, named as in Rates. The prices that they leave out keep their proportions."""
    follows = {"cache_read": "input", "cache_write": "input", "reasoning": "output"}

    def price(rates: Rates, kind: str) -> float:
        leader = kind if own.get(kind) is not None else follows.get(kind, kind)
        stated, usual = own.get(leader), getattr(tariff[0], leader)
        if stated is None:
            return float(getattr(rates, kind))
        return round(float(stated * (getattr(rates, kind) / usual)), 12) if usual else stated

    return tuple(Rates(rates.above, *(price(rates, kind) for kind in Rates._fields[1:])) for rates in tariff)


def halved(tariff: Tariff) -> Tariff:
    return tuple(Rates(rates.above, *(price / 2 for price in rates[1:])) for rates in tariff)


def cost_usd(tariff: Sequence[Rates], usage: Usage) -> float:
    """What one call costs."""
    rates, reasoning = _reached(tariff, usage.input)[-1], min(usage.reasoning, usage.output)
    return (
        (usage.input - usage.cache_read - usage.cache_write) * rates.input
        + usage.cache_read * rates.cache_read
        + usage.cache_write * rates.cache_write
        + (usage.output - reasoning) * rates.output
        + reasoning * rates.reasoning
    ) / 1e6


def most_usd(tariff: Sequence[Rates], input_tokens: int, output_tokens: int) -> float:
    """The most that one call of at most these tokens can cost."""
    read = written = 0.0
    for rates in _reached(tariff, input_tokens):
        read = max(read, rates.input, rates.cache_read, rates.cache_write)
        written = max(written, rates.output, rates.reasoning)
    return (input_tokens * read + output_tokens * written) / 1e6


def _reached(tariff: Sequence[Rates], input_tokens: int) -> Sequence[Rates]:
    return tariff[: bisect_left(tariff, input_tokens, lo=1, key=attrgetter("above"))]
