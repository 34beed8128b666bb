"""Finished rows and spend, on disk, for a private cluster whose stand-in for Redis keeps nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from orchestra.cluster.calling.gate import Verdict
from orchestra.cluster.client.status import GOOD_STATUSES
from orchestra.cluster.ledger.spec import NANO
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.ledger.transitions import unpack_row
from orchestra.local.launch import CANNOT_WRITE, STATE
from orchestra.schemas.results import Row


class Entry(BaseModel):
    """One line: what had been spent and held at a time, and perhaps a finished row."""

    format_version: Literal[1] = 1
    index: int | None = None
    row: Row | None = None
    at: float = 0
    spent_usd: float = 0


class Journal:
    """What earlier runs of one command left."""

    def __init__(self, fingerprint: str) -> None:
        self._path = STATE / "journal" / f"{fingerprint}.jsonl"
        self._receipt = STATE / "delivered" / f"{fingerprint}.json"

    @property
    def spent_usd(self) -> float:
        """With the holds of calls that were in flight, since they may have been billed."""
        return max(self._entries(self._path), key=lambda entry: entry.at, default=Entry()).spent_usd

    def finished(self) -> Iterator[tuple[int, Row]]:
        return (
            (entry.index, entry.row) for entry in self._entries(self._path) if entry.row and entry.index is not None
        )

    def add(self, entry: Entry) -> None:
        self._path.parent.mkdir(exist_ok=True)
        # One write, as workers share the file. It starts its own line, so one that a kill cut short spoils no other.
        with self._path.open("ab", buffering=0) as file:
            file.write(f"\n{entry.model_dump_json()}".encode())

    @property
    def delivered_usd(self) -> float | None:
        """What the last run that was delivered spent, unless another has begun since."""
        if self._path.exists() or not self._receipt.exists():
            return None
        return next(self._entries(self._receipt), Entry()).spent_usd

    def close_as_delivered(self) -> None:
        self._receipt.parent.mkdir(exist_ok=True)
        self._receipt.write_text(Entry(spent_usd=self.spent_usd).model_dump_json(), "utf-8")
        self.discard()

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    @staticmethod
    def _entries(path: Path) -> Iterator[Entry]:
        if not path.exists():
            return
        with path.open("rb") as file:
            for line in file:
                try:
                    yield Entry.model_validate_json(line)
                except ValidationError:
                    continue


def _add_or_exit(journal: Journal, entry: Entry) -> None:
    """Going on would spend money that the next run knows nothing of."""
    try:
        journal.add(entry)
    except OSError as error:
        try:
            print(f"error: {error.strerror}", file=sys.stderr, flush=True)
        finally:
            os._exit(CANNOT_WRITE)


class JournalledStore(Store):
    """A worker's store. A hold is on disk before its call is made, and a row before Redis calls it finished."""

    def run(self, script: str, *payloads: Any, **args: Any) -> Any:
        if script == "finish" and args["status"] in GOOD_STATUSES:
            batch, _, index = args["ref"].partition(":")
            journal, spend = self._read(batch)
            _add_or_exit(journal, spend.model_copy(update={"index": int(index), "row": unpack_row(payloads[0])}))
        result = super().run(script, *payloads, **args)
        if script == "settle" or (script == "gate" and Verdict.parse(result).kind == "go"):
            journal, spend = self._read(args["ref"].partition(":")[0])
            _add_or_exit(journal, spend)
        return result

    def _read(self, batch: str) -> tuple[Journal, Entry]:
        reads = self.redis.pipeline().time().hmget(key("batch", batch), "fingerprint", "spent", "held")
        (seconds, microseconds), (fingerprint, spent, held) = reads.execute()
        spend = Entry(at=seconds + microseconds / 1e6, spent_usd=(int(spent or 0) + int(held or 0)) / NANO)
        return Journal((fingerprint or b"deleted").decode()), spend
