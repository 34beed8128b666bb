"""A private cluster on this machine: Redis, a controller and workers, with their state in `.orchestra/`."""

from __future__ import annotations

import json
import os
import secrets
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from orchestra.cluster.client.batch import control
from orchestra.cluster.ledger.store import Store, key, plain_errors
from orchestra.cluster.ledger.view import ClusterView
from orchestra.errors import ClusterError
from orchestra.local.archive import Archive, archived_ids, discard
from orchestra.local.launch import (
    ADDRESS,
    ARCHIVE_VARIABLE,
    JOURNAL_VARIABLE,
    PORT_VARIABLE,
    STATE,
    ProcessSettings,
    controller_command,
    fake_server_command,
    flower_command,
    redis_program,
    worker_command,
)
from orchestra.local.named_states import NamedStates, saved_files
from orchestra.local.processes import POLL_S, Child
from orchestra.local.standby import Standbys
from orchestra.providers.room import CEILING, timeout_for

START_S = 60
STOP_S = 20  # for Redis to save its data, and for a worker to save its last replies
FLOWER_STOP_S = 2  # to remove the uploads and exports that it holds
SAVE_EVERY_S = 2
_LOCK = STATE / "lock"
_DATA = STATE / "redis"


def has_stored_batches() -> bool:
    return _DATA.is_dir() and redis_program() is not None


def has_archive() -> bool:
    return bool(archived_ids() or saved_files())


def running_url(*, lasting: bool = False) -> str | None:
    """The URL of the private cluster running in this folder. `lasting` asks for one that does not end with a batch."""
    if not ADDRESS.exists():
        return None
    try:
        with FileLock(_LOCK, timeout=0):
            return None
    except Timeout:
        address = json.loads(ADDRESS.read_text("utf-8"))
        return address["url"] if address["lasting"] or not lasting else None


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text, "utf-8")


