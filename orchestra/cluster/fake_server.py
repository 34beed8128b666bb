"""A stand-in for Redis, where none is installed: `python -m orchestra.cluster.fake_server PORT`. It keeps nothing."""

from __future__ import annotations

import sys

from fakeredis import TcpFakeServer


def serve(port: int) -> None:
    server = TcpFakeServer(("127.0.0.1", port), bind_and_activate=False)
    server.daemon_threads = True
    server.request_queue_size = 1024
    # With Nagle's algorithm on, each reply written in parts stalls for 40 ms.
    server.RequestHandlerClass.disable_nagle_algorithm = True  # type: ignore[attr-defined]
    server.server_bind()
    server.server_activate()
    server.serve_forever()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
