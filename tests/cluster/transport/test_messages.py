"""Our messages are those of Celery's own canvas."""

import json
import re
from base64 import b64decode

import celery
import pytest
import redis

from orchestra.cluster.transport import messages
from orchestra.cluster.transport.app import make_app

QUEUES = ("a", "b", "c", "d", "last")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def ours(name):
    return messages.signature(f"task.{name}", ("batch:0", name, 1), name, f"Ünïcode 🚚 {name}")


def theirs(app, name, root):
    options = {"queue": name, "argsrepr": f"Ünïcode 🚚 {name}", "kwargsrepr": "{}", "root_id": root}
    return app.signature(f"task.{name}", ("batch:0", name, 1), options=options, immutable=True)


def without_replies(fields):
    """Nobody waits for a task's result."""
    return {name: value for name, value in fields.items() if name != "reply_to"}


def comparable(texts):
    """With each id replaced by its number, so that only what shares an id matters."""
    found = [json.loads(text, object_hook=without_replies) for text in texts]
    for message in found:
        message["body"] = json.loads(b64decode(message["body"]), object_hook=without_replies)
        for name in ("delivery_tag", "argsrepr", "kwargsrepr"):  # any tag will do, and the others repeat headers
            message["properties"].pop(name, None)
    ids = {}
    text = json.dumps(found, sort_keys=True)
    return json.loads(UUID.sub(lambda match: str(ids.setdefault(match[0], len(ids))), text))


def queued(cluster):
    return [text for queue in QUEUES for text in iter(lambda queue=queue: cluster.redis.rpop(queue), None)]


@pytest.fixture
def app(cluster):
    with make_app(cluster.url) as app:
        app.conf.result_backend = "cache+memory://"  # Celery starts no chord without one
        yield app


def test_a_round_of_any_shape_is_the_chord_that_celery_would_publish(cluster, app):
    for shape in ([], ["a"], ["ab"], ["a", "b", "a"], ["abc", "d"], ["a", "bc", "dab"]):
        root = celery.uuid()
        chains = [[theirs(app, name, root) for name in names] for names in shape]
        header = [celery.chain(*links) if links[1:] else links[0] for links in chains]
        callback = theirs(app, "last", root)
        (celery.chord(header, callback, app=app) if header else callback).apply_async(task_id=root)
        expected = queued(cluster)

        messages.send(cluster.store, messages.chord([list(map(ours, names)) for names in shape], ours("last")))

        assert len(expected) == max(1, len(shape))
        assert comparable(queued(cluster)) == comparable(expected)


def test_a_chain_goes_on_as_celery_would_send_it(cluster, app):
    (first,) = messages.chord([list(map(ours, "abc"))], ours("last"))
    links = json.loads(b64decode(json.loads(first.text)["body"]))[2]["chain"]
    while links:
        messages.send(cluster.store, [messages.chain(links[::-1])])
        sent = queued(cluster)
        app.signature(links.pop()).apply_async(chain=links or None)
        assert comparable(sent) == comparable(queued(cluster))


def test_chords_are_sent_with_one_command_for_each_queue_and_a_refusal_is_raised(cluster):
    chords = [message for _ in range(5) for message in messages.chord([[ours("a")], [ours("b")]], ours("last"))]
    messages.send(cluster.store, chords)

    assert cluster.redis.info("commandstats")["cmdstat_lpush"]["calls"] == 2
    assert queued(cluster) == [message.text for message in chords[::2] + chords[1::2]]
    cluster.redis.config_set("maxmemory", 1)
    with pytest.raises(redis.OutOfMemoryError):
        messages.send(cluster.store, chords)
