"""How a step calls a model on a worker: through the gate, with failover, and into the call log."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import gevent
from celery.worker import state

from orchestra.answering.subtask.turns import Caller
from orchestra.cluster.calling.degrade import cool_degraded
from orchestra.cluster.calling.gate import Gate
from orchestra.cluster.ledger.catalogue import Job
from orchestra.cluster.ledger.spec import MOCK, ProviderSpec
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.transitions import Lease
from orchestra.cluster.ledger.view import ClusterView
from orchestra.providers.base import Provider
from orchestra.providers.chat import ChatProvider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.detector import ThrottleDetector, event_for
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError, as_provider_error, failed_response, remedy
from orchestra.providers.mock import MockProvider
from orchestra.providers.room import PLAIN_ROOM
from orchestra.providers.vendors import TOKEN_LIMITS
from orchestra.schemas.calls import AgentResponse, CompletionRequest, Turn, marks

log = logging.getLogger(__name__)

SLOT_WAIT_S = 1.5  # a longer wait shelves the question, and frees the slot
LONGEST_POLL_S = 0.2
LONGEST_BACKOFF_S = 15
OVERRUN_S = 0.5  # past its timeout, a call is interrupted: it is stuck where no socket's timeout reaches, as in DNS


class MustWait(BaseException):
    """The step cannot go on now, so its question is shelved. Not an Exception, which a tool might catch."""

    def __init__(self, wanted: Sequence[ProviderSpec], delay_s: float = 0) -> None:
        self.wanted = wanted
        self.delay_s = delay_s


def is_draining() -> bool:
    """Whether this worker has been told to stop. It then starts nothing, so it ends with its calls in flight."""
    return state.should_stop is not None


class HeldProviders:
    """The providers that this worker can call. With none configured, it stands in for any mock."""

    def __init__(self, configs: Sequence[ProviderConfig]) -> None:
        self.specs = tuple(map(ProviderSpec.of, configs))
        self.in_flight: Counter[str] = Counter()
        self.detector = ThrottleDetector()
        self._clients = {each.key: build_provider(config) for each, config in zip(self.specs, configs, strict=True)}
        self.merged_spec = lru_cache(maxsize=256)(self._merged_spec)

    def _merged_spec(self, submitted: ProviderSpec) -> ProviderSpec | None:
        """The batch's prices, this worker's max_tokens, and the stricter limits. None if it is not held."""
        if not self.specs:
            return submitted if submitted.model == MOCK else None
        own = next((provider for provider in self.specs if provider.key == submitted.key), None)
        if own is None or own == submitted:
            return own
        stricter: dict[str, Any] = {
            limit: min(filter(None, (getattr(own, limit), getattr(submitted, limit))), default=None)
            for limit in ("rpm", "max_concurrency", *TOKEN_LIMITS)
        }
        return replace(
            submitted,
            max_tokens=own.max_tokens,
            thinks=own.thinks,
            max_output_tokens=own.max_output_tokens,
            vendor_name=own.vendor_name,
            **stricter,
        )

    def complete(self, provider: ProviderSpec, request: CompletionRequest) -> AgentResponse:
        client: Provider = self._clients.get(provider.key) or MockProvider(provider.name)
        room = request.max_tokens or PLAIN_ROOM
        longest_s = client.timeout_s(room) + OVERRUN_S if isinstance(client, ChatProvider) else None
        self.in_flight[provider.name] += 1
        try:
            with gevent.Timeout(longest_s, False):
                return client.complete(request)
            raise ProviderError("timeout", maybe_billed=True)
        finally:
            self.in_flight[provider.name] -= 1


class GatedCaller(Caller):
    """The caller of one claimed step. What an earlier holder of the step saved is not done again."""

    def __init__(self, store: Store, providers: HeldProviders, job: Job, lease: Lease) -> None:
        self._store = store
        self._providers = providers
        self._job = job
        self._lease = lease
        self._defers = job.spec.batch_api  # until the gate says that the deadline has passed

    def call(self, request: CompletionRequest, profile_name: str) -> AgentResponse:
        lease = self._lease
        if saved := lease.reply(lease.step, request.turn):
            return _reply_to(request, saved)
        eligible = self._job.route(profile_name, {}, dict(self._providers.in_flight), request.subtask.avoid_providers)
        failures = {
            each.key: _reply_to(request, text)
            for each in eligible
            if (text := lease.failure(lease.step, request.turn, each))
        }
        gate = Gate(self._store, lease, request, eligible if self._job.spec.use_cache else ())
        retry_later: set[str] = set()  # providers whose attempt failed just now, but not for good
        while wanted := self._worth_trying(eligible, failures):
            passed = self._pass_gate(gate, request, wanted, retry_later)
            if isinstance(passed, AgentResponse):
                return passed
            provider, room = passed
            sized = request.model_copy(update={"max_tokens": room})
            reply, is_final = self._attempt(gate, sized, provider, eligible, is_last=len(wanted) == 1)
            if is_final and not reply.refused:
                return reply
            if is_final:
                failures[provider.key] = reply
            elif not marks(reply).starved_at:  # else the gate gives it more room at once
                retry_later.add(provider.key)
        return list(failures.values())[-1]

    def window(self, profile_name: str) -> int | None:
        return self._job.windows[profile_name]

    def once(self, turn: int, run_tools: Callable[[], Turn]) -> Turn:
        lease = self._lease
        if saved := lease.fields.get(f"tools:{lease.step}:{turn}"):
            return Turn.model_validate_json(saved)
        if is_draining():
            raise MustWait(self._job.spec.providers)
        done = run_tools()
        self._store.run("save", done.model_dump_json(), **lease.proof, turn=turn)
        return done

    def _worth_trying(self, eligible: list[ProviderSpec], failures: dict[str, AgentResponse]) -> list[ProviderSpec]:
        untried = [provider for provider in eligible if provider.key not in failures]
        if not failures or not untried:
            return untried
        # One provider has already given this turn up, so it is not worth waiting for a parked or unserved one.
        view = ClusterView.read(self._store)
        return [each for each in untried if view.is_served(each) and view.health(each).state != "parked"]

    def _pass_gate(
        self, gate: Gate, request: CompletionRequest, wanted: list[ProviderSpec], retry_later: set[str]
    ) -> tuple[ProviderSpec, int] | AgentResponse:
        """The provider to call now and the reply's room, or the outcome if no call is to be made."""
        held = {
            each.key: spec
            for each in wanted
            if each.key not in retry_later and (spec := self._providers.merged_spec(each))
        }
        deadline, poll_s, booked = time.monotonic() + SLOT_WAIT_S, 0.02, None
        while held and not is_draining():
            candidates = list(held.values())
            verdict = (
                gate.defer(candidates) if self._defers else gate.ask(candidates, deadline - time.monotonic(), booked)
            )
            booked = None
            if verdict.kind == "go":
                return held[verdict.value.decode()], verdict.amount
            if verdict.kind == "cached":
                return _reply_to(request, verdict.value)
            if verdict.kind == "over_cap" and not retry_later:
                refusal = failed_response(request, wanted[0].name, "")
                refusal.content = "not asked: the batch's cap does not cover this call"
                marks(refusal).over_budget = True
                return refusal
            if verdict.kind == "booked":
                booked = verdict.value.decode()
                held = {booked: held[booked]} | held
                time.sleep(verdict.amount / 1000)
            elif verdict.kind == "overdue":
                self._defers = False
            elif verdict.kind == "busy" and time.monotonic() < deadline:
                time.sleep(poll_s)
                poll_s = min(poll_s * 1.5, LONGEST_POLL_S)
            else:  # if the gate has released the step, as when it is deferred, shelving it does nothing
                raise MustWait(wanted, self._backoff_s(wanted) if retry_later else LONGEST_POLL_S)
        raise MustWait(wanted, self._backoff_s(wanted) if retry_later else 0)

    def _backoff_s(self, wanted: list[ProviderSpec]) -> float:
        setbacks = self._lease.count(f"setbacks:{self._lease.step}") // len(wanted)
        return min(0.5 * (1 << min(setbacks, 8)), LONGEST_BACKOFF_S)

    def _attempt(
        self,
        gate: Gate,
        request: CompletionRequest,
        provider: ProviderSpec,
        eligible: list[ProviderSpec],
        *,
        is_last: bool,
    ) -> tuple[AgentResponse, bool]:
        """One call. Returns its reply or failure, and whether this turn is done with the provider."""
        try:
            reply = self._providers.complete(provider, request)
        except Exception as cause:
            error = as_provider_error(cause)
            level = logging.INFO if remedy(error.kind) == "wait" else logging.WARNING
            log.log(level, "%s failed: %s", provider.name, error)
            failure = failed_response(request, provider.name, str(error))
            return failure, gate.settlement(provider).error(error, failure)
        detector = self._providers.detector
        settled = gate.settlement(provider).reply(reply, detector.history_size, is_last=is_last)
        reasons = detector.judge(settled.history)
        if reasons and provider.model != MOCK:
            view = ClusterView.read(self._store)
            cool_degraded(self._store, view, self._lease.ref, provider.key, eligible, event_for(reply, reasons))
        elif settled.log:
            self._lease.update_log(settled.log)
        return reply, settled.is_final


def _reply_to(request: CompletionRequest, stored: bytes) -> AgentResponse:
    reply = AgentResponse.model_validate_json(stored)
    reply.subtask_id, reply.role = request.subtask.id, request.role_name
    return reply
