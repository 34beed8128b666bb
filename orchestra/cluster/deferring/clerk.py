"""Serves one desk: sends its calls in parcels, and follows each parcel until the provider keeps nothing of it."""

from __future__ import annotations

import logging
import math
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import gevent

from orchestra.cluster.deferring.results import Results
from orchestra.cluster.ledger.desks import Desk, DeskLost, DeskView, Parcel
from orchestra.providers.batches.base import BatchApi, Draft, QueueFull, ResultsGone, new_token
from orchestra.providers.failures import ProviderError, remedy

log = logging.getLogger(__name__)

FIRST_PAUSE_S, LONGEST_PAUSE_S, PAUSE_GROWTH = 1.0, 60.0, 1.5
QUIET_S = 1  # calls are sent once none has come for this long
QUIET_WITH_MORE_TO_COME_S = 10
LONGEST_GATHERING_S = 300
CREATION_TRIES = 6  # then the calls fail, so that they may go to another provider, or run out of patience
GONE_AFTER = 4  # polls in a row; one 404 may be a gateway's, and to believe it is to pay again
CALLS_LISTED_PER_S = 100  # a provider may take longer to list a large batch
QUEUE_SHARE = 0.9  # of a queue's stated size, since our count of tokens is rough
QUEUE_GROWTH = 1.25  # after each parcel that was run, as others may have filled the queue only for a while
RESULTS_KEPT_S = 30 * 86_400
YIELD_S = 0.001  # unlike zero, it lets the event loop read its sockets


@dataclass
class Backoff:
    """A pause that grows each time it is taken."""

    taken: int = 0
    ends: float = 0

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self.ends

    def take(self, at_least_s: float | None = None) -> None:
        pause_s = min(FIRST_PAUSE_S * PAUSE_GROWTH ** min(self.taken, 20), LONGEST_PAUSE_S)
        self.taken, self.ends = self.taken + 1, time.monotonic() + max(pause_s, at_least_s or 0)


@dataclass
class Watch:
    """What a clerk has seen of a parcel. Its successor can start afresh."""

    polls: Backoff = field(default_factory=Backoff)
    began: float = field(default_factory=time.monotonic)
    last_heard: float = field(default_factory=time.monotonic)
    is_recalled: bool = False
    is_cancelled: bool = False
    times_gone: int = 0
    doubt: ProviderError | None = None  # the error that left it unknown whether the parcel was created


