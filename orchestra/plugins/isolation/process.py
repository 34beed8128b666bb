"""A worker's handle on one tool process."""

from __future__ import annotations

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal

from orchestra.logs import subject
from orchestra.plugins.invoking import Invocation, Outcome, too_late
from orchestra.plugins.isolation.line import Line

START_S = 300  # a plugin may load a model as it is imported
ANSWER_S = 1.0  # a process that takes longer to stop a call is frozen
EXIT_S = 2.0  # for `atexit`, and for files to be flushed
FAIR_SHARE = 0.7  # of its timeout; a call that could run for less was held up
# Its input closes when the worker dies, however that dies. It needs no GIL, and ends the tools' children too.
GUARD = ("/bin/sh", "-c", "trap '' TERM INT HUP; read _; kill -s KILL 0")


@dataclass(frozen=True)
class Launch:
    plugins: Sequence[str]
    verbosity: int
    folder: Path
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Mishap:
    """Why a call has no outcome, and what else than the call itself may be to blame.

    `company`: the process died or froze, and ran other calls too.
    `leftover`: another call had timed out there, and may have kept a lock.
    """

    reason: str
    doubt: Literal["company", "leftover"] | None = None


@dataclass
class Ticket:
    """A call's place in a process."""

    number: int
    had_company: bool = False
    reply: Future[dict[str, Any]] = field(default_factory=Future)  # empty if the process ended


class ToolProcess:
    """It starts once it has `permit`. Once retired it takes no more calls, and ends when those that it has are over."""

    def __init__(self, launch: Launch, permit: AbstractContextManager[object], *, is_lasting: bool) -> None:
        self.heirs: deque[ToolProcess] = deque()  # where its calls are run again, the next in turn first
        self._is_lasting = is_lasting
        self._is_retired = False
        self._numbers = count()
        self._tickets: dict[int, Ticket] = {}
        self._lock = threading.Lock()
        self._line: Line | None = None
        self._group: int | None = None
        self._is_ready: Future[bool] = Future()
        self._ending = "did not start"
        self._life = threading.Thread(target=self._live, args=(launch, permit), daemon=True)

    def admit(self) -> Ticket | None:
        """None if it is retired."""
        with self._lock:
            if self._is_retired:
                return None
            ticket = Ticket(next(self._numbers))
            self._tickets[ticket.number] = ticket
            for each in self._tickets.values():
                each.had_company |= len(self._tickets) > 1
        if ticket.number == 0:
            self._life.start()
        return ticket

    def run(self, ticket: Ticket, asked: Invocation) -> Outcome | Mishap:
        try:
            if not (self._is_ready.result() and self._line):
                return Mishap(f"the tool's process {self._ending}")
            return self._attend(self._line, ticket, asked)
        finally:
            with self._lock:
                del self._tickets[ticket.number]
                self._is_retired |= not (self._is_lasting or self._tickets)
                is_over = self._is_retired and not self._tickets
            if is_over and self._line:
                self._line.hang_up()

    def close(self) -> None:
        if self._line:
            self._line.hang_up()
            self._life.join(2 * EXIT_S)

    def _attend(self, line: Line, ticket: Ticket, asked: Invocation) -> Outcome | Mishap:
        line.send(number=ticket.number, call=_as_json(asked), subject=subject())
        was_retired = False
        if is_late := not wait([ticket.reply], asked.timeout_s).done:
            with self._lock:
                was_retired, self._is_retired = self._is_retired, True
            line.send(number=ticket.number)
            if not wait([ticket.reply], ANSWER_S).done:
                self._kill()
        reply = ticket.reply.result()
        if "outcome" in reply:
            return Outcome(**reply["outcome"])
        if not is_late:  # an earlier call counts too, as it may have left a thread behind
            is_alone = ticket.number == 0 and not ticket.had_company
            return Mishap(f"the tool's process {self._ending}", None if is_alone else "company")
        reason = too_late(asked.timeout_s)
        if not reply or reply["ran_s"] < FAIR_SHARE * asked.timeout_s:
            return Mishap(reason, "company" if ticket.had_company else None)
        return Mishap(reason, "leftover" if was_retired else None)

    def _live(self, launch: Launch, permit: AbstractContextManager[object]) -> None:
        try:
            with permit, subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0) as guard:
                self._group = guard.pid
                try:
                    self._serve(launch)
                finally:
                    self._kill()
                    self._group = None  # its number is free once the guard is reaped
        except OSError as error:
            self._ending = f"did not start: {error}"
        finally:
            with self._lock:
                self._is_retired = True
                for ticket in self._tickets.values():
                    if not ticket.reply.done():
                        ticket.reply.set_result({})
            if not self._is_ready.done():
                self._is_ready.set_result(False)
            if self._line:
                self._line.close()

    def _serve(self, launch: Launch) -> None:
        ours, theirs = socket.socketpair()
        self._line = line = Line(ours)
        with theirs:
            arguments = str(theirs.fileno()), str(launch.verbosity), *launch.plugins
            child = subprocess.Popen(
                [sys.executable, "-u", "-P", "-m", f"{__package__}.server", *arguments],
                cwd=launch.folder,
                env=launch.environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=self._group,
            )
        watcher = threading.Thread(target=self._watch, args=(child,), daemon=True)
        watcher.start()
        for message in line:
            if "ready" in message:
                self._is_ready.set_result(True)
            elif (ticket := self._tickets.get(message["number"])) and not ticket.reply.done():
                ticket.reply.set_result(message)
        self._is_retired = True
        watcher.join(EXIT_S)
        child.kill()
        status = child.wait()
        self._ending = f"ended with status {status}" if status >= 0 else f"ended: {signal.strsignal(-status)}"

    def _watch(self, child: subprocess.Popen[bytes]) -> None:
        with suppress(subprocess.TimeoutExpired):
            child.wait(START_S)
        if self._is_ready.done():
            child.wait()
        self._kill()  # a fork of it would keep the line open

    def _kill(self) -> None:
        if self._group:
            with suppress(OSError):
                os.killpg(self._group, signal.SIGKILL)
        if self._line:
            self._line.hang_up()


def _as_json(asked: Invocation) -> dict[str, Any]:
    if isinstance(asked.arguments, str):
        return vars(asked)
    return vars(asked) | {"arguments": "", "edited": pickle.dumps(asked.arguments).hex()}
