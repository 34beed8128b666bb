"""A stand-in for Redis, where none is installed: `python -m orchestra.local.fake_server`. It keeps nothing."""

from __future__ import annotations

import os
import socket
import sys
from typing import Any

from orchestra.local.launch import PORT_VARIABLE
from orchestra.local.standby import stand_by
from orchestra.local.tuning import lasting_imports


class _Arrivals:
    """Whatever has arrived. fakeredis reads a line at a time, which is quadratic in the size of a binary value."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def readline(self) -> bytes:
        try:
            return self._connection.recv(1 << 20, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return b""

    def close(self) -> None:
        pass


def serve() -> None:
    sys.modules["numpy"] = None  # type: ignore[assignment]  # fakeredis would import it, for vector sets
    with lasting_imports():
        from fakeredis import TcpFakeServer

    stand_by()
    server = TcpFakeServer(("127.0.0.1", int(os.environ[PORT_VARIABLE])), bind_and_activate=False)
    stock_handler: Any = server.RequestHandlerClass

    class Handler(stock_handler):  # type: ignore[misc]
        disable_nagle_algorithm = True  # else each reply written in parts stalls for 40 ms

        def setup(self) -> None:
            super().setup()
            self.connection.setblocking(True)  # else a reply larger than the socket's buffer ends the connection
            self.rfile: Any = _Arrivals(self.connection)

    server.RequestHandlerClass = Handler
    server.daemon_threads = True
    server.request_queue_size = 1024
    server.server_bind()
    server.server_activate()
    server.serve_forever()


if __name__ == "__main__":
    serve()
