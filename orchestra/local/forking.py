"""Starts `python -m MODULE` as a copy of this process, which saves it the imports that are done here."""

from __future__ import annotations

import gc
import os
import runpy
import signal
import sys
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestra.local.launch import PYTHON, die_with_parent


class Fork:
    """Like `spawn` with a pipe for stdin and no output. Only on Linux, in a process that has no other thread."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.returncode: int | None = None
        reader, writer = os.pipe()
        gc.freeze()  # a collection would write to every shared page
        self._pid = os.fork()
        if self._pid == 0:
            status = 1
            try:
                _detach(reader)
                os.environ.update(environment)
                status = _run(*command[len(PYTHON) :])
            finally:
                os._exit(status)  # the callers are the parent's
        os.close(reader)
        self.stdin = os.fdopen(writer, "wb")

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int | None:
        return self._reap(0)

    def send_signal(self, number: signal.Signals) -> None:
        if self.poll() is None:
            os.kill(self._pid, number)

    def _reap(self, options: int) -> int | None:
        if self.returncode is None:
            try:
                ended, status = os.waitpid(self._pid, options)
            except ChildProcessError:  # SIGCHLD is ignored, or an interrupt came just after an earlier wait
                ended, status = self._pid, 0
            if ended:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode


def _detach(stdin: int) -> None:
    os.setsid()
    die_with_parent()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream, source in enumerate((stdin, nowhere, nowhere)):
        os.dup2(source, stream)
    # Another standby's pipe would never close while this process held it.
    os.closerange(3, max(int(each.name) for each in Path("/proc/self/fd").iterdir()) + 1)


def _run(module: str, *arguments: str) -> int:
    """Returns the exit status."""
    sys.argv[1:] = arguments
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as ending:
        return int(ending.code or 0)
    except BaseException:
        traceback.print_exc()
        return 1
    return 0
