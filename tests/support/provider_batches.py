"""The simulator's batch service: what OpenAI's and Anthropic's have in common, and the faults of both.

    sim.batches.set("a", ends_after_s=None)         # hold a's batches
    sim.batches.fault("a", "create", "lose_reply")  # once
    sim.batches.release("a")                        # or expire("a")
    sim.batches.of("a")                             # every batch so far; their lines are in sim.calls

provider_batch_protocols.py has the vendors' routes and shapes.
"""

import asyncio
import itertools
import json
import random
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tests.support.provider_batch_protocols import VENDORS, Refusal
from tests.support.provider_shapes import ERRORS, error_reply


@dataclass(frozen=True)
class BatchBehaviour:
    ends_after_s: float | None = 0.0  # None holds a batch until it is released, expired or cancelled
    expires: int = 0  # this many of the next batches expire when their time is up
    finished_share: float = 0.5  # of the lines of a batch that expires or is cancelled, rounded down
    cancelling_s: float | None = 0.0  # how long a cancel takes; None is until the batch is released
    line_error: Callable | None = None  # prompt -> a name from ERRORS, "missing" (no result line), or None
    most_requests: int = 0  # a batch's limits; 0 is the vendor's own
    most_bytes: int = 0
    queue_tokens: int = 0  # OpenAI's limit on the prompt tokens of open batches; 0 is none
    queue_requests: int = 0  # Anthropic's limit on the requests of open batches
    page: int = 100  # the longest page of a list


@dataclass
class Batch:
    id: str
    provider: str
    vendor: str
    requests: dict  # custom id -> the body of the call
    created: float = field(default_factory=time.time)
    state: str = "running"  # "cancelling", then "completed", "expired", "cancelled" or "failed"
    ended: float | None = None
    results: dict = field(default_factory=dict)  # custom id -> (status, body), or None if it never ran
    metadata: dict | None = None
    files: dict = field(default_factory=dict)  # "input", "output", "error" -> a file's id
    failure: tuple | None = None  # (code, message)
    stranger: bool = False
    deleted: bool = False


@dataclass
class File:
    id: str
    provider: str
    name: str
    purpose: str
    content: bytes
    created: float = field(default_factory=time.time)
    stranger: bool = False


@dataclass
class Request:
    """One request to the service."""

    provider: str
    operation: str  # upload, create, list, retrieve, cancel, download, delete, list_files or retrieve_file
    target: str | None  # the id in its path
    headers: dict
    query: dict
    fault: str | None = None


