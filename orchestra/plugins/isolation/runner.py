"""Where each call of a user's tool runs, and whether it is run again."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from orchestra.plugins.invoking import Invocation, Outcome
from orchestra.plugins.isolation.process import Launch, Ticket, ToolProcess

log = logging.getLogger(__name__)

HEIRS = 4
MAX_SIDE_PROCESSES = 8


class ToolRunner:
    """Calls share one process, which the first starts. A call is not failed for what another may have done to it.

    When that process dies or freezes, its calls are dealt among a few heirs, and so on until the one at fault is alone.
    """

    def __init__(self, plugins: Sequence[str], verbosity: int = 0) -> None:
        self._launch = Launch(plugins, verbosity, Path.cwd(), dict(os.environ))
        self._lock = threading.Lock()
        self._side_permits = threading.Semaphore(MAX_SIDE_PROCESSES)
        self._shared = self._new_shared()

    def run(self, asked: Invocation) -> Outcome:
        process, ticket = self._place_in_shared()
        was_excused = False
        while not isinstance(ending := process.run(ticket, asked), Outcome):
            if ending.doubt == "company":
                process, ticket = self._place_in_heir(process)
            elif ending.doubt == "leftover" and not was_excused:
                process, ticket = self._place_in_shared()
                was_excused = True
            else:
                log.warning("the tool %s was given up, and its process is replaced: %s", asked.tool, ending.reason)
                return Outcome(ending.reason, failed=True)
            log.info("the tool %s is run again, as another may be at fault: %s", asked.tool, ending.reason)
        return ending

    def close(self) -> None:
        self._shared.close()

    def _new_shared(self) -> ToolProcess:
        return ToolProcess(self._launch, nullcontext(), is_lasting=True)

    def _place_in_shared(self) -> tuple[ToolProcess, Ticket]:
        with self._lock:
            while not (ticket := self._shared.admit()):
                self._shared = self._new_shared()
            return self._shared, ticket

    def _place_in_heir(self, lost: ToolProcess) -> tuple[ToolProcess, Ticket]:
        with self._lock:
            heir = lost.heirs.popleft() if len(lost.heirs) == HEIRS else None
            while not (heir and (ticket := heir.admit())):
                heir = ToolProcess(self._launch, self._side_permits, is_lasting=False)
            lost.heirs.append(heir)
            return heir, ticket
