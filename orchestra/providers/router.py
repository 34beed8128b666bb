"""Failover between providers, in one process."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from orchestra.errors import InputError
from orchestra.providers.base import Provider
from orchestra.providers.chat import ChatProvider, attempts
from orchestra.providers.config import ProviderConfig
from orchestra.providers.detector import ThrottleDetector, event_for
from orchestra.providers.failures import ProviderError, as_provider_error, failed_response, remedy
from orchestra.providers.prices import estimate_energy
from orchestra.providers.responses import estimate_tokens
from orchestra.providers.room import room_for
from orchestra.providers.routing import prompt_window, route
from orchestra.providers.signatures import unsigned
from orchestra.providers.tariff import Usage
from orchestra.schemas.calls import AgentResponse, CallRecord, CompletionRequest, ThrottleEvent
from orchestra.schemas.scenario import CapabilityProfile

log = logging.getLogger(__name__)

_COOLDOWN_S = 30.0  # when the provider names no wait


@dataclass
class CallLog:
    """The calls and throttle events of one run."""

    round: int = 0
    calls: list[CallRecord] = field(default_factory=list)
    events: list[ThrottleEvent] = field(default_factory=list)


class _Cooldown(NamedTuple):
    until_time: float
    until_call: int


class Router:
    """Sends each request to the best provider for its profile, and to the next when that one fails or refuses.

    A provider that fails or degrades goes last for `cooldown_calls` calls, or until the wait that it asked for is over.
    The last one that is up is not cooled for degrading. Nothing sleeps: if all are cooling, they are tried anyway.
    """

    def __init__(
        self,
        providers: list[Provider],
        profiles: list[CapabilityProfile],
        detector: ThrottleDetector | None = None,
        cooldown_calls: int = 3,
    ) -> None:
        self.providers = {provider.name: provider for provider in providers}
        if not providers or len(self.providers) < len(providers):
            raise InputError("at least one provider is needed, and each must have a name of its own")
        self.profiles = {profile.name: profile for profile in profiles}
        self.detector = detector or ThrottleDetector()
        self.cooldown_calls = cooldown_calls
        self._cooldowns: dict[str, _Cooldown] = {}
        self._load: Counter[str] = Counter()
        self._ticks = 0

    def call(self, request: CompletionRequest, profile_name: str, *, journal: CallLog | None = None) -> AgentResponse:
        """The first usable reply, else the last refused one. A provider's exception never escapes."""
        call_log = journal or CallLog()
        replies: list[AgentResponse] = []
        for name in self._route(profile_name, request.subtask.avoid_providers):
            provider = self.providers[name]
            last = None
            for sized in attempts(provider, request, replies) if isinstance(provider, ChatProvider) else [request]:
                if last:  # it was all thinking, which says nothing of the provider's health
                    last.outcome = "discarded"
                response, last = self._try(provider, sized, len(replies), call_log)
                replies.append(response)
            if last and last.outcome != "lost":
                self._observe(response, provider.name, call_log)
            if not response.refused:
                break
        self.tick()
        return response

    def window(self, profile_name: str) -> int | None:
        """The tokens that a prompt for this profile may take, if that is known."""
        configs = (getattr(self.providers[name], "config", None) for name in self._route(profile_name))
        return prompt_window(config.priced() for config in configs if isinstance(config, ProviderConfig))

    def tick(self) -> None:
        """Advance every cooldown by one call."""
        self._ticks += 1

    def _route(self, profile_name: str, avoid: Collection[str] = ()) -> list[str]:
        profile = self.profiles.get(profile_name) or CapabilityProfile(name="any", provider=next(iter(self.providers)))
        return route(profile, list(self.providers), self._cooling(), self._load, avoid)

    def _try(
        self, provider: Provider, request: CompletionRequest, attempt: int, call_log: CallLog
    ) -> tuple[AgentResponse, CallRecord | None]:
        """One call's reply or failure, and its entry in the call log if it may be billed."""
        self._load[provider.name] += 1
        try:
            response = provider.complete(request if isinstance(provider, ChatProvider) else unsigned(request))
            if not isinstance(response, AgentResponse):
                raise ProviderError("unavailable", f"complete() returned {type(response).__name__}, not AgentResponse")
        except Exception as exc:  # a caller's own provider may raise anything
            error = as_provider_error(exc)
            log.warning("%s failed on %s: %s", provider.name, request.subtask.id, error.explained())
            cause = error.kind if error is exc else type(exc).__name__
            call_log.events.append(ThrottleEvent(provider=provider.name, reasons=[f"error: {cause}"]))
            if remedy(error.kind) != "fail":
                self._cool(provider.name, error.retry_after_s)
            response = failed_response(request, provider.name, str(error))
            if not (error.maybe_billed or error.control):
                return response, None
            record = _record(provider, request, error.control or response, call_log.round, attempt, "lost")
        else:
            log.debug("%s answered %s in %.2f s", provider.name, request.subtask.id, response.latency_s)
            outcome: Literal["discarded", "used"] = "discarded" if response.refused else "used"
            record = _record(provider, request, response, call_log.round, attempt, outcome)
        call_log.calls.append(record)
        return response, record

    def _observe(self, response: AgentResponse, name: str, call_log: CallLog) -> None:
        if event := self.detector.observe(response):
            log.warning("%s has degraded: %s", name, ", ".join(event.reasons))
            call_log.events.append(event)
            cooling = self._cooling()
            if any(cooling.get(other, 0) <= 0 for other in self.providers if other != name):
                self._cool(name, None)
        elif response.refused:
            call_log.events.append(event_for(response, ["refusal"]))

    def _cool(self, name: str, seconds: float | None) -> None:
        until_time = time.monotonic() + (_COOLDOWN_S if seconds is None else seconds)
        self._cooldowns[name] = _Cooldown(until_time, self._ticks + 1 + self.cooldown_calls)

    def _cooling(self) -> dict[str, float]:
        now = time.monotonic()
        return {
            name: cooldown.until_time - now
            for name, cooldown in self._cooldowns.copy().items()
            if self._ticks < cooldown.until_call
        }


def _record(
    provider: Provider,
    request: CompletionRequest,
    response: AgentResponse,
    round_number: int,
    attempt: int,
    outcome: Literal["used", "discarded", "lost"],
) -> CallRecord:
    record = CallRecord(
        round=round_number,
        step=request.subtask.id,
        turn=request.turn,
        attempt=attempt,
        provider=provider.name,
        outcome=outcome,
        input_tokens=response.input_tokens or 0,
        output_tokens=response.output_tokens or 0,
        latency_s=response.latency_s,
    )
    config = getattr(provider, "config", None)
    if isinstance(config, ProviderConfig):
        if response.input_tokens is None:  # no usage was reported: book the worst case, not nothing
            record.input_tokens = estimate_tokens(str(ChatProvider.build_messages(request)))
            record.output_tokens = request.max_tokens or room_for(config)
        record.model = config.model
        record.cost_usd = config.cost_usd(
            *Usage.of(response)._replace(input=record.input_tokens, output=record.output_tokens)
        )
        estimate_energy(record, config.power_watts, config.joules_per_token)
    return record
