"""Finished batches and their decisions, on disk, for a private cluster whose stand-in for Redis keeps nothing.

Each has a folder: `head.json`, its scenario, perhaps its workbook, and `rows.jsonl`, which is only ever added to.
"""

from __future__ import annotations

import base64
import logging
import os
import shutil
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from operator import not_
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from orchestra.analysis.score import COUNTERS
from orchestra.cluster.client.submission import in_chunks
from orchestra.cluster.ledger.spec import NANO
from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.sharing.stored import stored_states
from orchestra.errors import ClusterError
from orchestra.local.journal import Journal
from orchestra.local.launch import ARCHIVE
from orchestra.sheets.results import replacing

log = logging.getLogger(__name__)


class Head(BaseModel):
    format_version: Literal[1] = 1
    fields: dict[str, str]  # the batch's hash in the ledger
    expires_at: float | None = None  # in milliseconds
    shared: dict[str, str] = Field(default_factory=dict, exclude_if=not_)  # the states that are its own


class Line(BaseModel):
    """What the ledger's keys of these names held for one question."""

    index: int
    questions: str
    statuses: str | None = None
    rows: str | None = None  # in base64
    grades: str | None = None
    decisions: str | None = None
    revisions: int | None = None
    finished: float | None = None
    changes: float | None = None


HASHES = ("questions", "statuses", "rows", "grades", "decisions", "revisions")
SORTED_SETS = ("finished", "changes")


def archived_ids() -> list[str]:
    return sorted(path.parent.name for path in ARCHIVE.glob("*/head.json"))


def save(store: Store, batch_id: str, indexes: Iterable[int]) -> None:
    """Write down the batch's totals and these of its rows."""
    folder = ARCHIVE / batch_id
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):  # the dashboard writes too, and what was read later must be written later
        with (folder / "rows.jsonl").open("ab") as file:
            for chunk in in_chunks(indexes):
                # Each starts its own line, so one that a kill cut short spoils no other.
                lines = _read_lines(store, batch_id, chunk)
                file.writelines(f"\n{line.model_dump_json(exclude_none=True)}".encode() for line in lines)
            file.flush()
            os.fsync(file.fileno())
        stored, expires_at = (
            store.redis.pipeline().hgetall(key("batch", batch_id)).zscore(key("expiring"), batch_id).execute()
        )
        if not stored:
            return
        head = Head(fields={name.decode(): value.decode() for name, value in stored.items()}, expires_at=expires_at)
        head.shared = {name: state.decode() for name, state in stored_states(store, batch=batch_id).items()}
        for name, source in _blobs(batch_id, head).items():
            if not (folder / name).exists() and (content := store.redis.get(source)):
                _write(folder / name, content)
        _write(folder / "head.json", head.model_dump_json().encode())


def discard(batch_id: str) -> None:
    (ARCHIVE / batch_id / "head.json").unlink(missing_ok=True)
    shutil.rmtree(ARCHIVE / batch_id, ignore_errors=True)
    Journal(_own_fingerprint(batch_id)).discard()


def left_open(fingerprint: str) -> dict[str, bool]:
    """The batches that this command delivered with rows still to rerun, and whether each has been worked on since."""
    found = {}
    for batch_id in archived_ids():
        with suppress(ValidationError):
            if _head(batch_id).fields.get("journal") == fingerprint:
                has_spent = Journal(_own_fingerprint(batch_id)).spent_usd > 0
                found[batch_id] = has_spent or any(line.revisions for line in _latest_lines(batch_id))
    return found


class Archive:
    """Kept by the command that owns the cluster."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._heads: dict[str, dict[bytes, bytes]] = {}
        self._versions: dict[str, dict[int, tuple[float | None, bytes | None]]] = {}

    def restore(self, batch_id: str) -> bool:
        """Put a batch back in the ledger, unless it has expired or is there. False if its files cannot be read."""
        try:
            head = _head(batch_id)
            if head.expires_at and head.expires_at < time.time() * 1000:
                discard(batch_id)
            elif not self._store.redis.exists(key("batch", batch_id)):
                _restore(self._store, batch_id, head)
                self._heads[batch_id] = self._store.redis.hgetall(key("batch", batch_id))
                self._versions[batch_id] = self._read_versions(batch_id, int(head.fields["total"]))
        except (ValueError, KeyError, FileNotFoundError):
            log.warning("%s is damaged, or from a later Orchestra; it is left as it is", ARCHIVE / batch_id)
            return False
        return True

    def catch_up(self) -> None:
        """Save what has changed in the batches that have finished or been reviewed, and drop those that are gone."""
        for batch_id in {*self._heads, *map(bytes.decode, self._store.redis.zrange(key("batches"), 0, -1))}:
            head, saved = self._store.redis.hgetall(key("batch", batch_id)), self._versions.get(batch_id, {})
            if not head:
                discard(batch_id)
                self._heads.pop(batch_id, None)
            elif head != self._heads.get(batch_id) and (saved or b"changes" in head or head[b"state"] == b"finished"):
                versions = self._read_versions(batch_id, int(head[b"total"]))
                save(self._store, batch_id, (index for index in versions if versions[index] != saved.get(index)))
                self._heads[batch_id], self._versions[batch_id] = head, versions

    def _read_versions(self, batch_id: str, total: int) -> dict[int, tuple[float | None, bytes | None]]:
        finished = dict(self._store.redis.zrange(key("batch", batch_id, "finished"), 0, -1, withscores=True))
        revisions = self._store.redis.hgetall(key("batch", batch_id, "revisions"))
        return {index: (finished.get(b"%d" % index), revisions.get(b"%d" % index)) for index in range(total)}


class ArchivingStore(Store):
    """The dashboard's store. A decision is on disk before its reviewer is told that it is saved."""

    def run(self, script: str, *payloads: Any, **args: Any) -> Any:
        result = super().run(script, *payloads, **args)
        if script == "review" and args["action"] == "decide" and result is not None:
            try:
                save(self, args["batch"], (int(index) for index, _ in args["changes"]))
            except OSError as error:
                raise ClusterError(f"cannot write to disk, in {ARCHIVE.resolve()}: {error.strerror}") from None
        return result


