import asyncio
import time

from celery import Celery
from prometheus_client import generate_latest
from tornado.ioloop import IOLoop

from orchestra.web import events


def test_tasks_pending_events_and_departed_workers_are_forgotten(monkeypatch):
    monkeypatch.setattr(events, "MAX_TASKS", 10)
    monkeypatch.setattr(events, "MAX_PENDING_EVENTS", 40)

    async def flood():
        kept = events.BoundedEvents(Celery(set_as_current=False), IOLoop.current())

        def send(kind, worker, **fields):
            now = time.time()
            kept.on_event(
                {"type": kind, "hostname": worker, "timestamp": now, "local_received": now, "clock": 1, **fields}
            )

        for number in range(100):
            send("task-received", "departed", uuid=str(number), name="answer")
        await asyncio.sleep(0)
        send("worker-offline", "departed")
        send("worker-heartbeat", "staying", freq=600)
        await asyncio.sleep(0)
        return kept

    kept, inspected = asyncio.run(flood()), {"departed": {}, "staying": {}}
    assert kept.state.counter["departed"]["task-received"] == 40
    assert len(kept.state.tasks) == 10
    kept.sweep(inspected)
    assert b'worker="departed"' in generate_latest()
    kept.sweep(inspected)
    assert b'worker="departed"' not in generate_latest()
    assert list(kept.state.workers) == list(kept.state.counter) == list(inspected) == ["staying"]
