"""Replies that are too slow or too large. Each goes on until it is all sent or the client hangs up."""

import asyncio
import json
import zlib
from functools import cache

from tests.support.provider_shapes import completion_body
from tests.support.provider_streams import stream_events

DRIPS = (
    "drip",  # a body that never ends
    "drip_headers",  # headers that never end
    "drip_error",  # a 503 whose body never ends
    "keep_alive",  # a stream of nothing but comments
)
FLOODS = (
    "huge",  # a valid reply of 20 MB, streamed if the request asks for that
    "huge_gzip",  # 200 MB of it, compressed to 200 kB
    "huge_error",  # a 503 of 20 MB
)
DRIP_GAP_S = 0.1
_MEGABYTE = b"word " * 200_000


async def misbehave(mode, vendor, request, reader, writer):
    kind = "text/event-stream" if mode == "keep_alive" or request.get("stream") else "application/json"
    status = 503 if mode.endswith("_error") else 200
    writer.write(f"HTTP/1.1 {status} Simulated\r\ncontent-type: {kind}\r\nconnection: close\r\n".encode())
    if mode in DRIPS:
        writer.write(b"x-padding: " if mode == "drip_headers" else b"\r\n")
        while not reader.at_eof():
            writer.write({"keep_alive": b": waiting\n\n", "drip_headers": b"x"}.get(mode, b" "))
            await writer.drain()
            await asyncio.sleep(DRIP_GAP_S)
        return
    before, after = _around_text(vendor, request)
    if mode == "huge_gzip":
        pieces = [b"content-encoding: gzip\r\n\r\n", _compressed(before, after)]
    else:
        pieces = [b"\r\n", before, *[_MEGABYTE] * 20, after]
    for piece in pieces:
        writer.write(piece)
        await writer.drain()


def _around_text(vendor, request):
    """What a reply's body holds before and after the model's text."""
    whole = completion_body(vendor, "@", "stop", (10, 10), [])
    body = json.dumps(whole)
    if request.get("stream"):
        events = (data for _, data in stream_events(vendor, whole, request))
        body = "".join(f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n" for data in events)
    return body.encode().split(b"@")


@cache
def _compressed(before, after):
    packer = zlib.compressobj(wbits=31)
    opening, megabyte = (packer.compress(text) + packer.flush(zlib.Z_FULL_FLUSH) for text in (before, _MEGABYTE))
    # A flushed block stands alone, so it can be repeated. The checksum is then wrong, but no client gets to it.
    return opening + megabyte * 200 + packer.compress(after) + packer.flush()
