"""The form in which a shared state is stored, and how a user lists, reads and resets them."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from orchestra.cluster.ledger.store import Store, key
from orchestra.errors import InputError


class Stored(BaseModel):
    format_version: Literal[1] = 1
    state: Any


def pack_state(state: Any) -> str:
    return Stored(state=state).model_dump_json()


def unpack_state(scaffold: str, stored: bytes) -> Any:
    try:
        return Stored.model_validate_json(stored).state if stored else {}
    except ValidationError:
        raise InputError(
            f"the state of {scaffold} is damaged, or from a later Orchestra: `orchestra scaffolds reset` removes it"
        ) from None


def state_names(store: Store) -> list[str]:
    return sorted(name.decode() for name in store.redis.smembers(key("scaffolds")))


def stored_states(store: Store, *, name: str | None = None, batch: str | None = None) -> dict[str, bytes]:
    """Those kept under a name, or a batch's own, by scaffold."""
    stored = store.redis.hgetall(key("scaffolds", name) if name else key("batch", batch, "scaffolds"))
    return {scaffold.decode(): text for scaffold, text in sorted(stored.items())}


def all_states(store: Store) -> list[dict[str, Any]]:
    """Each state's name or batch, scaffold and size."""
    owners = [{"name": name, "batch": None} for name in state_names(store)]
    owners += [{"name": None, "batch": batch.decode()} for batch in store.redis.zrange(key("batches"), 0, -1)]
    wrapping = len(pack_state(0)) - 1
    return [
        {**owner, "scaffold": scaffold, "bytes": len(stored) - wrapping}
        for owner in owners
        for scaffold, stored in stored_states(store, **owner).items()
    ]