def _own_fingerprint(batch_id: str) -> str:
    """A restored batch spends in a journal of its own, and not in that of the command which made it."""
    return f"batch-{batch_id}"


def _blobs(batch_id: str, head: Head) -> dict[str, str]:
    workbook = {"workbook": key("batch", batch_id, "workbook")} if "workbook" in head.fields else {}
    return {"scenario": key("scenario", head.fields["scenario"])} | workbook


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _head(batch_id: str) -> Head:
    return Head.model_validate_json((ARCHIVE / batch_id / "head.json").read_bytes())


def _read_lines(store: Store, batch_id: str, indexes: list[int]) -> list[Line]:
    reads = store.redis.pipeline()
    for part in HASHES:
        reads.hmget(key("batch", batch_id, part), indexes)
    for part in SORTED_SETS:
        reads.zmscore(key("batch", batch_id, part), indexes)
    lines = []
    for index, *values in zip(indexes, *reads.execute(), strict=True):
        parts = dict(zip((*HASHES, *SORTED_SETS), values, strict=True))
        if parts["questions"]:
            parts["rows"] = parts["rows"] and base64.b64encode(parts["rows"])
            lines.append(Line(index=index, **parts))
    return lines


def _latest_lines(batch_id: str) -> list[Line]:
    """A row that was being answered anew when the cluster stopped goes back to what it was."""
    latest: dict[int, Line] = {}
    with (ARCHIVE / batch_id / "rows.jsonl").open("rb") as file:
        for text in file:
            with suppress(ValidationError):
                line = Line.model_validate_json(text)
                if line.statuses or line.index not in latest:
                    latest[line.index] = line
    return [latest[index] for index in sorted(latest)]


def _restore(store: Store, batch_id: str, head: Head) -> None:
    lines, batch = _latest_lines(batch_id), key("batch", batch_id)
    if len(lines) != int(head.fields["total"]):
        raise ValueError("questions are missing")
    writes = store.redis.pipeline()
    for name, target in _blobs(batch_id, head).items():
        writes.set(target, (ARCHIVE / batch_id / name).read_bytes())
    for chunk in in_chunks(lines):
        for part in (*HASHES, *SORTED_SETS):
            values = {line.index: value for line in chunk if (value := getattr(line, part))}
            if part == "rows":
                values = {index: base64.b64decode(value) for index, value in values.items()}
            if values:
                (writes.hset if part in HASHES else writes.zadd)(f"{batch}:{part}", mapping=values)
    if head.shared:
        writes.hset(f"{batch}:scaffolds", mapping=head.shared)
    if todo := [line.index for line in lines if not line.statuses]:
        writes.rpush(f"{batch}:todo", *todo).sadd(key("unfinished"), batch_id)
    writes.hset(batch, mapping=_totals(batch_id, head, lines))
    writes.zadd(key("batches"), {batch_id: head.fields["submitted_at"]}).execute()
    store.run("review", batch=batch_id, action="exported", through=0)  # counts its decisions, and sets its expiry


def _totals(batch_id: str, head: Head, lines: list[Line]) -> dict[str, Any]:
    """Counted afresh, since the head and the rows were not saved at one instant."""
    recounted = ("rows:", "grade:", "doubts:", "marked", "awaited", "unexported")
    fields: dict[str, Any] = {name: value for name, value in head.fields.items() if not name.startswith(recounted)}
    counts = Counter(f"rows:{line.statuses}" for line in lines if line.statuses)
    done = counts.total()
    for line in lines:
        grade = zip(COUNTERS, (line.grades or "").split(), strict=False)
        counts.update({f"grade:{name}": int(amount) for name, amount in grade})
    fingerprint = _own_fingerprint(batch_id)
    # A call that was in flight may have been billed.
    spent = max(int(fields["spent"]) + int(fields.get("held", 0)), round(Journal(fingerprint).spent_usd * NANO))
    if done == len(lines):
        fields.setdefault("finished_at", round(time.time() * 1000))
    return {
        **fields,
        **counts,
        "state": "finished" if done == len(lines) else "paused",
        "done": done,
        "spent": spent,
        "held": 0,
        "fingerprint": fingerprint,
        "changes": int(max([int(fields.get("changes", 0)), *(line.changes or 0 for line in lines)])),
    }
