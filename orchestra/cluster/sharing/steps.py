"""A claimed step's shared states. What it saw and did is kept with its question, for whoever runs it again."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import redis

from orchestra.answering.subtask.sharing import Owners, SharedStates, States
from orchestra.cluster.calling.caller import MustWait, is_draining
from orchestra.cluster.ledger.faults import is_redis_outage
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.transitions import RETRY_AFTER_S, Lease
from orchestra.cluster.sharing.stored import pack_state, unpack_state
from orchestra.plugins.invoking import Outcome


class StatesInLedger(SharedStates):
    def __init__(self, store: Store, lease: Lease) -> None:
        self.batch = lease.batch
        self._store = store
        self._lease = lease
        self._last_read: dict[str, bytes] = {}

    def read(self, owners: Owners) -> States:
        self._last_read = dict(zip(owners, self._run("read", states=list(owners.items())), strict=True))
        return {name: unpack_state(name, stored) for name, stored in self._last_read.items()}

    def swap(self, owners: Owners, before: States, after: States, call: str, outcome: Outcome) -> bool:
        # One that changes nothing took its place in the order when it read.
        compared = list(owners.items()) if after else []
        payloads: list[bytes | str] = [json.dumps(vars(outcome))]
        for name, _ in compared:
            payloads += self._last_read[name], pack_state(after[name]) if name in after else ""
        if self._run("swap", *payloads, field=self._field("operated", call), states=compared):
            return True
        if is_draining():
            raise MustWait(())
        return False

    def seen(self, turn: int, look: Callable[[], States]) -> States:
        field = self._field("seen", turn)
        return dict(json.loads(self._lease.fields.get(field) or self._run("see", json.dumps(look()), field=field)))

    def outcome_of(self, call: str) -> Outcome | None:
        saved = self._lease.fields.get(self._field("operated", call))
        return Outcome(**json.loads(saved)) if saved else None

    def _field(self, kind: str, place: object) -> str:
        return f"{kind}:{self._lease.step}:{place}"

    def _run(self, action: str, *payloads: bytes | str, **args: Any) -> Any:
        """An outage or a lost lease puts the step aside: neither is an error for the model to read."""
        try:
            result = self._store.run("sharing", *payloads, action=action, **self._lease.proof, **args)
        except redis.RedisError as error:
            if not is_redis_outage(error):
                raise
            result = None
        if result is None:
            raise MustWait((), RETRY_AFTER_S)
        return result
