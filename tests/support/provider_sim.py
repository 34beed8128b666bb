"""Simulated model providers behind a real HTTP server on loopback.

In a test:

    with ProviderSim() as sim:
        entry = sim.config("a", rpm=600)        # an entry for a providers file
        sim.set("a", latency_s=0.2, error="down", only_if="Kafka")
        sim.calls                               # every call so far

As a process, which prints its URL and ends after `--seconds`:

    python -m tests.support.provider_sim --port 0 --seconds 600 '{"a": {"latency_s": 0.5}}'

`GET /calls` lists the calls, and `POST /set` takes the same JSON as the command. The path picks the protocol:
/NAME/v1/chat/completions is OpenAI's, /NAME/v1/messages Anthropic's and /NAME/models/M:generateContent Gemini's.
`sim.batches` serves OpenAI's and Anthropic's batch APIs beside them; `POST /set-batches` changes how.
"""

import argparse
import asyncio
import gzip
import json
import random
import re
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

from tests.support.provider_batch_protocols import batch_route
from tests.support.provider_batches import BatchService
from tests.support.provider_floods import DRIPS, FLOODS, misbehave
from tests.support.provider_shapes import (
    ERRORS,
    add_cache_use,
    add_thoughts,
    completion_body,
    error_reply,
    tool_results,
)
from tests.support.provider_streams import Streamed, stream_events

RECORD_LINE = re.compile(r"^\[([^\]\n]+)\] (.+)$", re.MULTILINE)


def quote_records(prompt, count=2):
    """The default reply: the first records of the prompt, cited."""
    records = RECORD_LINE.findall(prompt)[:count]
    claims = [{"text": text[:240], "confidence": 0.9, "sources": [record_id]} for record_id, text in records]
    return {"answer": " ".join(claim["text"] for claim in claims) or "The records do not say.", "claims": claims}


@dataclass(frozen=True)
class Asks:
    """A reply that asks for tools, each as (name, arguments)."""

    calls: list
    text: str | None = None


@dataclass(frozen=True)
class Behaviour:
    latency_s: float = 0.0  # the median
    sigma: float = 0.0  # log-normal spread of the latency
    rpm: float = 0.0  # enforced with a second's worth of burst; 0 is no limit
    error: str | None = None  # "hang", "drop", or a name from provider_shapes.ERRORS or provider_floods
    only_if: str = ""  # `error` hits only prompts that hold this text
    retry_after_s: float | None = None  # the wait that an error asks for
    shape: str | None = None  # word errors as "openai", "anthropic" or "gemini" does; by default as the path's vendor
    reply: Callable = quote_records  # prompt -> the content: a dict (sent as JSON), text, a list of parts or None
    script: Callable | None = None  # in place of `reply`: the request's body -> the content, or Asks
    midway: str | threading.Event | None = None  # what a stream does after its first text; see Streamed
    finish_reason: str = "stop"  # or "length", "content_filter"
    thinks: int | Callable = 0  # tokens spent before any text, out of the request's limit; or prompt -> tokens
    thoughts: str = "counted"  # on OpenAI's protocol: "counted" in the usage, "hidden", in "tags" or in a "field"
    most_room: int = 0  # a higher limit on the reply gets a 400
    usage: bool = True
    cache_use: tuple = (0, 0)  # the shares of each prompt that are read from the vendor's cache, and written to it
    tpm: float = 0.0  # on the tokens used, as Anthropic counts them, with five seconds' worth of burst
    gzip: bool = False  # compress what is not streamed
    headers: dict = field(default_factory=dict)
    rejects: str | None = None  # a request parameter that gets a 400
    raw: tuple | None = None  # (status, body) to send as it is
    gather: int = 0  # hold every reply until this many calls have been in flight at once
    keep_prompts: bool = True


@dataclass
class Call:
    """One request. Fields can also be read as `call["start"]`."""

    provider: str
    start: float  # Unix time
    prompt: str
    end: float | None = None  # None while in flight
    status: int | None = None  # None while in flight, and for "hang", "drop", drips and floods
    input_tokens: int = 0
    output_tokens: int = 0
    tokens: int = 0
    room: int = 0  # the request's limit on the reply
    body: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    path: str = ""
    batch: str | None = None  # the id of the provider's batch that it was a line of

    def __getitem__(self, name):
        return getattr(self, name)


