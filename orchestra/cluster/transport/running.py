"""How a Celery worker runs our tasks, and tells Flower of them. Like `celery_fixes.py`, it uses Celery's internals."""

from __future__ import annotations

import logging
import time
import traceback
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from celery import bootsteps
from celery.exceptions import InvalidTaskError
from celery.worker import state
from celery.worker.request import Request
from gevent import getcurrent
from kombu.exceptions import OperationalError
from pydantic_core import from_json, to_json
from redis import RedisError

from orchestra.cluster.ledger.store import Store
from orchestra.cluster.transport.messages import Signature, chain, running_task, send

log = logging.getLogger(__name__)

EVENT_FLUSH_S = 0.25
MOST_EVENTS_KEPT = 10_000  # through an outage
RESULT_CHARS = 1024


class Reported(Protocol):
    """What a task returns."""

    @property
    def text(self) -> str:
        """The result that Flower shows."""

    @property
    def callback(self) -> Callable[[], Reported] | None:
        """The work of the chord's callback, if this task was the last that the chord waited for."""


class TaskEvents(bootsteps.StartStopStep):  # type: ignore[misc]
    """Publishes task events in bundles. On gevent Celery publishes each alone, which doubles the cost of a task."""

    requires = ("celery.worker.consumer.events:Events",)

    def __init__(self, consumer: Any, **_: Any) -> None:
        consumer.task_events = self
        self._hostname, self._clock = consumer.hostname, consumer.app.clock
        self._events: deque[dict[str, Any]] = deque(maxlen=MOST_EVENTS_KEPT)
        self._timer: Any = None  # Celery also stops steps that it has not started

    def add(self, kind: str, task_id: str, **event: Any) -> None:
        self._clock.value += 1  # greenlets need not take its lock
        event.update(type=kind, uuid=task_id, hostname=self._hostname, timestamp=time.time(), clock=self._clock.value)
        self._events.append(event)

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(EVENT_FLUSH_S, self._flush, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
        self._flush(consumer)

    def shutdown(self, consumer: Any) -> None:
        """By now the tasks of a drain have ended."""
        self._flush(consumer)

    def _flush(self, consumer: Any) -> None:
        dispatcher = consumer.event_dispatcher
        if not (self._events and dispatcher):
            return
        bundle = list(self._events)
        self._events.clear()
        if dispatcher.groups and "task" not in dispatcher.groups:  # turned off by a remote command
            return
        try:
            with dispatcher.mutex:
                dispatcher.producer.publish(
                    to_json(bundle),
                    routing_key="task.multi",
                    content_type="application/json",
                    content_encoding="utf-8",
                    headers=dispatcher.headers,
                    declare=[dispatcher.exchange],
                )
        except (RedisError, OperationalError):
            self._events.extendleft(reversed(bundle))
        except Exception as error:
            log.debug("dropped task events: %s", error)  # they only feed Flower


class TaskRunner:
    """A Celery execution strategy: it makes a task of a message, runs it in the pool, and goes on to what follows it.

    Celery's own spends most of its CPU on what no task here uses: countdowns, retries, signals, stored results.
    """

    def __init__(self, store: Store, task: Any, app: Any, consumer: Any) -> None:
        self._store, self._work, self._pool = store, task.run, consumer.pool
        self._events: TaskEvents = consumer.task_events
        self._request = partial(Request, app=app, task=task, hostname=consumer.hostname, decoded=True)

    def __call__(self, message: Any, *_: Any) -> None:
        """Waits until the pool has room."""
        try:
            body = from_json(message.body)
            request = self._request(message, body=body)
            links, chord = body[2].get("chain"), body[2].get("chord")
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InvalidTaskError(repr(error)) from error
        self._announce(request.id, request.name, request.argsrepr, request.root_id, request.parent_id)
        state.task_reserved(request)
        greenlet = self._pool.on_apply(self._run, (request, links, chord), callback=lambda _: None)
        del greenlet.terminate  # does nothing, and is a cycle that would leave each task to the garbage collector

    def _announce(self, task_id: str, name: str, label: str, root: str | None, parent: str | None) -> None:
        self._events.add(
            "task-received", task_id, name=name, args=label, kwargs="{}", root_id=root, parent_id=parent, retries=0
        )

    def _run(self, request: Any, links: list[Signature] | None, chord: Signature | None) -> None:
        request.message.ack()
        request.acknowledged, request.time_start, request.worker_pid = True, time.time(), id(getcurrent())
        state.task_accepted(request)
        try:
            if request.id in state.revoked:
                self._events.add("task-revoked", request.id)
            elif report := self._traced(request.id, partial(self._work, *request.args)):
                if report.callback:
                    self._call_back(chord, report.callback, request.id)
                elif links:
                    self._send_on(links)
        finally:
            state.task_ready(request)

    def _traced(self, task_id: str, work: Callable[[], Reported]) -> Reported | None:
        running_task.set(task_id)
        self._events.add("task-started", task_id)
        start = time.monotonic()
        try:
            report = work()
        except Exception as error:
            log.exception("task %s raised", task_id)
            self._events.add("task-failed", task_id, exception=repr(error), traceback=traceback.format_exc())
            return None
        self._events.add(
            "task-succeeded", task_id, result=repr(report.text[:RESULT_CHARS]), runtime=time.monotonic() - start
        )
        return report

    def _send_on(self, links: list[Signature]) -> None:
        try:
            send(self._store, [chain(links[::-1])])
        except RedisError as error:
            log.warning("left the rest of a chain to be recovered: %s", error)

    def _call_back(self, chord: Signature | None, work: Callable[[], Reported], parent: str) -> None:
        """Here and now, since a trip through the broker costs as much as the callback's work."""
        if not chord:  # there is no id under which Flower could show it
            work()
            return
        name, options = chord["task"], chord["options"]
        self._announce(options["task_id"], name, options["argsrepr"], options["root_id"], parent)
        state.total_count[name] += 1
        state.all_total_count[0] += 1
        self._traced(options["task_id"], work)
