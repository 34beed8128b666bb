"""Sends a file a piece at a time, at the client's pace."""

from __future__ import annotations

from pathlib import Path

from tornado import web
from tornado.iostream import StreamClosedError

CHUNK_BYTES = 2**20


async def send_file(
    handler: web.RequestHandler,
    path: Path,
    content_type: str = "application/octet-stream",
    disposition: str = "attachment",
) -> None:
    handler.set_header("Content-Type", content_type)
    handler.set_header("Content-Disposition", disposition)
    handler.set_header("Content-Length", path.stat().st_size)
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            handler.write(chunk)
            try:
                await handler.flush()
            except StreamClosedError:
                raise web.Finish from None