class Clerk:
    def __init__(self, desk: Desk, api: BatchApi, lease_s: float) -> None:
        self._desk = desk
        self._api = api
        self._lease_s = lease_s
        self._results = Results(desk, api)
        self._watches: defaultdict[str, Watch] = defaultdict(Watch)
        self._creations = Backoff()

    def work(self) -> None:
        """Do what is due. Raises DeskLost once the desk is empty, or another's."""
        view = self._desk.look()
        while view.is_recalled and self._desk.withdraw_unsent():
            pass
        for parcel in view.parcels:
            self._attend(parcel, view)
        if view.count("unsent") and self._creations.is_over and self._is_gathered(view := self._desk.look()):
            self._send(view)

    def _is_gathered(self, view: DeskView) -> bool:
        if view.state != "running" or not view.count("unsent"):
            return False
        if view.tokens_out > (view.number("queue_tokens") or math.inf) / 2:  # the rest would make a small parcel
            return False
        quiet_s = QUIET_WITH_MORE_TO_COME_S if view.stored["expects_more"] else QUIET_S
        due = min(view.number("last_at") + 1000 * quiet_s, view.number("first_at") + 1000 * LONGEST_GATHERING_S)
        return view.number("now") >= due or view.count("unsent") >= self._api.limits.requests

    def _send(self, view: DeskView) -> None:
        with self._api.draft(new_token()) as draft:
            tokens = self._fill(draft, (view.number("queue_tokens") or math.inf) - view.tokens_out)
            if not draft.count:
                return
            parcel = Parcel(draft.token, draft.count, tokens)
            self._desk.intend(parcel)
            try:
                batch_id = self._api.create(draft)
            except ProviderError as error:
                self._report(error, view)
                if error.maybe_billed:
                    self._watches[parcel.token].doubt = error
                    self._creations.take(error.retry_after_s)
                else:
                    self._refused(parcel, error, view)
                return
        self._record(parcel, batch_id)
        self._report(None, view)

    def _fill(self, draft: Draft, most_tokens: float) -> int:
        """Move the first unsent calls into the draft's parcel. Returns their tokens."""
        tokens, is_full = 0, False
        while not is_full and (calls := self._desk.unsent()):
            added = []
            for call in calls:
                try:
                    is_full = bool(draft.count) and tokens + call.hold["prompt_tokens"] > most_tokens
                    is_full = is_full or not draft.add(call.id, self._api.line(call.request, call.tried))
                except ProviderError as error:
                    self._results.fail(call, error)
                    continue
                if is_full:
                    break
                added.append(call)
                tokens += call.hold["prompt_tokens"]
            self._desk.pack(draft.token, added)
            gevent.sleep(YIELD_S)
        return tokens

    def _record(self, parcel: Parcel, batch_id: str) -> None:
        try:
            self._desk.created(parcel, batch_id)
        except DeskLost:  # this worker stalled for so long that another has sent the calls again
            with suppress(ProviderError):
                self._api.cancel(batch_id)
            raise
        self._creations = Backoff()
        self._watches[parcel.token].polls.take()

    def _refused(self, parcel: Parcel, error: ProviderError, view: DeskView) -> None:
        """The provider has not created the parcel."""
        self._creations.take(error.retry_after_s)
        if isinstance(error, QueueFull):
            self._shrink(parcel, error, view)
        elif remedy(error.kind) == "wait" and self._creations.taken < CREATION_TRIES:
            self._desk.unpack_all(parcel)
        else:
            error.says_down, error.maybe_billed = True, False
            self._results.fail_remaining(parcel, error)
        self._watches[parcel.token].polls = Backoff()

    def _shrink(self, parcel: Parcel, error: ProviderError, view: DeskView, stated: int | None = None) -> None:
        """The provider's queue had no room for the parcel."""
        ahead = sum(each.tokens for each in view.parcels if each.token != parcel.token)
        if parcel.calls == 1 and not ahead:
            is_hopeless = stated is not None and parcel.tokens > stated
            self._results.fail_remaining(parcel, ProviderError("too_long", error.detail) if is_hopeless else error)
            return
        refused = ahead + parcel.tokens
        fits = stated * QUEUE_SHARE if stated and stated < refused else max(ahead, refused / 2)
        self._desk.note(queue_tokens=math.ceil(fits))
        self._desk.unpack_all(parcel)
        self._creations.taken = 0  # a smaller parcel is no repeat

    def _attend(self, parcel: Parcel, view: DeskView) -> None:
        watch = self._watches[parcel.token]
        if view.is_recalled and not watch.is_recalled:
            watch.is_recalled, watch.polls = True, Backoff()
        if not watch.polls.is_over:
            return
        try:
            if self._follow(parcel, watch, view):
                self._clear_away(parcel)
            self._report(None, view)
        except ProviderError as error:
            self._report(error, view)
            watch.polls.take(error.retry_after_s)
            patience_s = (view.is_recalled and view.number("patience_s")) or RESULTS_KEPT_S
            watch.times_gone += isinstance(error, ResultsGone)
            if watch.times_gone >= GONE_AFTER:
                self._write_off(parcel, error.detail)
            elif time.monotonic() - watch.last_heard > patience_s:
                self._write_off(parcel, error.detail)
                self._close(parcel)
        else:
            watch.last_heard, watch.times_gone = time.monotonic(), 0
            watch.polls.take()

    def _follow(self, parcel: Parcel, watch: Watch, view: DeskView) -> bool:
        """Returns whether the parcel is over, with no call left in it."""
        if not parcel.calls:  # its packing was cut short
            self._desk.unpack_all(parcel)
            return True
        if parcel.id is None:
            return self._search(parcel, watch, view)
        progress = self._api.poll(parcel.id)
        if progress.state == "running":
            if view.is_recalled and not watch.is_cancelled:
                self._api.cancel(parcel.id)
                watch.is_cancelled = True
            return False
        if not self._desk.is_settled(parcel):
            error = progress.error or ProviderError("unavailable", "its batch has no result for this call")
            if progress.state == "queue_full":
                self._shrink(parcel, error, view, progress.queue_tokens)
            elif progress.state == "gone":
                raise ResultsGone
            else:
                if progress.state == "ended":
                    self._download(parcel, parcel.id, view)
                self._results.fail_remaining(parcel, error)
        return True

    def _download(self, parcel: Parcel, batch_id: str, view: DeskView) -> None:
        self._results.take(parcel, self._api.results(batch_id, parcel.token))
        if view.is_recalled:  # a cancelled batch need not list what it did not run
            self._desk.unpack_all(parcel)
        if queue_tokens := view.number("queue_tokens"):
            self._desk.note(queue_tokens=min(math.ceil(QUEUE_GROWTH * queue_tokens), 10**12))

    def _search(self, parcel: Parcel, watch: Watch, view: DeskView) -> bool:
        """For a parcel whose creation brought no id. Returns whether it is sure that there is no such batch."""
        if view.state != "deleted" and self._desk.is_settled(parcel):  # it was refused
            return True
        known = [each.id for each in view.parcels if each.id]
        search = self._api.find(parcel.token, parcel.calls, parcel.sent_at / 1000, known)
        if search.batch_id:
            watch.polls = Backoff()
            self._record(parcel, search.batch_id)
            return False
        if search.is_unsure or time.monotonic() - watch.began < self._lease_s + parcel.calls / CALLS_LISTED_PER_S:
            return False
        if watch.doubt:
            self._refused(parcel, watch.doubt, view)
        else:
            self._desk.unpack_all(parcel)
        return True

    def _write_off(self, parcel: Parcel, reason: str) -> None:
        """The calls may have been billed, so their holds are booked."""
        self._results.fail_remaining(parcel, ProviderError("unavailable", reason, maybe_billed=True))

    def _clear_away(self, parcel: Parcel) -> None:
        try:
            self._api.delete(parcel.id, parcel.token)
        except ProviderError as error:
            if parcel.id and remedy(error.kind) == "wait":
                raise
            log.warning("could not delete the files of batch %s at its provider: %s", self._desk.batch, error)
        self._close(parcel)

    def _close(self, parcel: Parcel) -> None:
        self._desk.close(parcel)
        del self._watches[parcel.token]

    def _report(self, error: ProviderError | None, view: DeskView) -> None:
        """For `status` to show."""
        trouble = str(error or "")
        if trouble != view.stored.get("trouble", ""):
            view.stored["trouble"] = trouble
            self._desk.note(trouble=trouble)
            if error:
                log.warning("the batch API of %s failed: %s", self._desk.provider.rpartition(".")[0], error)