class BatchService:
    def __init__(self, url, run_line, count_tokens, on_loop):
        self.url, self.count_tokens = url, count_tokens
        self.batches, self.files, self.requests = {}, {}, []
        self.behaviours = defaultdict(BatchBehaviour)
        self._run_line, self._on_loop = run_line, on_loop
        self._faults = defaultdict(list)
        self._numbers = itertools.count(1)
        self._timers = {}

    def set(self, name, **changes):
        """Change the given fields of a provider's BatchBehaviour; the others stay."""
        self.behaviours[name] = replace(self.behaviours[name], **changes)

    def fault(self, name, operation, fault, times=1):
        """Spoil the next requests of one operation.

        To no effect: a name from ERRORS, "drop" or "hang". After the effect: "lose_reply", "hold_reply" or
        "gateway_error". After half of the reply: "break" or "stall". The waits last until the client leaves.
        """
        self._faults[name, operation] += [fault] * times

    def of(self, name):
        return [batch for batch in list(self.batches.values()) if batch.provider == name and not batch.stranger]

    def open(self, name):
        return [batch for batch in self.of(name) if not batch.ended]

    def asked(self, name, operation):
        return [each for each in list(self.requests) if (each.provider, each.operation) == (name, operation)]

    def left(self, name):
        """The ids of what the provider still stores for its client. OpenAI's batches cannot be deleted."""
        files = [file.id for file in list(self.files.values()) if file.provider == name and not file.stranger]
        return files + [batch.id for batch in self.of(name) if batch.vendor == "anthropic" and not batch.deleted]

    def release(self, name):
        self._on_loop(self._end_open(name, "completed"))

    def expire(self, name):
        self._on_loop(self._end_open(name, "expired"))

    def add_stranger(self, name, vendor, requests=1, ended=False):
        """A batch that another program made with the same key. It stays as it is, and is not in the call log."""
        lines = {f"other-{number}": {"model": "other", "messages": []} for number in range(requests)}
        batch = self.add_batch(name, vendor, lines, stranger=True, metadata={"owner": "another program"})
        if vendor == "openai":
            batch.files["input"] = self.add_file(name, "other.jsonl", "batch", b"{}\n", stranger=True).id
        if ended:
            batch.results = dict.fromkeys(lines)
            batch.state, batch.ended = "expired", time.time()
        return batch

    def add_file(self, name, filename, purpose, content, stranger=False):
        file = File(f"file-{next(self._numbers):06}", name, filename, purpose, content, stranger=stranger)
        self.files[file.id] = file
        return file

    def add_batch(self, name, vendor, requests, **fields):
        prefix = "batch" if vendor == "openai" else "msgbatch"
        batch = Batch(f"{prefix}_{next(self._numbers):06}", name, vendor, requests, **fields)
        self.batches[batch.id] = batch
        return batch

    def start(self, batch):
        behaviour = self.behaviours[batch.provider]
        expires = behaviour.expires > 0 and not batch.failure
        self.set(batch.provider, expires=behaviour.expires - expires)
        if batch.failure:
            self._end_after(0, batch, "failed")
        else:
            self._end_after(behaviour.ends_after_s, batch, "expired" if expires else "completed")

    def cancel(self, batch):
        batch.state = "cancelling"
        self._end_after(self.behaviours[batch.provider].cancelling_s, batch, "cancelled")

    def _end_after(self, seconds, batch, state):
        async def end():
            await asyncio.sleep(seconds)
            await self._end(batch, state)

        if earlier := self._timers.pop(batch.id, None):
            earlier.cancel()
        if seconds is not None:
            self._timers[batch.id] = asyncio.create_task(end())

    async def _end_open(self, name, state):
        for batch in self.open(name):
            await self._end(batch, "cancelled" if batch.state == "cancelling" else state)

    async def _end(self, batch, state):
        """Nothing here yields to the loop, so no request sees a batch half ended."""
        if batch.ended:
            return
        behaviour = self.behaviours[batch.provider]
        order = [] if state == "failed" else random.Random(batch.id).sample(list(batch.requests), len(batch.requests))
        finished = len(order) if state == "completed" else int(len(order) * behaviour.finished_share)
        for position, custom_id in enumerate(order):
            result = None
            if position < finished:
                result = await self._run_line(batch, batch.requests[custom_id], behaviour.line_error)
            if result != "missing":
                batch.results[custom_id] = result
        batch.state, batch.ended = state, time.time()
        VENDORS[batch.vendor].store_results(self, batch)

    async def serve(self, found, headers, payload, reader):
        """(status, headers, body, the fault that hits it halfway), or None to close the connection."""
        name, vendor, operation, target, query = found
        faults = self._faults[name, operation]
        fault = faults.pop(0) if faults else None
        self.requests.append(Request(name, operation, target, headers, query, fault))
        if fault in ERRORS:
            return *error_reply(vendor.name, fault, None), None
        if fault not in ("drop", "hang"):
            try:
                status, body = 200, getattr(vendor, operation)(self, self.requests[-1], payload)
            except Refusal as refusal:
                status, body = refusal.status, vendor.error(refusal.code, refusal.message)
        if fault in ("hang", "hold_reply"):
            await reader.read()
        if fault in ("drop", "hang", "lose_reply", "hold_reply"):
            return None
        if fault == "gateway_error":
            return 502, {"content-type": "text/html"}, "<h1>Bad Gateway</h1>", None
        if isinstance(body, bytes):
            return status, {"content-type": "application/binary"}, body.decode(), fault
        return status, {}, json.dumps(body), fault
