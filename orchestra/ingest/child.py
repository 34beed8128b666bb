"""A reader's process. For each line of JSON on stdin it reads a file, and answers with a line."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from orchestra.errors import InputError
from orchestra.ingest.document import Options, one_line
from orchestra.ingest.formats import read_document
from orchestra.ingest.limits import clock, confine
from orchestra.ingest.packing import pack

OUT_OF_MEMORY = 3  # an exit status


def serve(memory_mb: int, lifeline: int) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no answer
    confine(memory_mb, lifeline)
    for line in sys.stdin.buffer:
        path, options, seconds = json.loads(line)
        clock.start(seconds, answers.fileno())
        answer = answer_for(Path(path), Options(*options))
        clock.stop()
        answers.write(answer + b"\n")
        answers.flush()


def answer_for(path: Path, options: Options) -> bytes:
    """A packed document, or the reason that there is none, as a JSON string."""
    try:
        return pack(read_document(path, options))
    except Exception as error:
        if isinstance(error, MemoryError) or isinstance(error.__context__, MemoryError):
            os._exit(OUT_OF_MEMORY)
        failure = f"its reader failed: {type(error).__name__}: {one_line(str(error))[:200]}"
        return json.dumps(str(error) if isinstance(error, InputError) else failure).encode()


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
