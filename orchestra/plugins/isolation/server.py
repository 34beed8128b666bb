"""The tool process: it loads the worker's plugins, and runs each call on a thread of its own."""

from __future__ import annotations

import ctypes
import faulthandler
import json
import os
import pickle
import signal
import socket
import sys
import threading
import time
from contextlib import nullcontext
from typing import Any

from orchestra.errors import InputError
from orchestra.logs import about, configure_logging
from orchestra.plugins.invoking import Invocation, Outcome, invoke, reason_for
from orchestra.plugins.isolation.line import Line
from orchestra.plugins.loading import Plugins

TICK_S = 0.05
MAX_STATE_CHARS = 10_000_000
ENDINGS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Stopped(BaseException):
    """Raised in a tool at its timeout."""


class Server:
    def __init__(self, line: Line, plugins: Plugins) -> None:
        self._line = line
        self._plugins = plugins
        self._running: dict[int, tuple[threading.Thread, float]] = {}
        self._clock = 0.0  # stands still while a thread keeps the GIL from the others
        threading.Thread(target=self._tick, daemon=True).start()

    def start(self, number: int, call: dict[str, Any], subject: dict[str, str]) -> None:
        thread = threading.Thread(target=self._answer, args=(number, call, subject), daemon=True)
        self._running[number] = thread, self._clock
        thread.start()

    def stop(self, number: int) -> None:
        """Ends Python code at once. A call inside C goes on until that returns, or this process is killed."""
        if running := self._running.pop(number, None):
            thread, started = running
            self._line.send(number=number, ran_s=self._clock - started)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Stopped))

    def _answer(self, number: int, call: dict[str, Any], subject: dict[str, str]) -> None:
        try:
            if edited := call.pop("edited", None):
                call["arguments"] = pickle.loads(bytes.fromhex(edited))
            with about(**subject) if subject else nullcontext():
                outcome = invoke(self._plugins, Invocation(**call))
            if any(len(json.dumps(state)) > MAX_STATE_CHARS for state in outcome.states.values()):
                raise InputError(f"a scaffold's state may take at most {MAX_STATE_CHARS} characters")
        except BaseException as error:
            outcome = Outcome(reason_for(error)[: call["room"]], failed=True)
        if self._running.pop(number, None):
            self._line.send(number=number, outcome=vars(outcome))

    def _tick(self) -> None:
        while True:
            time.sleep(TICK_S)
            self._clock += TICK_S


def _leave_endings_to_the_worker() -> None:
    """A service manager signals all of a worker's processes, and a draining worker still needs its tools."""

    def handle_with(handler: Any) -> None:
        for ending in ENDINGS:
            signal.signal(ending, handler)

    handle_with(lambda *_: None)  # a tool's children would inherit SIG_IGN
    os.register_at_fork(after_in_child=lambda: handle_with(signal.SIG_DFL))


def serve(descriptor: int, verbosity: int, plugins: list[str]) -> None:
    os.set_inheritable(descriptor, False)
    faulthandler.enable()
    _leave_endings_to_the_worker()
    configure_logging(verbosity, service=True)
    line = Line(socket.socket(fileno=descriptor))
    server = Server(line, Plugins.with_installed(plugins))
    line.send(ready=True)
    for message in line:
        (server.start if "call" in message else server.stop)(**message)


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
