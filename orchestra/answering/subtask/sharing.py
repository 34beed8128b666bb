"""How a step reads and changes the states of shared scaffolds, wherever they are kept."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, MutableMapping
from copy import deepcopy
from typing import Any
from weakref import WeakValueDictionary

from pydantic_core import to_json

from orchestra.plugins.invoking import Outcome

MAX_SHARED_BYTES = 100_000  # of one state, as JSON
States = dict[str, Any]  # by the scaffold's name
Owners = Mapping[str, str]  # for each scaffold, the name that its state is kept under; "" for the batch's own
_queues: WeakValueDictionary[object, threading.Semaphore] = WeakValueDictionary()


class SharedStates(ABC):
    """One step's way to the states. An operation works on a copy, and runs again if another came between."""

    batch: object

    @abstractmethod
    def read(self, owners: Owners) -> States:
        """As they are at one instant. One that nothing has changed yet is `{}`."""

    @abstractmethod
    def swap(self, owners: Owners, before: States, after: States, call: str, outcome: Outcome) -> bool:
        """Write `after`, unless the states are no longer `before`, which `read` has just given."""

    def seen(self, turn: int, look: Callable[[], States]) -> States:
        """What this turn is shown. Where a step can be run again, the first look is kept."""
        return look()

    def outcome_of(self, call: str) -> Outcome | None:
        """Of an operation that has already taken effect."""
        return None

    def operate(self, owners: Owners, call: str, run: Callable[[States], Outcome]) -> Outcome:
        """Run an operation atomically, and once. Its outcome keeps only the states that are not shared."""
        if outcome := self.outcome_of(call):
            return outcome
        places = frozenset((name, owner or self.batch) for name, owner in owners.items())
        # The queue only saves work: without it, all but one of a process's operations would be run in vain.
        with _queues.setdefault(places, threading.Semaphore()):
            while True:
                before = self.read(owners)
                outcome, after = _split(run(before), before)
                if self.swap(owners, before, after, call, outcome):
                    return outcome


def _split(outcome: Outcome, before: States) -> tuple[Outcome, States]:
    """The outcome without its shared states, and those of them that it has changed."""
    own = {name: state for name, state in outcome.states.items() if name not in before}
    shared = {name: state for name, state in outcome.states.items() if state != before.get(name, state)}
    for name, state in shared.items():
        if len(to_json(state)) > MAX_SHARED_BYTES:
            reason = f"{name} is full: its state may take {MAX_SHARED_BYTES:,} bytes, so nothing was changed"
            return Outcome(reason, failed=True), {}
    return Outcome(outcome.text, outcome.failed, own), shared


class StatesInMemory(SharedStates):
    """For one process. `named` holds the states that have a name, each under "scaffold:name"."""

    _lock = threading.Lock()  # for all, since several may be given one mapping

    def __init__(self, named: MutableMapping[str, Any] | None = None) -> None:
        self.batch = object()
        self._own: dict[str, Any] = {}
        self._named = {} if named is None else named

    def read(self, owners: Owners) -> States:
        with self._lock:
            return deepcopy(self._read(owners))

    def swap(self, owners: Owners, before: States, after: States, call: str, outcome: Outcome) -> bool:
        with self._lock:
            if after and to_json(self._read(owners)) != to_json(before):
                return False
            for name, state in after.items():
                self._home(owners[name])[f"{name}:{owners[name]}"] = state
            return True

    def reset(self, scaffold: str, owner: str) -> None:
        with self._lock:
            self._home(owner).pop(f"{scaffold}:{owner}", None)

    def _read(self, owners: Owners) -> States:
        return {name: self._home(owner).get(f"{name}:{owner}", {}) for name, owner in owners.items()}

    def _home(self, owner: str) -> MutableMapping[str, Any]:
        return self._named if owner else self._own
