"""How a step calls a model on a worker: through the gate, with failover, and journalled."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from orchestra.answering.subtask.turns import Caller
from orchestra.cluster.calling.gate import Gate
from orchestra.cluster.ledger.catalogue import Job
from orchestra.cluster.ledger.spec import MOCK, Pin
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.transitions import Lease
from orchestra.cluster.ledger.view import ClusterView
from orchestra.providers.base import Provider
from orchestra.providers.config import ProviderConfig
from orchestra.providers.detector import ThrottleDetector, event_for
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import as_provider_error, failed_response, remedy
from orchestra.providers.mock import MockProvider
from orchestra.providers.routing import prompt_window
from orchestra.schemas.calls import AgentResponse, CompletionRequest, Turn, marks

log = logging.getLogger(__name__)

SLOT_WAIT_S = 1.5  # a longer wait parks the question, and frees the slot
LONGEST_POLL_S = 0.2
LONGEST_BACKOFF_S = 15


class Paused(BaseException):
    """The step cannot go on here and now. Not an Exception, so that no tool's or hook's handler swallows it."""

    def __init__(self, wanted: Sequence[Pin], delay_s: float = 0) -> None:
        self.wanted = wanted
        self.delay_s = delay_s


class HeldProviders:
    """The providers that this worker can call. With none configured, it stands in for any mock."""

    def __init__(self, configs: Sequence[ProviderConfig]) -> None:
        self.pins = tuple(map(Pin.of, configs))
        self.in_flight: Counter[str] = Counter()
        self.detector = ThrottleDetector()
        self._clients = {pin.key: build_provider(config) for pin, config in zip(self.pins, configs, strict=True)}

    def terms(self, pinned: Pin) -> Pin | None:
        """The batch's prices, this worker's max_tokens, and the stricter limits. None if it is not held."""
        if not self.pins:
            return pinned if pinned.model == MOCK else None
        own = next((pin for pin in self.pins if pin.key == pinned.key), None)
        if own is None or own == pinned:
            return own
        return replace(
            pinned,
            max_tokens=own.max_tokens,
            thinks=own.thinks,
            max_output_tokens=own.max_output_tokens,
            rpm=min(filter(None, (own.rpm, pinned.rpm)), default=None),
            tpm=min(filter(None, (own.tpm, pinned.tpm)), default=None),
            max_concurrency=min(filter(None, (own.max_concurrency, pinned.max_concurrency)), default=None),
        )

    def complete(self, pin: Pin, request: CompletionRequest) -> AgentResponse:
        client: Provider = self._clients.get(pin.key) or MockProvider(pin.name)
        self.in_flight[pin.name] += 1
        try:
            return client.complete(request)
        finally:
            self.in_flight[pin.name] -= 1


class GatedCaller(Caller):
    """The caller of one claimed step. What an earlier holder of the step saved is not done again."""

    def __init__(self, store: Store, providers: HeldProviders, job: Job, lease: Lease) -> None:
        self._store = store
        self._providers = providers
        self._job = job
        self._lease = lease

    def call(self, request: CompletionRequest, profile_name: str) -> AgentResponse:
        lease = self._lease
        if saved := lease.reply(lease.step, request.turn):
            return _reply_to(request, saved)
        eligible = self._job.route(profile_name, {}, dict(self._providers.in_flight))
        failures = {
            pin.key: _reply_to(request, text)
            for pin in eligible
            if (text := lease.failure(lease.step, request.turn, pin))
        }
        gate = Gate(self._store, lease, request, eligible if self._job.spec.use_cache else ())
        stumbled: set[str] = set()  # providers that failed just now, and deserve another try later
        while wanted := self._worth_trying(eligible, failures):
            passed = self._pass_gate(gate, request, wanted, stumbled)
            if isinstance(passed, AgentResponse):
                return passed
            pin, room = passed
            sized = request.model_copy(update={"max_tokens": room})
            reply, is_final = self._attempt(gate, sized, pin, eligible, is_last=len(wanted) == 1)
            if is_final and not reply.refused:
                return reply
            if is_final:
                failures[pin.key] = reply
            elif not marks(reply).starved_at:  # else the gate gives it more room at once
                stumbled.add(pin.key)
        return list(failures.values())[-1]

    def window(self, profile_name: str) -> int | None:
        return prompt_window(self._job.route(profile_name, {}, {}))

    def once(self, turn: int, run_tools: Callable[[], Turn]) -> Turn:
        lease = self._lease
        if saved := lease.fields.get(f"tools:{lease.step}:{turn}"):
            return Turn.model_validate_json(saved)
        done = run_tools()
        self._store.run("save", done.model_dump_json(), ref=lease.ref, step=lease.step, token=lease.token, turn=turn)
        return done

    def _worth_trying(self, eligible: list[Pin], failures: dict[str, AgentResponse]) -> list[Pin]:
        untried = [pin for pin in eligible if pin.key not in failures]
        if not failures or not untried:
            return untried
        # A question that has failed on its own account does not wait for a provider that needs mending.
        view = ClusterView.read(self._store)
        return [pin for pin in untried if view.is_served(pin) and view.provider(pin).state != "parked"]

    def _pass_gate(
        self, gate: Gate, request: CompletionRequest, wanted: list[Pin], stumbled: set[str]
    ) -> tuple[Pin, int] | AgentResponse:
        """The provider to call now and the reply's room, or the outcome if no call is to be made."""
        held = {pin.key: terms for pin in wanted if pin.key not in stumbled and (terms := self._providers.terms(pin))}
        setbacks = self._lease.count(f"setbacks:{self._lease.step}") // len(wanted)
        paused = Paused(wanted, min(0.5 * 2 ** min(setbacks, 8), LONGEST_BACKOFF_S) if stumbled else 0)
        deadline, poll_s, booked = time.monotonic() + SLOT_WAIT_S, 0.02, None
        while held:
            verdict = gate.ask(list(held.values()), deadline - time.monotonic(), booked)
            booked = None
            if verdict.kind == "go":
                return held[verdict.value.decode()], verdict.amount
            if verdict.kind == "cached":
                return _reply_to(request, verdict.value)
            if verdict.kind == "over_budget" and not stumbled:
                refusal = failed_response(request, wanted[0].name, "the batch's cap does not cover this call")
                marks(refusal).over_budget = True
                return refusal
            if verdict.kind == "booked":
                booked = verdict.value.decode()
                held = {booked: held[booked]} | held
                time.sleep(verdict.amount / 1000)
            elif verdict.kind == "busy" and time.monotonic() < deadline:
                time.sleep(poll_s)
                poll_s = min(poll_s * 1.5, LONGEST_POLL_S)
            else:
                paused.delay_s = max(paused.delay_s, LONGEST_POLL_S)
                break
        raise paused

    def _attempt(
        self, gate: Gate, request: CompletionRequest, pin: Pin, eligible: list[Pin], *, is_last: bool
    ) -> tuple[AgentResponse, bool]:
        """One call. Returns its reply or failure, and whether that is the provider's last word on this turn."""
        try:
            reply = self._providers.complete(pin, request)
        except Exception as cause:
            error = as_provider_error(cause)
            level = logging.INFO if remedy(error.kind) == "wait" else logging.WARNING
            log.log(level, "%s failed: %s", pin.name, error)
            failure = failed_response(request, pin.name, str(error))
            return failure, gate.settle_error(pin, error, failure)
        detector = self._providers.detector
        settled = gate.settle_reply(pin, reply, detector.history_size, is_last=is_last)
        reasons = detector.judge(settled.history)
        if reasons and pin.model != MOCK and self._has_alternative(pin, eligible):
            gate.cool_degraded(pin, event_for(reply, reasons))
        return reply, settled.is_final

    def _has_alternative(self, degraded: Pin, eligible: list[Pin]) -> bool:
        """Poor replies beat none, so the last provider standing is not cooled for them."""
        view = ClusterView.read(self._store)
        return any(view.is_up(pin) for pin in eligible if pin.key != degraded.key)


def _reply_to(request: CompletionRequest, stored: bytes) -> AgentResponse:
    reply = AgentResponse.model_validate_json(stored)
    reply.subtask_id, reply.role = request.subtask.id, request.role_name
    return reply
