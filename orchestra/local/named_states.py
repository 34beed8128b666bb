"""Shared scaffolds' named states, on disk, for a private cluster whose stand-in for Redis keeps nothing."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from orchestra.cluster.ledger.store import Store, key
from orchestra.cluster.sharing.stored import state_names, stored_states
from orchestra.errors import ClusterError
from orchestra.local.launch import STATE
from orchestra.sheets.results import replacing

FOLDER = STATE / "shared"


class Saved(BaseModel):
    format_version: Literal[1] = 1
    states: dict[str, str]  # the name's hash in the ledger


def saved_files() -> list[Path]:
    return sorted(FOLDER.glob("*.json"))


class NamedStates:
    """Kept by the command that owns the cluster."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._saved: dict[str, dict[str, bytes]] = {}

    def restore(self, *, for_good: bool) -> None:
        """Put them in the ledger. A real Redis keeps them `for_good`, so their files go."""
        for path in saved_files():
            try:
                states = Saved.model_validate_json(path.read_bytes()).states
            except ValidationError:  # going on would write over it
                raise ClusterError(f"{path} is damaged, or from a later Orchestra: move it away") from None
            writes = self._store.redis.pipeline()
            for scaffold, stored in states.items():
                writes.hsetnx(key("scaffolds", path.stem), scaffold, stored).sadd(key("scaffolds"), path.stem)
            writes.execute()
            self._saved[path.stem] = stored_states(self._store, name=path.stem)
            if for_good:
                path.unlink()

    def catch_up(self) -> None:
        for name in {*self._saved, *state_names(self._store)}:
            states, path = stored_states(self._store, name=name), FOLDER / f"{name}.json"
            if not states:
                path.unlink(missing_ok=True)
            elif states != self._saved.get(name):
                FOLDER.mkdir(exist_ok=True)
                with replacing(path) as file:
                    saved = Saved(states={scaffold: stored.decode() for scaffold, stored in states.items()})
                    file.write(saved.model_dump_json().encode())
            self._saved[name] = states
