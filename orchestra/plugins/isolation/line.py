"""JSON messages over a socket. It is not the standard output, which a tool may print to."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any


class Line:
    def __init__(self, end: socket.socket) -> None:
        end.settimeout(None)  # gevent makes it non-blocking, and a plugin may have set a default timeout
        self._socket = end
        self._outgoing: SimpleQueue[bytes] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def send(self, **message: Any) -> None:
        """Never waits, though the other side may have stopped reading."""
        self._outgoing.put(json.dumps(message).encode() + b"\n")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Until either side hangs up, or dies in the middle of a message."""
        with suppress(OSError, ValueError), self._socket.makefile("rb") as lines:
            yield from map(json.loads, lines)

    def hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self._outgoing.put(b"")
        self._writer.join()
        self._socket.close()

    def _write(self) -> None:
        with suppress(OSError):
            while message := self._outgoing.get():
                self._socket.sendall(message)
