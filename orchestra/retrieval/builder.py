"""Builds a scenario's index without burdening the caller: a long build gets a process of its own.

That process reads the embedder and then the records, one JSON line each, up to an empty line. It writes one JSON line
for each report of progress, then either an error, or the index's size and its bytes.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from typing import IO, cast

from orchestra.errors import OrchestraError, reason_for
from orchestra.retrieval.index import OnProgress, build_index
from orchestra.retrieval.sources import ScenarioSource
from orchestra.schemas.decay import parse_decay
from orchestra.schemas.scenario import ControllerPolicy, KnowledgeItem

QUICK_CHARS = 500_000  # indexing this much text takes less time than starting a process

Items = Mapping[str, KnowledgeItem]


def is_quick(items: Items, embedder: str | None) -> bool:
    return not embedder and sum(len(item.text) for item in items.values()) <= QUICK_CHARS


def build_here(items: Items, embedder: str | None, on_progress: OnProgress) -> bytes:
    # An index depends on neither the clock nor the decay.
    source = ScenarioSource(lambda: items, datetime.now(UTC), parse_decay(ControllerPolicy().decay))
    return build_index(source, embedder, on_progress).to_bytes()


def build_apart(items: Items, embedder: str | None, on_progress: OnProgress) -> bytes:
    """Raises OrchestraError if the build raises or its process dies. An error from `on_progress` stops the build."""
    command = [sys.executable, "-P", "-m", __name__]
    # In a session of its own, so that Ctrl-C is not taken for a failure of the build.
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    to_child, from_child = cast("IO[bytes]", process.stdin), cast("IO[bytes]", process.stdout)
    try:
        with suppress(BrokenPipeError):
            to_child.write(f"{json.dumps(embedder)}\n".encode())
            to_child.writelines(f"{item.model_dump_json(exclude_defaults=True)}\n".encode() for item in items.values())
            to_child.write(b"\n")
            to_child.flush()
        for line in from_child:
            match json.loads(line):
                case ["progress", stage, done, total]:
                    on_progress(stage, done, total)
                case ["error", reason]:
                    raise OrchestraError(reason)
                case ["index", size] if len(index := from_child.read(size)) == size:
                    return index
        status = process.wait()
        cause = f"was killed by signal {-status}, perhaps for lack of memory" if status < 0 else f"exited with {status}"
        raise OrchestraError(f"the indexing process {cause}")
    finally:
        process.kill()
        process.wait()
        from_child.close()
        with suppress(BrokenPipeError):
            to_child.close()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a model's library prints must not pass for a reply

    def reply(*message: object, payload: bytes = b"") -> None:
        replies.writelines([f"{json.dumps(message)}\n".encode(), payload])
        replies.flush()

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    try:
        embedder = json.loads(sys.stdin.buffer.readline())
        records = map(KnowledgeItem.model_validate_json, takewhile(bytes.strip, sys.stdin.buffer))
        items = {item.id: item for item in records}
        threading.Thread(target=end_with_parent, daemon=True).start()
        index = build_here(items, embedder, lambda *progress: reply("progress", *progress))
        reply("index", len(index), payload=index)
    except Exception as error:
        with suppress(BrokenPipeError):
            reply("error", reason_for(error))


if __name__ == "__main__":
    _serve()
