"""Finds the desks that a worker can serve, and keeps a clerk at each."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence

import gevent

from orchestra.cluster.calling.caller import is_draining
from orchestra.cluster.deferring.clerk import Clerk
from orchestra.cluster.ledger.desks import Desk, DeskLost, claim_desks
from orchestra.cluster.ledger.spec import ProviderSpec
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.errors import reason_for
from orchestra.providers.batches.base import BatchApi
from orchestra.providers.config import ProviderConfig

log = logging.getLogger(__name__)

CLAIM_EVERY_S = 0.5
LOOK_EVERY_S = 0.25
AFTER_FAULT_S = 5
LONGEST_FAREWELL_S = 10  # for a clerk to finish what it is doing; the next one can do without


class Collector:
    """A desk is this worker's for as long as its heartbeat lasts."""

    def __init__(self, ledger: Ledger, configs: Sequence[ProviderConfig]) -> None:
        self._ledger = ledger
        self._configs = {ProviderSpec.of(config).key: config for config in configs if config.batch_protocol}
        self._apis: dict[str, BatchApi] = {}
        self._clerks: dict[str, gevent.Greenlet] = {}

    def start(self) -> None:
        if self._configs:
            gevent.spawn(self._claim)

    def stop(self) -> None:
        gevent.joinall(list(self._clerks.values()), timeout=LONGEST_FAREWELL_S)

    def _claim(self) -> None:
        ledger = self._ledger
        while not is_draining():
            try:
                for desk in claim_desks(ledger.store, ledger.holder, list(self._configs), ledger.lease_ms):
                    if desk.name not in self._clerks:
                        self._clerks[desk.name] = gevent.spawn(self._serve, desk)
            except Exception as error:
                log.warning("could not look for deferred calls: %s", reason_for(error))
                time.sleep(AFTER_FAULT_S)
            time.sleep(CLAIM_EVERY_S)

    def _serve(self, desk: Desk) -> None:
        """Whatever ends this, the ledger has all that the next clerk needs."""
        try:
            if desk.provider not in self._apis:
                from orchestra.providers.batches.factory import build_batch_api

                self._apis[desk.provider] = build_batch_api(self._configs[desk.provider])
            clerk = Clerk(desk, self._apis[desk.provider], self._ledger.lease_ms / 1000)
            while not is_draining():
                clerk.work()
                time.sleep(LOOK_EVERY_S)
        except DeskLost:
            pass
        except Exception:
            log.exception("the deferred calls of batch %s met an error, and will be taken up again", desk.batch)
            time.sleep(AFTER_FAULT_S)
        finally:
            del self._clerks[desk.name]