class ProviderSim:
    def __init__(self, port=0):
        self.calls = []
        self.in_flight = 0
        self.peak_in_flight = 0
        self._behaviours = defaultdict(Behaviour)
        self._next_free = defaultdict(float)
        self._random = random.Random(0)
        self._socket = socket.create_server(("127.0.0.1", port), backlog=4096)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.batches = BatchService(self.url, self._run_line, _tokens_of, self._on_loop)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)

    def config(self, name, **fields):
        """An entry for a providers file. A `model` of anthropic/... or gemini/... is served in that protocol."""
        entry = {"name": name, "model": f"openai/sim-{name}", "input_usd_per_mtok": 1.0, "output_usd_per_mtok": 4.0}
        own_protocol = fields.get("model", "").startswith(("anthropic/", "gemini/"))
        return entry | {"api_base": f"{self.url}/{name}" + ("" if own_protocol else "/v1")} | fields

    def set(self, name, **changes):
        """Change the given fields of a provider's Behaviour; the others stay."""
        self._behaviours[name] = replace(self._behaviours[name], **changes)

    def _on_loop(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self):
        server = await asyncio.start_server(self._converse, sock=self._socket, backlog=4096)
        await self._stop.wait()
        server.close()

    async def _converse(self, reader, writer):
        try:
            while True:
                request_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
                headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
                method, path, _ = request_line.split()
                payload = await _read_payload(reader, headers)
                if found := batch_route(method, path):
                    if await self._serve_batches(found, headers, payload, reader, writer):
                        continue
                    break
                reply = await self._dispatch(path, headers, json.loads(payload or "{}"), reader, writer)
                if reply is None:
                    break
                if isinstance(reply[2], Streamed):
                    await reply[2].write(reply[1], reader, writer)
                    break
                writer.write(_http(*reply))
        except (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            pass  # the client left, or the server is stopping
        finally:
            writer.close()

    async def _serve_batches(self, found, headers, payload, reader, writer):
        """Whether the connection stays open."""
        if not (served := await self.batches.serve(found, headers, payload, reader)):
            return False
        *reply, fault = served
        whole = _http(*reply)
        writer.write(whole[: -len(reply[2]) // 2] if fault else whole)
        if fault == "stall":
            await reader.read()
        return not fault

    async def _run_line(self, batch, body, line_error):
        """(status, body) for a line of a batch: the live answer, without its waits and rate limits."""
        behaviour, prompt = self._behaviours[batch.provider], _prompt_of(body)
        behaviour = replace(behaviour, rpm=0, tpm=0, gather=0)
        if error := "bad_request" if body.get("stream") else line_error and line_error(prompt):
            behaviour = replace(behaviour, error=error, only_if="")
        if error == "missing":
            return error
        if behaviour.error and behaviour.error not in ERRORS:
            behaviour = replace(behaviour, error="internal")
        call = Call(batch.provider, time.time(), "", room=_room_of(body), batch=batch.id)
        if behaviour.keep_prompts:
            call.prompt, call.body = prompt, body
        call.status, _, reply = await self._answer(call, behaviour, batch.vendor, prompt, body, None, None)
        call.end = time.time()
        self.calls.append(call)
        return call.status, reply

    async def _dispatch(self, path, headers, body, reader, writer):
        if path == "/calls":
            return 200, {}, [asdict(call) for call in self.calls]
        if path in ("/set", "/set-batches"):
            for name, changes in body.items():
                (self if path == "/set" else self.batches).set(name, **changes)
            return 200, {}, {}
        name = path.split("/")[1]
        protocol = "anthropic" if path.endswith("/messages") else "gemini" if "/models/" in path else "openai"
        if ":streamGenerate" in path:
            body["stream"] = True
        behaviour, prompt = self._behaviours[name], _prompt_of(body)
        call = Call(name, time.time(), "", room=_room_of(body), path=path)
        if behaviour.keep_prompts:
            call.prompt, call.body, call.headers = prompt, body, headers
        self.calls.append(call)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            reply = await self._answer(call, behaviour, protocol, prompt, body, reader, writer)
        finally:
            self.in_flight -= 1
            call.end = time.time()
        call.status = reply and reply[0]
        if reply and behaviour.gzip and not isinstance(reply[2], Streamed):
            return reply[0], reply[1] | {"content-encoding": "gzip"}, reply[2]
        return reply

    async def _answer(self, call, behaviour, protocol, prompt, body, reader, writer):
        error = behaviour.error if behaviour.only_if in prompt else None
        shape = behaviour.shape or protocol
        if error == "hang":
            await reader.read()
        if error in (*DRIPS, *FLOODS):
            await misbehave(error, protocol, body, reader, writer)
        if error in ("hang", "drop", *DRIPS, *FLOODS):
            return None
        if error:
            return error_reply(shape, error, behaviour.retry_after_s)
        if behaviour.raw:
            return behaviour.raw[0], behaviour.headers, behaviour.raw[1]
        if behaviour.rejects in body or behaviour.rejects in body.get("generationConfig", ()):
            said = f"Unknown parameter: '{behaviour.rejects}'."
            return 400, {}, {"error": {"type": "invalid_request_error", "message": said}}
        if 0 < behaviour.most_room < call.room:
            return 400, {}, {"error": {"message": f"max_tokens is too large: {call.room}."}}
        if behaviour.rpm and not self._admit(call.provider, behaviour.rpm):
            return error_reply(shape, "rate_limited", behaviour.retry_after_s or 1)

        content, calls = behaviour.script(body) if behaviour.script else behaviour.reply(prompt), []
        if isinstance(content, Asks):
            first = len(tool_results(body))
            content, calls = content.text, [(f"call_{n}", *asked) for n, asked in enumerate(content.calls, first)]
        if isinstance(content, dict):
            content = json.dumps(content)
        thought = behaviour.thinks(prompt) if callable(behaviour.thinks) else behaviour.thinks
        written, finish_reason = thought + len(str(content or calls or "")) // 4, behaviour.finish_reason
        if thought and written > call.room:
            thought = min(thought, call.room)
            content, calls, finish_reason = (content or "")[: 4 * (call.room - thought)], [], "length"
        call.input_tokens, call.output_tokens = _tokens_of(prompt), min(call.room, written)
        call.tokens = call.input_tokens + call.output_tokens
        if behaviour.tpm and not self._admit(f"{call.provider} tokens", behaviour.tpm / call.tokens, burst_s=5):
            return error_reply(shape, "rate_limited", 1)
        while self.peak_in_flight < behaviour.gather:
            await asyncio.sleep(0.25)
        if not call.batch:
            await asyncio.sleep(behaviour.latency_s * self._random.lognormvariate(0, behaviour.sigma))
        usage = (call.input_tokens, call.output_tokens) if behaviour.usage else None
        whole = completion_body(protocol, content, finish_reason, usage, calls)
        if any(behaviour.cache_use):
            add_cache_use(protocol, whole, *(int(share * call.input_tokens) for share in behaviour.cache_use))
        if thought:
            add_thoughts(protocol, whole, thought, behaviour.thoughts)
        if body.get("stream"):
            whole = Streamed(protocol, list(stream_events(protocol, whole, body)), behaviour.midway)
        return 200, behaviour.headers, whole

    def _admit(self, name, rpm, burst_s=1):
        now, gap = time.monotonic(), 60 / rpm
        due = max(now, self._next_free[name])
        if due - now > max(0.0, burst_s - gap):
            return False
        self._next_free[name] = due + gap
        return True


async def _read_payload(reader, headers):
    if headers.get("transfer-encoding") != "chunked":
        return await reader.readexactly(int(headers.get("content-length", 0)))
    chunks = []
    while not chunks or chunks[-1]:
        size = int(await reader.readuntil(b"\r\n"), 16)
        chunks.append((await reader.readexactly(size + 2))[:-2])
    return b"".join(chunks)


def _tokens_of(request):
    return len(_prompt_of(request)) // 4 + 1


def _room_of(body):
    gemini = body.get("generationConfig", {})
    limits = (body.get("max_tokens"), body.get("max_completion_tokens"), gemini.get("max_output_tokens"))
    return next(filter(None, limits), 4096)


def _prompt_of(value):
    """All the text of a request's messages, in any of the three protocols."""
    if isinstance(value, dict):
        fields = ("system", "system_instruction", "messages", "contents", "content", "parts", "text")
        value = [value[name] for name in fields if name in value]
    return "\n".join(map(_prompt_of, value)) if isinstance(value, list) else value or ""


def _http(status, headers, body):
    payload = (body if isinstance(body, str) else json.dumps(body)).encode()
    if headers.get("content-encoding") == "gzip":
        payload = gzip.compress(payload)
    headers = {"content-type": "application/json", "content-length": len(payload)} | headers
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} Simulated\r\n{head}\r\n".encode() + payload


def main():
    parser = argparse.ArgumentParser(description="Simulated model providers on loopback.")
    parser.add_argument("behaviours", nargs="?", default={}, type=json.loads, help='{"NAME": {"latency_s": 0.5}}')
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=600, help="how long to serve")
    arguments = parser.parse_args()
    sim = ProviderSim(arguments.port)
    for name, changes in arguments.behaviours.items():
        sim.set(name, **changes)
    with sim:
        print(sim.url, flush=True)
        time.sleep(arguments.seconds)


if __name__ == "__main__":
    main()
