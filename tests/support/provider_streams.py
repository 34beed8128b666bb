"""Replies as the server-sent events of OpenAI, Anthropic and Gemini."""

import asyncio
import json
import threading
from dataclasses import dataclass

from tests.support.provider_shapes import error_reply

PIECE_CHARS = 8


@dataclass
class Streamed:
    """After the first text, `midway` may be an Event to wait for, or a fault.

    The faults: "drop" the connection, "end" the body cleanly, send an "error", "stall", or "trickle" for ever.
    """

    vendor: str
    events: list  # (whether it holds text, its data)
    midway: str | threading.Event | None

    async def write(self, headers, reader, writer):
        def send(data):
            name = f"event: {data['type']}\n" if self.vendor == "anthropic" else ""
            event = f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()
            writer.write(b"%x\r\n%s\r\n" % (len(event), event))

        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked", "connection": "close"} | headers
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"HTTP/1.1 200 Simulated\r\n{head}\r\n".encode())
        for has_text, data in self.events:
            send(data)
            if not (has_text and self.midway):
                continue
            if isinstance(self.midway, threading.Event):
                while not self.midway.is_set():
                    await asyncio.sleep(0.01)
                continue
            if self.midway == "error":
                send(error_reply(self.vendor, "unavailable", None)[2])
            while self.midway == "trickle" and not reader.at_eof():
                await asyncio.sleep(0.05)
                send(data)
                await writer.drain()
            if self.midway == "stall":
                await reader.read()
            if self.midway == "drop":
                return
            break
        writer.write(b"0\r\n\r\n")


def stream_events(vendor, whole, request):
    """The events that add up to the reply `whole`."""
    if vendor == "openai":
        return _openai(whole, request.get("stream_options", {}).get("include_usage"))
    return _anthropic(whole) if vendor == "anthropic" else _gemini(whole)


def _pieces(text):
    return [text[at : at + PIECE_CHARS] for at in range(0, len(text or ""), PIECE_CHARS)]


def _openai(whole, with_usage):
    (choice,), base = whole["choices"], {"id": whole["id"], "object": "chat.completion.chunk", "created": 0}

    def chunk(finish_reason=None, **delta):
        return base | {"model": "sim", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield False, chunk(role="assistant", content="")
    if thoughts := choice["message"].get("reasoning_content"):
        yield False, chunk(reasoning_content=thoughts)
    for piece in _pieces(choice["message"]["content"]):
        yield True, chunk(content=piece)
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        yield False, chunk(tool_calls=[call | {"index": index, "function": call["function"] | {"arguments": ""}}])
        for piece in _pieces(call["function"]["arguments"]):
            yield False, chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield False, chunk(choice["finish_reason"])
    if with_usage and "usage" in whole:
        yield False, base | {"model": "sim", "choices": [], "usage": whole["usage"]}
    yield False, "[DONE]"


def _anthropic(whole):
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
    yield False, {"type": "message_start", "message": whole | opening}
    for index, block in enumerate(whole["content"]):
        is_text = block["type"] == "text"
        empty = block | ({"text": ""} if is_text else {"input": {}})
        yield False, {"type": "content_block_start", "index": index, "content_block": empty}
        for piece in _pieces(block["text"] if is_text else json.dumps(block["input"])):
            delta = {"type": "text_delta", "text": piece}
            if not is_text:
                delta = {"type": "input_json_delta", "partial_json": piece}
            yield is_text, {"type": "content_block_delta", "index": index, "delta": delta}
        yield False, {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": whole["usage"]["output_tokens"]}
    yield False, {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}
    yield False, {"type": "message_stop"}


def _gemini(whole):
    (candidate,) = whole["candidates"]
    parts = candidate["content"]["parts"]
    for piece in _pieces("".join(part.get("text", "") for part in parts)):
        yield True, {"candidates": [{"content": {"role": "model", "parts": [{"text": piece}]}}]}
    rest = [part for part in parts if "text" not in part] or [{"text": ""}]
    yield False, whole | {"candidates": [candidate | {"content": {"role": "model", "parts": rest}}]}