class LocalStack:
    """Entering starts Redis; `start_services` adds the rest; leaving ends them all."""

    def __init__(self, *, lasting: bool = False, standbys: Standbys | None = None) -> None:
        self._standbys = standbys
        self.is_durable = redis_program() is not None
        self._lasting = lasting
        self._port = _free_port()
        self._lock = FileLock(_LOCK, timeout=1)
        self._redis: Child | None = None
        self._workers: list[Child] = []
        self._others: list[Child] = []
        self._longest_call_s = 0.0
        self._rows_done: dict[str, int] = {}
        self._archive: Archive | None = None
        self._named: NamedStates | None = None
        self._save_at = 0.0

    def __enter__(self) -> LocalStack:
        (STATE / "logs").mkdir(parents=True, exist_ok=True)
        (STATE / ".gitignore").write_text("*\n", "utf-8")
        try:
            self._lock.acquire()
        except Timeout:
            raise ClusterError(
                f"another command is using {STATE.resolve()}: wait for it, work in another folder, "
                "or run `orchestra up` to share one cluster"
            ) from None
        try:
            self._start_redis()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for child in (*self._workers, *self._others):
                if child.name == "flower":
                    child.stop(FLOWER_STOP_S)
                else:
                    child.kill()
            if self._redis:
                try:
                    if self._redis.is_running:
                        self.save()
                finally:
                    self._redis.stop(STOP_S)
        finally:
            ADDRESS.unlink(missing_ok=True)
            self._lock.release()

    def restore(self, batch_ids: Iterable[str] | None = None) -> None:
        """Bring back batches, by default all, that earlier commands finished without a real Redis."""
        for batch_id in archived_ids() if batch_ids is None else batch_ids:
            if self._archive and self._archive.restore(batch_id) and self.is_durable:
                discard(batch_id)

    def save(self) -> None:
        if self._archive and self._named and not self.is_durable:
            self._named.catch_up()
            self._archive.catch_up()
        self._save_at = time.monotonic() + SAVE_EVERY_S

    def start_services(self, settings: ProcessSettings, workers: int, concurrency: int) -> None:
        timeouts = [provider["timeout_s"] or timeout_for(CEILING) for provider in settings.providers]
        self._longest_call_s = max(timeouts, default=0)
        self._others.append(self._child("controller", controller_command(), settings))
        self._workers += [
            self._child(f"worker-{at + 1}", worker_command(concurrency), settings) for at in range(workers)
        ]

    def start_flower(self, settings: ProcessSettings, port: int) -> None:
        self._others.append(self._child("flower", flower_command("127.0.0.1", port), settings))

    def pause_all(self) -> None:
        """So that what an earlier command left unfinished spends nothing unasked."""
        for batch in ClusterView.read(self.store).batches:
            control(self.store, batch, "pause")

    def keep_alive(self) -> None:
        """Restart what has died. Raises ClusterError where that would not help."""
        self._keep_redis_alive()
        self._check_disk()
        self._forgive_deaths()
        if time.monotonic() > self._save_at:
            self.save()
        try:
            for child in (*self._workers, *self._others):
                child.keep_alive()
        except ClusterError:
            self.drain()
            raise

    def await_idle(self) -> None:
        """After a pause: wait until the calls in flight have ended, and their rows are stored."""
        while any(queue.load for queue in ClusterView.read(self.store).queues.values()):
            self.keep_alive()
            time.sleep(0.1)

    def drain(self) -> None:
        """Let the calls in flight end, so that none is paid for twice. Another Ctrl-C cuts that short."""
        with suppress(KeyboardInterrupt):
            for worker in self._workers:
                worker.ask_to_stop()
            deadline = time.monotonic() + self._longest_call_s + STOP_S
            while any(worker.is_running for worker in self._workers) and time.monotonic() < deadline:
                self._keep_redis_alive()
                self._check_disk()
                time.sleep(0.1)

    def _keep_redis_alive(self) -> None:
        if self._redis and not self._redis.is_running:
            if not self.is_durable:
                raise self._redis.failure()
            self._redis.keep_alive()

    def _check_disk(self) -> None:
        """A Redis that cannot write stays up, and refuses writes and pings with MISCONF."""
        try:
            with plain_errors():
                self.store.redis.ping()
        except ClusterError as refusal:
            if "MISCONF" not in str(refusal):
                raise
            cause = str(refusal).rpartition(": ")[2]
            raise ClusterError(
                f"Redis cannot write to disk, in {_DATA.resolve()}: {cause}. Mend that, and run the command again"
            ) from None

    def _forgive_deaths(self) -> None:
        """While rows finish, the deaths are not a loop."""
        children = list(filter(None, (self._redis, *self._workers, *self._others)))
        if not any(child.deaths for child in children):
            return
        before, self._rows_done = self._rows_done, {}
        for batch in ClusterView.read(self.store, before).batches.values():
            most = max(batch.count("done"), before.get(batch.id, 0))  # a Redis that dies may lose some
            if batch.state != "finished":
                self._rows_done[batch.id] = most
            if most > before.get(batch.id, 0):
                for child in children:
                    child.deaths = 0

    def _child(self, name: str, command: list[str], settings: ProcessSettings) -> Child:
        journalling = {} if self.is_durable or self._lasting else {JOURNAL_VARIABLE: "1"}
        archiving = {} if self.is_durable else {ARCHIVE_VARIABLE: "1"}
        environment = settings.environment() | journalling | archiving
        return Child(name, command, environment, STATE / "logs" / f"{name}.log", self._standbys)

    def _start_redis(self) -> None:
        if program := redis_program():
            password = secrets.token_hex(16)
            _DATA.mkdir(mode=0o700, exist_ok=True)
            config = STATE / "redis.conf"
            access = f"bind 127.0.0.1\nport {self._port}\nrequirepass {password}\n"
            # Redis acts on SIGTERM only `hz` times a second.
            _write_private(config, f'{access}dir {_DATA}\nappendonly yes\nsave ""\nhz 100\n')
            command, url = [program, str(config)], f"redis://:{password}@127.0.0.1:{self._port}/0"
        else:
            command, url = fake_server_command(), f"redis://127.0.0.1:{self._port}/0"
        environment = os.environ | {PORT_VARIABLE: str(self._port)}
        self._redis = Child("Redis", command, environment, STATE / "logs" / "redis.log", self._standbys)
        self.store = self._connect(self._redis, url)
        self._archive, self._named = Archive(self.store), NamedStates(self.store)
        self._named.restore(for_good=self.is_durable)
        # Whoever is listed ended with the last run, so their leases need not be waited out.
        self.store.redis.delete(key("members"), key("member_expiry"), key("sweep"))
        self.store.redis.zunionstore(key("leases"), {key("leases"): 0})
        for desk in self.store.redis.smembers(key("desks")):
            self.store.redis.hdel(key("desk", desk.decode()), "holder")
        _write_private(ADDRESS, json.dumps({"url": url, "lasting": self._lasting}))

    def _connect(self, server: Child, url: str) -> Store:
        deadline = time.monotonic() + START_S
        while server.is_running and not _is_listening(self._port) and time.monotonic() < deadline:
            time.sleep(POLL_S)
        while True:
            if not server.is_running:
                raise server.failure()
            try:
                return Store(url, on_outage=self._keep_redis_alive)
            except ClusterError:
                if time.monotonic() > deadline:
                    raise
