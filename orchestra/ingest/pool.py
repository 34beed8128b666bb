"""Processes that read files, so that a file can hang, crash or swell only its own reader.

They are plain subprocesses: `multiprocessing` either forks, which threads make unsafe, or runs the user's script again.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from orchestra.errors import InputError
from orchestra.ingest.child import OUT_OF_MEMORY
from orchestra.ingest.document import Options
from orchestra.ingest.limits import TIMED_OUT, Limits


class Pool:
    """A process for each thread that is reading, started when it is first needed."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._idle: list[_Reader] = []
        self._busy: set[_Reader] = set()
        self._closed = False

    def read(self, path: Path, size: int, options: Options, *, afresh: bool = False) -> bytes:
        """What `unpack` takes."""
        seconds, memory_mb = self._limits.seconds_for(size), self._limits.memory_mb
        with self._lock:
            if self._closed:
                raise InputError("the run was stopped")
            used = bool(self._idle) and not afresh
            reader = self._idle.pop() if used else _Reader(memory_mb)
            self._busy.add(reader)
        answer = reader.ask(json.dumps([str(path.absolute()), options, seconds]))
        with self._lock:
            self._busy.remove(reader)
            if answer.endswith(b"\n") and not answer.startswith(TIMED_OUT) and not self._closed:
                self._idle.append(reader)
                return answer
        status = reader.end()
        if answer.startswith(TIMED_OUT):
            raise InputError(f"reading it took more than {seconds:g} s; split it, or give ingest a higher --time-limit")
        if used:  # an earlier file may be to blame, and which came earlier is chance
            return self.read(path, size, options, afresh=True)
        if status == OUT_OF_MEMORY:
            raise InputError(
                f"reading it took more than {memory_mb:,} MB; split it, or give ingest a higher --memory-limit"
            )
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise InputError(f"its reader crashed ({cause}); it may be damaged, or need more than {memory_mb:,} MB")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for reader in self._busy:
                reader.kill()  # its thread ends it
            while self._idle:
                self._idle.pop().end()


class _Reader:
    def __init__(self, memory_mb: int) -> None:
        lifeline, self._held = os.pipe()
        one_core = {"OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"}
        try:
            self._process = subprocess.Popen(
                # With -P, a Python file in the current folder cannot stand in for a library.
                [sys.executable, "-P", "-m", "orchestra.ingest.child", str(memory_mb), str(lifeline)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | one_core | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                pass_fds=[lifeline] if sys.platform == "linux" else [],
                start_new_session=True,
            )
        except OSError:
            os.close(self._held)
            raise
        finally:
            os.close(lifeline)

    def ask(self, request: str) -> bytes:
        """The answer's line, which is cut short if the process ends."""
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):
            self._process.stdin.write(f"{request}\n".encode())
            self._process.stdin.flush()
        return bytes(self._process.stdout.readline())

    def kill(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    def end(self) -> int:
        self.kill()
        with suppress(OSError), self._process:  # closes its pipes
            os.close(self._held)
        return self._process.wait()
