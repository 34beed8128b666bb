"""What a batch would take, found by building its prompts and sending none."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic_core import to_json

from orchestra.analysis.rehearsal import Rehearsal
from orchestra.answering.approved import searchable
from orchestra.answering.pipeline import Pipeline
from orchestra.answering.rows import Found
from orchestra.answering.subtask.turns import Caller
from orchestra.answering.synthesis.refinement import INSTRUCTIONS
from orchestra.cluster.calling.gate import BYTES_PER_TOKEN, cache_digest, most_tokens
from orchestra.cluster.client.submission import Submission
from orchestra.cluster.ledger.spec import NANO, ProviderSpec
from orchestra.cluster.ledger.store import Store, key
from orchestra.context.prompt import record_lines
from orchestra.plugins.loading import Plugins, check_loaded
from orchestra.providers.room import PLAIN_ROOM, THINKING_ROOM, USUAL_REPLY, room_for
from orchestra.providers.routing import prompt_window, route
from orchestra.schemas.calls import AgentResponse, CompletionRequest, changed, sent_bytes
from orchestra.schemas.questions import Question
from orchestra.schemas.scenario import Scenario
from orchestra.text.durations import duration
from orchestra.text.money import dollars


@dataclass
class Costs:
    """In billionths of a dollar."""

    least: int = 0  # for the prompts alone
    most: int = 0  # with the longest replies, and every second look


@dataclass
class Estimate(Caller):
    """Each call is put down to its preferred provider."""

    scenario: Scenario
    providers: tuple[ProviderSpec, ...]
    store: Store | None
    use_cache: bool = True
    batch_api: bool = False
    deadline_s: float | None = None
    questions: int = 0
    cached: int = 0
    matches: Counter[str] = field(default_factory=Counter)  # empty without a library
    calls: Counter[ProviderSpec] = field(default_factory=Counter)
    input_tokens: Counter[ProviderSpec] = field(default_factory=Counter)
    output_tokens: Counter[ProviderSpec] = field(default_factory=Counter)  # if every reply fills its room
    live: Costs = field(default_factory=Costs)
    batched: Costs = field(default_factory=Costs)  # through the batch APIs
    holds: int = 0  # of the cap, if every call waits at a batch API at once
    looks: int = 0  # second looks, if every question needs one
    look_tokens: int = 0
    _requests: list[tuple[CompletionRequest, str]] = field(default_factory=list)  # this question's, with the profiles
    _health: dict[ProviderSpec, dict[bytes, bytes]] = field(default_factory=dict)
    # The prompt's bytes of each call, by the providers that could make it.
    _demand: dict[frozenset[ProviderSpec], list[int]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, submission: Submission, store: Store | None, plugins: Plugins) -> Estimate:
        """Of a submission that is prepared."""
        options = submission.use_cache, submission.batch_api, submission.deadline_s
        estimate = cls(submission.scenario, submission.spec.providers, store, *options)
        estimate.rehearse(estimate.not_free(submission.looked_up()), plugins)
        return estimate

    @property
    def costs(self) -> Costs:
        return self.batched if self.batch_api else self.live

    @property
    def can_defer(self) -> bool:
        return all(provider.batch_api for provider in self.providers)

    def _count_cost(self, provider: ProviderSpec, read: int, room: int, *, is_sure: bool) -> None:
        for costs, priced in ((self.live, provider), (self.batched, provider.batched)):
            costs.most += priced.most_cost(read, room)
            if is_sure:
                costs.least += priced.cost(read, 0)

    def not_free(self, looked_up: Iterable[Found]) -> Iterator[Question]:
        """The questions that are left for a model. What the library has is counted on the way."""
        for question, row in looked_up:
            if match := question.library:
                self.matches["free" if row else "stale" if match.stale else "similar" if match.similar else "new"] += 1
            if not row:
                yield question

    def rehearse(self, questions: Iterable[Question], plugins: Plugins) -> None:
        check_loaded(self.scenario, plugins.names)
        pipeline = Pipeline(self.scenario, datetime.now(UTC), plugins=plugins)
        for question in questions:
            self.questions += 1
            self._requests.clear()
            paid = self.calls.total()
            pipeline.run(question, lambda _: self)
            if pipeline.look.is_on and self.calls.total() > paid:
                self._allow_for_a_look(pipeline, question)

    def _allow_for_a_look(self, pipeline: Pipeline, question: Question) -> None:
        """Its prompt is the first one with more records, of as many bytes to the character."""
        asked = [(request, profile) for request, profile in self._requests if request.context_ids and not request.raw]
        if not asked or any(request.instruction == INSTRUCTIONS["look"] for request, _ in asked):
            return
        (first, profile), reading = asked[0], pipeline.knowledge.within(question.scope).reading()
        seen = searchable(question, first.context_ids)
        if not (chars := pipeline.look.most_chars(reading, () if asked[1:] else seen)):
            return
        shown, lines = sum(map(reading.size, seen)), record_lines(first)[: len(seen)]
        weight = len(to_json([lines, seen])) / shown if seen else 1
        size = len(sent_bytes(first)) + len(INSTRUCTIONS["look"]) + math.ceil(max(chars - shown, 0) * weight)
        read, provider = size // BYTES_PER_TOKEN, self._eligible(profile)[0]
        read = min(read, self.window(profile) or read)
        self.looks += 1
        self.look_tokens += read
        self._count_cost(provider, read, self._room(provider, read * BYTES_PER_TOKEN), is_sure=False)

    def window(self, profile_name: str) -> int | None:
        return prompt_window(self._eligible(profile_name))

    def _learned(self, provider: ProviderSpec, name: str) -> float:
        if provider not in self._health:
            self._health[provider] = self.store.redis.hgetall(key("provider", provider.key)) if self.store else {}
        return float(self._health[provider].get(name.encode(), 0))

    def _room(self, provider: ProviderSpec, prompt_bytes: int = 0) -> int:
        return room_for(provider, prompt_bytes, int(self._learned(provider, "room")))

    def _deferred_room(self, provider: ProviderSpec, prompt_bytes: int) -> int:
        """As in gate.lua: a model that is neither listed nor tried may turn out to think."""
        room = self._room(provider, prompt_bytes)
        is_known = provider.max_output_tokens is not None or self._learned(provider, "fits")
        return room if is_known else room_for(provider, prompt_bytes, max(room, THINKING_ROOM))

    def _calls_per_minute(self, provider: ProviderSpec, prompt_bytes: int) -> float:
        room = self._room(provider, prompt_bytes)
        read = prompt_bytes // BYTES_PER_TOKEN * (self._learned(provider, "input_share") or 1)
        written = min(room, self._learned(provider, "usual_output") or USUAL_REPLY)
        counted = provider.vendor.counted(math.ceil(read), math.ceil(written), room) | {"rpm": 1}
        return min((getattr(provider, limit) or math.inf) / max(amount, 1) for limit, amount in counted.items())

    def _eligible(self, profile_name: str, avoid: Collection[str] = ()) -> list[ProviderSpec]:
        profile = next(profile for profile in self.scenario.profiles if profile.name == profile_name)
        by_name = {provider.name: provider for provider in self.providers}
        return [by_name[name] for name in route(profile, list(by_name), {}, {}, avoid)]

    def call(self, request: CompletionRequest, profile_name: str) -> AgentResponse:
        eligible, sent = self._eligible(profile_name, request.subtask.avoid_providers), sent_bytes(request)
        self._requests.append((request, profile_name))
        if self.store and self.use_cache:
            for reply in filter(
                None, self.store.redis.mget(key("cache", cache_digest(each, sent)) for each in eligible)
            ):
                self.cached += 1
                cached = AgentResponse.model_validate_json(reply)
                # A dry run runs no tool.
                return Rehearsal().call(request, profile_name) if cached.tool_calls else cached
        provider, read, room = eligible[0], len(sent) // BYTES_PER_TOKEN, self._room(eligible[0], len(sent))
        self.calls[provider] += 1
        self.input_tokens[provider] += read
        self.output_tokens[provider] += room
        self._count_cost(provider, read, room, is_sure=True)
        self.holds += provider.batched.most_cost(most_tokens(request, sent), self._deferred_room(provider, len(sent)))
        self._demand[frozenset(eligible)].append(len(sent))
        return changed(Rehearsal().call(request, profile_name), provider=provider.name)

    def least_seconds(self) -> float:
        """At the declared limits, with work spilling wherever it may. Zero if they set no bound."""
        if self.batch_api:
            return 0.0
        slowest = 0.0
        for providers in self._demand:
            sizes = [size for others, sizes in self._demand.items() if others <= providers for size in sizes]
            mean = sum(sizes) // len(sizes)
            per_minute = sum(self._calls_per_minute(each, mean) for each in providers)
            slowest = max(slowest, 60 * len(sizes) / per_minute)
        return slowest

    def lines(self, max_cost: float | None) -> Iterator[str]:
        longest = self.output_tokens
        yield f"Questions: {self.questions + self.matches['free']:,}"
        if matches := self.matches:
            yield (
                f"Library: {matches['free']:,} free, {matches['stale']:,} stale, "
                f"and {matches['similar']:,} with an approved answer as evidence"
            )
        yield f"Calls: {self.calls.total():,} to pay for, and {self.cached:,} from the cache, before any refinement"
        if any(role.tools or role.scaffolds for role in self.scenario.roles):
            yield f"  a step with tools counts as one call here, and may take {self.scenario.policy.max_turns}"
        yield f"Tokens: about {self.input_tokens.total():,} in, and at most {sum(longest.values()):,} out"
        if self.looks:
            yield f"Second looks: at most {self.looks:,} more calls, with about {self.look_tokens:,} tokens in"
        if not all(provider.is_priced for provider in self.calls):
            yield "Dollars: unknown, as a model has no price"
        else:
            yield from self._cost_lines(max_cost)
        yield self._time_line()
        for provider in self.providers:
            prices = _prices(provider) + ", before the batch API's discount" * (self.batch_api and provider.is_priced)
            yield f"{provider.name} ({provider.model}): {self.calls[provider]:,} calls, {prices}"
            if not provider.max_tokens and (room := self._room(provider)) > PLAIN_ROOM:
                yield f"  it thinks, so each reply has room for {room:,} tokens; most will use far fewer"

    def _cost_lines(self, max_cost: float | None) -> Iterator[str]:
        worst = "with the longest replies" + " and every second look" * bool(self.looks)
        least, most = self.costs.least / NANO, self.costs.most / NANO
        yield f"Dollars: about {dollars(least)} for the prompts, and {dollars(most)} {worst}"
        if max_cost is not None and max_cost < most:
            yield f"  the cap of ${max_cost:g} {'will' if max_cost < least else 'may'} leave rows over_budget"
        if not self.can_defer:
            return
        other, way = (self.live, "Without") if self.batch_api else (self.batched, "With")
        yield f"{way} --batch-api: {dollars(other.least / NANO)} to {dollars(other.most / NANO)}"
        if self.deadline_s:
            yield f"  what is still unanswered after {duration(self.deadline_s)} is asked at these prices"
        if max_cost is not None and max_cost < (held := self.holds / NANO):
            yield (
                "With --batch-api, the cap means several waves, each with its own wait: a call holds its worst cost "
                f"until it is answered, so sending all at once needs a cap of ${math.ceil(held * 100) / 100:,.2f}"
            )

    def _time_line(self) -> str:
        if self.batch_api:
            deadline = f"; live after {duration(self.deadline_s)}" if self.deadline_s else ""
            return f"Time: up to 24 hours, and as long again for calls that build on a reply{deadline}"
        minutes, seconds = divmod(math.ceil(self.least_seconds()), 60)
        if not (minutes or seconds):
            return "Least time: not bound by a declared limit"
        return f"Least time: {minutes} min {seconds} s at the declared limits"


def _prices(provider: ProviderSpec) -> str:
    read, written = provider.input_usd_per_mtok, provider.output_usd_per_mtok
    if read is None or written is None:
        return "free" if provider.is_priced else "unpriced"
    return f"{dollars(read)} in and {dollars(written)} out per million tokens"
