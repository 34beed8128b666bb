"""Real Redis servers, controllers and workers, in a folder and on a port of their own."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from orchestra import Client, ClusterError, Scenario
from orchestra.cluster.ledger.store import Store
from tests.support.waiting import wait_for

ORCHESTRA = (sys.executable, "-m", "orchestra")
LEASE_S = 4
CITIES = ("Arden", "Brill", "Corvo", "Dunmore", "Elsted", "Farrow", "Garth", "Holm")


def need(program):
    """A program's path. Without it a test is skipped, except in CI."""
    if path := shutil.which(program):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, with its key beside it."""
    path = folder / f"{name}.crt"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    files = ("-subj", f"/CN={name}", "-out", path, "-keyout", path.with_suffix(".key"))
    subprocess.run([need("openssl"), *options.split(), *files], check=True, capture_output=True)
    return path


def depots(*, pinned=False, **policy):
    """A scenario of made-up depots, whose one role prefers provider `a` over `b`."""
    records = [{"id": "root", "text": "Depots"}]
    for number, city in enumerate(CITIES):
        records.append(
            {"id": city.lower(), "parent": "root", "text": f"The {city} depot stores {number + 3}00 crates."}
        )
    return Scenario(
        name="depots",
        title="Depots",
        knowledge=records,
        profiles=[{"name": "first", "provider": "a", "pin_provider": pinned}, {"name": "second", "provider": "b"}],
        roles=[{"name": "clerk", "description": "Clerk", "system_prompt": "Answer briefly.", "profile": "first"}],
        policy=policy,
    )


def questions(count, start=0):
    """Distinct questions for `depots`, each of which takes one call."""
    return [
        f"How many crates does the {CITIES[n % len(CITIES)]} depot store (order {n}x)?"
        for n in range(start, start + count)
    ]


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


class Site:
    """A folder in which commands run. Leaving ends every process that was started in it."""

    def __init__(self, folder):
        self.folder = folder
        # Without cached bytecode, each of the many processes would compile the package anew.
        unwanted = ("ORCHESTRA_", "PYTHONDONTWRITEBYTECODE")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        self.env |= {"ORCHESTRA_LEASE_S": str(LEASE_S), "NO_PROXY": "127.0.0.1", "OPENBLAS_NUM_THREADS": "1"}
        self.env |= {"ORCHESTRA_DOCUMENT_CACHE": "off", "ORCHESTRA_EMBEDDER": "off"}
        self.processes = []

    def close(self):
        for process in self.processes:
            kill(process)

    def spawn(self, *command, env=None):
        log = self.folder / f"process-{len(self.processes)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=self.env | (env or {}),
                stdout=output,
                stderr=output,
                stdin=subprocess.DEVNULL,
            )
        process.log = log
        self.processes.append(process)
        return process

    def start(self, *args, env=None):
        return self.spawn(*ORCHESTRA, *args, env=env)

    def run(self, *args, expect=0, seconds=120, **options):
        command = [*ORCHESTRA, *map(str, args)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=seconds, **options
        )
        assert done.returncode == expect, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def write_inputs(self, asked, scenario=None):
        """Returns the two arguments of `batch` and `submit`."""
        (scenario or depots()).to_file(self.folder / "scenario.json")
        (self.folder / "questions.txt").write_text("\n".join(asked), "utf-8")
        return "scenario.json", "questions.txt"

    def use_providers(self, *entries):
        path = self.folder / "providers.json"
        path.write_text(json.dumps({"providers": entries}), "utf-8")
        self.env["ORCHESTRA_PROVIDERS"] = str(path)

    def hide_redis_server(self):
        self.env["PATH"] = str(self.folder)

    def live_processes(self):
        """The ids of all processes whose working directory is this folder, whoever started them."""
        if not Path("/proc/self/cwd").exists():
            pytest.skip("needs Linux's /proc")
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                if link.readlink().is_relative_to(self.folder):
                    found.append(int(link.parent.name))
        return found


class Cluster(Site):
    def __init__(self, folder, program="redis-server"):
        super().__init__(folder)
        self.program, self.port = need(program), free_port()
        self.url = self.env["ORCHESTRA_REDIS_URL"] = f"redis://127.0.0.1:{self.port}/0"
        self.start_redis()
        self.client = Client(self.url)
        self.store = Store(self.url)
        self.redis = self.store.redis

    def close(self):
        try:
            self.client.close()
            self.store.close()
            self.server.terminate()  # killed, it would leave behind the child that rewrites its AOF
            with suppress(subprocess.TimeoutExpired):
                self.server.wait(10)
        finally:
            super().close()

    def start_redis(self, *options):
        address = "--bind", "127.0.0.1", "--port", self.port
        self.server = self.spawn(self.program, *address, "--appendonly", "yes", "--save", "", *options)
        wait_for(lambda: answers(self.url), "Redis")

    def add_controller(self):
        return self.start("controller")

    def add_worker(self, *args, slots=8, env=None):
        return self.start("worker", "--concurrency", slots, *args, env=env)

    def launch(self, workers=1, slots=8):
        self.controller = self.add_controller()
        self.workers = [self.add_worker(slots=slots) for _ in range(workers)]
        self.await_members(workers)

    def await_members(self, workers, controllers=1):
        def present():
            status = self.client.status()
            return len(status["workers"]) == workers and len(status["controllers"]) == controllers

        wait_for(present, f"{workers} workers and {controllers} controllers")

    def submit(self, asked, scenario=None, **options):
        return self.client.submit(scenario or depots(), asked, providers=self.env.get("ORCHESTRA_PROVIDERS"), **options)

    def answer(self, asked, scenario=None, **options):
        return finished_rows(self.submit(asked, scenario, **options))

    def provider(self, name):
        return next(provider for provider in self.client.status()["providers"] if provider["name"] == name)


def finished_rows(batch, seconds=120):
    batch.wait(seconds)
    return list(batch.rows())


def answers(url):
    try:
        Store(url).close()
    except ClusterError:
        return False
    return True


def kill(process):
    process.kill()
    process.wait()
