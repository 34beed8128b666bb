"""One HTTP reply, read from a connection by llhttp."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import httpcore2
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

_READ_BYTES = 64 * 1024
_MOST_FRAMING_BYTES = 100 * 1024  # of headers, or of anything else between two pieces of the body


class HttpReply:
    """Made by reading as far as the end of the headers. Closing it calls `release`. The parser calls each `on_`."""

    def __init__(self, stream: httpcore2.NetworkStream, release: Callable[[HttpReply], None]) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}  # by lower-case name
        self.cookies: list[str] = []  # each as name=value
        self.leaves_connection_usable = False
        self._stream, self._release = stream, release
        self._pieces: list[bytes] = []
        self._is_whole = False
        self._framing_bytes = 0
        self._parser = HttpResponseParser(self)
        # The dangers are to a proxy, which passes on what it has read. Some small servers need these.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        while not self.status:
            self._receive()

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def raw_body(self) -> Iterator[bytes]:
        """The body as it comes: of any size, and perhaps compressed."""
        while self._pieces or not self._is_whole:
            if self._pieces:
                pieces, self._pieces, self._framing_bytes = self._pieces, [], 0
                yield b"".join(pieces)
            else:
                self._receive()

    def close(self) -> None:
        del self._parser  # they refer to each other
        self._release(self)

    def _receive(self) -> None:
        if self._framing_bytes > _MOST_FRAMING_BYTES:
            raise httpcore2.RemoteProtocolError("the headers are too long")
        received = self._stream.read(_READ_BYTES)
        if not received:
            is_framed = "content-length" in self.headers or "transfer-encoding" in self.headers
            if is_framed or not self.status:
                raise httpcore2.RemoteProtocolError("the server hung up before the end of its reply")
            self._is_whole = True
            return
        self._framing_bytes += len(received)
        try:
            self._parser.feed_data(received)
        except (HttpParserError, HttpParserUpgrade):
            self.leaves_connection_usable = False
            if not self._is_whole:
                raise httpcore2.RemoteProtocolError("the reply is not HTTP") from None

    def on_message_begin(self) -> None:
        if self._is_whole:
            raise HttpParserError("a second reply to one request")

    def on_header(self, name: bytes, value: bytes) -> None:
        key, text = name.decode("latin-1").lower(), value.decode("latin-1").strip()
        if key == "set-cookie":
            self.cookies.append(text.partition(";")[0])
        elif not self.status:  # else it is a trailer
            self.headers[key] = f"{self.headers[key]}, {text}" if key in self.headers else text

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status
        else:  # such as 100 Continue, which the real reply follows
            self.headers.clear()

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        if self.status:
            self._is_whole, self.leaves_connection_usable = True, self._parser.should_keep_alive()
