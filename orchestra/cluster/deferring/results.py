"""Settles deferred calls as live ones are settled, at the batch price. Settling a call twice changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from orchestra.cluster.calling.settlement import Settlement
from orchestra.cluster.ledger.desks import CHUNK, DeferredCall, Desk, Parcel
from orchestra.cluster.ledger.snapshots import read_spec
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.providers.batches.base import BatchApi, Result, SendAgain
from orchestra.providers.failures import ProviderError, as_provider_error, failed_response


class Results:
    def __init__(self, desk: Desk, api: BatchApi) -> None:
        self._desk = desk
        self._api = api

    @cached_property
    def _provider(self) -> ProviderSpec:
        providers = read_spec(self._desk.store, self._desk.batch).providers
        return next(each for each in providers if each.key == self._desk.provider).batched

    def take(self, parcel: Parcel, results: Iterator[Result]) -> None:
        """Calls that the provider did not run go back to the unsent."""
        while chunk := list(islice(results, CHUNK)):
            calls = self._desk.among(parcel, [result.call_id for result in chunk])
            again = []
            for result in chunk:
                if (call := calls.pop(result.call_id, None)) and (unasked := self._settle(call, result)):
                    again.append((call.id, unasked.tried))
            self._desk.unpack(parcel, again)

    def fail(self, call: DeferredCall, error: ProviderError) -> None:
        failure = failed_response(call.request, self._provider.name, str(error))
        self._settlement(call).error(error, failure)

    def fail_remaining(self, parcel: Parcel, error: ProviderError) -> None:
        for calls in self._desk.remaining(parcel):
            for call in calls:
                self.fail(call, error)

    def _settle(self, call: DeferredCall, result: Result) -> SendAgain | None:
        if result.outcome != "replied":
            return SendAgain(call.tried)
        request = call.request
        try:
            reply = self._api.read(request, result, call.tried)
        except Exception as cause:
            self.fail(call, as_provider_error(cause))
            return None
        if isinstance(reply, SendAgain):
            return reply
        reply.latency_s = 0  # the wait says nothing of the model
        self._settlement(call).reply(reply, is_last=call.hold["is_last"])
        return None

    def _settlement(self, call: DeferredCall) -> Settlement:
        hold = call.hold
        return Settlement(
            self._desk.store, call.place, self._provider, hold["room"], hold["most_room"], hold.get("digest")
        )
