"""Celery's task messages (protocol 2), as they lie in a Redis queue.

Celery's `chord` and `chain` write the same messages with ten times the CPU. A test compares the two.
"""

from __future__ import annotations

import os
import socket
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic_core import to_json
from redis import ResponseError

from orchestra.cluster.ledger.store import Store

Signature = dict[str, Any]  # a task that is yet to be sent, as Celery serialises it

running_task: ContextVar[str | None] = ContextVar("running_task", default=None)  # the parent of whatever it sends

_ORIGIN = f"gen{os.getpid()}@{socket.gethostname()}"
_UNUSED_HEADERS: dict[str, object] = {
    **dict.fromkeys(("shadow", "eta", "expires", "ignore_result", "stamped_headers")),
    "retries": 0,
    "timelimit": [None, None],
    "replaced_task_nesting": 0,
    "stamps": {},
}


class Message(NamedTuple):
    queue: str
    text: bytes


def signature(task: str, args: Sequence[object], queue: str, label: str) -> Signature:
    """Flower shows `label` in place of the arguments. The task is not given the result of the one before it."""
    options = {"task_id": str(uuid4()), "queue": queue, "argsrepr": label, "kwargsrepr": "{}"}
    return {"task": task, "args": args, "kwargs": {}, "options": options, "subtask_type": None, "immutable": True}


def chord(chains: Sequence[Sequence[Signature]], callback: Signature) -> Iterator[Message]:
    """The messages that start a chord of chains. The callback's id is the root of all its tasks."""
    root = callback["options"]["root_id"] = callback["options"]["task_id"]
    if not chains:
        yield chain([callback])
        return
    group = callback["options"]["group_id"] = str(uuid4())
    for index, links in enumerate(chains):
        for link in links:
            link["options"]["root_id"] = root
        links[-1]["options"].update(chord=callback, group_id=group, group_index=index)
        yield chain(links)


def chain(links: Sequence[Signature]) -> Message:
    """The message of the first link. It carries the others, last first."""
    first, options = links[0], links[0]["options"]
    following = {"callbacks": None, "errbacks": None, "chain": links[:0:-1] or None, "chord": options.get("chord")}
    envelope = {
        "body": b64encode(to_json((first["args"], first["kwargs"], following))),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {
            "lang": "py",
            "task": first["task"],
            "id": options["task_id"],
            "group": options.get("group_id"),
            "group_index": options.get("group_index"),
            "root_id": options["root_id"],
            "parent_id": running_task.get(),
            "argsrepr": options["argsrepr"],
            "kwargsrepr": options["kwargsrepr"],
            "origin": _ORIGIN,
            **_UNUSED_HEADERS,
        },
        "properties": {
            "correlation_id": options["task_id"],
            "delivery_mode": 2,
            "delivery_info": {"exchange": "", "routing_key": options["queue"]},
            "priority": 0,
            "body_encoding": "base64",
            "delivery_tag": options["task_id"],
        },
    }
    return Message(options["queue"], to_json(envelope))


def send(store: Store, messages: Iterable[Message]) -> None:
    """In one round trip, with one command for each queue."""
    by_queue: dict[str, list[bytes]] = {}
    for queue, text in messages:
        by_queue.setdefault(queue, []).append(text)
    for reply in store.exchange([("LPUSH", queue, *texts) for queue, texts in by_queue.items()]):
        if isinstance(reply, ResponseError):
            raise reply
