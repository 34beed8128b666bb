"""Documents as they were read, kept so that a rerun reads only what changed. Any fault here is only a miss."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from orchestra.ingest.document import Document, Options
from orchestra.ingest.packing import unpack

VARIABLE = "ORCHESTRA_DOCUMENT_CACHE"
MAX_MB = 500
KEEP_DAYS = 30
_VERSION = "v1"
_BLOCK = 4096  # the least that a file takes on disk
_READING_CODE = ("ingest", "schemas", "sheets", "text")


def open_cache(documents: Iterable[Path]) -> Cache | None:
    """None if it is turned off, would lie among `documents`, or cannot be kept from other users."""
    if (named := os.environ.get(VARIABLE)) == "off":
        return None
    with suppress(OSError, RuntimeError):  # the second is for a user with no home
        top = Path(named or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "orchestra"))
        folder = (top / f"documents-{_VERSION}").resolve()
        if not any(folder.is_relative_to(path.resolve()) for path in documents):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.stat()
            if sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o077):
                return Cache(folder)
    return None


class Cache:
    """A file for each document, compressed, which also gives it a checksum."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._readers = [_code(), _tesseract()]

    def key(self, path: Path, options: Options) -> str:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return hashlib.sha256(json.dumps([content, path.suffix.lower(), options, self._readers]).encode()).hexdigest()

    def get(self, key: str) -> Document | None:
        with suppress(OSError, zlib.error, ValueError, TypeError, LookupError, AttributeError):
            document = unpack(zlib.decompress((self._folder / key).read_bytes()))
            with suppress(OSError):
                os.utime(self._folder / key)
            return document
        return None

    def put(self, key: str, packed: bytes) -> None:
        with suppress(OSError):
            handle, draft = tempfile.mkstemp(dir=self._folder)
            with os.fdopen(handle, "wb") as file:
                file.write(zlib.compress(packed, 1))
            Path(draft).replace(self._folder / key)

    def trim(self) -> None:
        """Keeps what was used last."""
        entries = []
        with suppress(OSError):
            for path in self._folder.iterdir():
                with suppress(OSError):  # another run may be trimming too
                    status = path.stat()
                    entries.append((status.st_mtime, max(status.st_size, _BLOCK), path))
        room, oldest = MAX_MB * 1_000_000, time.time() - KEEP_DAYS * 86_400
        for used, size, path in sorted(entries, reverse=True):
            room -= size
            if room < 0 or used < oldest:
                with suppress(OSError):
                    path.unlink()


@cache
def _code() -> str:
    """Changes with the readers' source, with Python, and with the version of any installed library."""
    digest, package = hashlib.sha256(sys.version.encode()), Path(__file__).parents[1]
    for source in sorted(path for part in _READING_CODE for path in (package / part).rglob("*.py")):
        digest.update(source.read_bytes())
    libraries = {
        found.name for folder in sys.path if "-packages" in str(folder) for found in Path(folder).glob("*-info")
    }
    digest.update(json.dumps(sorted(libraries)).encode())
    return digest.hexdigest()


def _tesseract() -> list[object]:
    program = shutil.which("tesseract")
    return [program, Path(program).stat().st_mtime, os.environ.get("TESSDATA_PREFIX")] if program else []
