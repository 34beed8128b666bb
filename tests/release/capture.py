"""Stores a sample of today's formats: python -m tests.release.capture tests/release/stored/VERSION

Run it once for each new format version. Earlier samples never change.
"""

import base64
import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from orchestra.cluster.ledger.store import PREFIX, key
from tests.support.cluster import Cluster, depots, finished_rows, kill, questions
from tests.support.provider_sim import ProviderSim
from tests.support.waiting import wait_for

TEN_YEARS_MS = 3650 * 24 * 3600 * 1000
READ = {
    "string": lambda redis, name: [redis.get(name)],
    "hash": lambda redis, name: [part for pair in redis.hgetall(name).items() for part in pair],
    "list": lambda redis, name: redis.lrange(name, 0, -1),
    "set": lambda redis, name: sorted(redis.smembers(name)),
    "zset": lambda redis, name: [
        part for member, score in redis.zrange(name, 0, -1, withscores=True) for part in (b"%d" % score, member)
    ],
}
WRITE = {"string": "SET", "hash": "HSET", "list": "RPUSH", "set": "SADD", "zset": "ZADD"}


def dump(redis):
    """Commands that restore the ledger, without the search index, which is rebuilt."""
    for name in sorted(redis.scan_iter(f"{PREFIX}*")):
        if not name.decode().startswith(key("index")):
            kind = redis.type(name).decode()
            yield [WRITE[kind], name.decode(), *map(_as_json, READ[kind](redis, name))]


def restore(redis, path):
    for line in path.read_text("utf-8").splitlines():
        parts = json.loads(line)
        redis.execute_command(*(base64.b64decode(part["base64"]) if isinstance(part, dict) else part for part in parts))


def _as_json(value):
    if value.isdigit() and len(value) in (13, 16):  # a time, in ms or µs: make it past on any machine's clock
        return str(int(value) - TEN_YEARS_MS * 10 ** (len(value) - 13))
    return value.decode() if value.isascii() else {"base64": base64.b64encode(value).decode()}


def capture(cluster, sim):
    """A finished batch, and a paused one with rows, parked questions and questions not yet admitted."""
    cluster.use_providers(sim.config("a"), sim.config("b"))
    cluster.launch(slots=2)
    asked = [
        {"id": "007", "question": questions(1)[0], "expected": "300", "Team": "Sales"},
        {"id": "008", "question": "Describe the Brill depot, then compare it with the Corvo depot."},
        {"id": "009", "question": "Who is the founder?"},
    ]
    finished = cluster.submit(asked, max_cost=1)
    finished_rows(finished)
    cluster.run("results", finished.id, "-o", "results.jsonl")
    cluster.run("episodes", finished.id, "-o", "episodes.jsonl")
    depots().to_file(cluster.folder / "scenario.yaml")

    sim.set("a", latency_s=1)
    earlier = len(sim.calls)
    paused = cluster.submit(questions(6, start=1))
    wait_for(lambda: len(sim.calls) == earlier + 2, "two calls")
    paused.pause()
    wait_for(lambda: not cluster.redis.keys(key("queue", "*", "load")), "the queues to empty")
    for process in (cluster.controller, *cluster.workers):
        kill(process)
    cluster.redis.delete(key("members"), key("member_expiry"))
    (cluster.folder / "redis.jsonl").write_text("".join(f"{json.dumps(c)}\n" for c in dump(cluster.redis)), "utf-8")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster, ProviderSim() as sim:
        capture(cluster, sim)
        for name in ("redis.jsonl", "results.jsonl", "episodes.jsonl", "scenario.yaml"):
            shutil.copy(cluster.folder / name, target)
