"""The compose files, without a Docker engine: as Compose reads them, and with their commands run as processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.transitions import Ledger
from orchestra.cluster.ledger.view import Member
from orchestra.cluster.scheduling.membership import Heartbeat
from tests.support.cluster import ORCHESTRA, answers, free_port, kill, need, read_jsonl
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
SECRETS = {"REDIS_PASSWORD": "5ecret0fredis", "ORCHESTRA_FLOWER_LOGIN": "operator:5ecret0fflower"}
KEYS = {"OPENAI_API_KEY": "key-a", "ANTHROPIC_API_KEY": "key-b"}


@pytest.fixture
def compose_config(tmp_path):
    def run(variables, *files):
        (tmp_path / "env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        options = [f"--file={name}" for name in ("docker-compose.yml", *files)]
        return subprocess.run(
            [*compose, f"--env-file={tmp_path / 'env'}", *options, "config", "--format=json"],
            cwd=ROOT,
            env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
            capture_output=True,
            text=True,
        )

    compose = ["docker", "compose"]
    if not shutil.which("docker") or subprocess.run([*compose, "version"], capture_output=True).returncode:
        compose = [need("docker-compose")]
    return run


def services_of(config):
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


def keys_of(service):
    return {name: value for name, value in service["environment"].items() if name.endswith("_KEY") and value}


def test_only_flower_is_published_and_only_workers_hold_keys(compose_config):
    services = services_of(compose_config(SECRETS | KEYS))

    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())]
    assert published == [("flower", "127.0.0.1")]
    assert {name: keys_of(service) for name, service in services.items() if keys_of(service)} == {"worker": KEYS}
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert len({services[name]["image"] for name in ("controller", "worker", "flower")}) == 1
    assert [(volume["type"], volume["target"]) for volume in services["redis"]["volumes"]] == [("volume", "/data")]
    # A fixed name would forbid --scale, and a shared host name would let one worker pass another's health check.
    assert not {"container_name", "hostname"} & set(services["worker"])


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_password(compose_config, missing):
    config = compose_config(SECRETS | {missing: ""})

    assert config.returncode != 0
    assert missing in config.stderr


def test_each_providers_worker_holds_only_its_own_key(compose_config):
    services = services_of(compose_config(SECRETS | KEYS, "deploy/per-provider.yml"))

    assert services["worker"]["scale"] == 0
    assert keys_of(services["worker-a"]) == {"OPENAI_API_KEY": "key-a"}
    assert keys_of(services["worker-b"]) == {"ANTHROPIC_API_KEY": "key-b"}
    for name in ("worker-a", "worker-b"):
        assert services[name].get("scale", 1) == 1
        for shared in ("volumes", "healthcheck", "stop_grace_period", "depends_on"):
            assert services[name][shared] == services["worker"][shared]


def test_a_proxy_and_a_company_certificate_reach_every_worker(compose_config):
    company = {"HTTPS_PROXY": "http://proxy.example:3128", "CA_FILE": "./company.pem"}
    services = services_of(compose_config(SECRETS | company, "deploy/per-provider.yml"))

    for worker in (services[name] for name in ("worker", "worker-a", "worker-b")):
        mounted = {volume["target"]: volume["source"] for volume in worker["volumes"]}
        assert mounted[worker["environment"]["SSL_CERT_FILE"]] == str(ROOT / "company.pem")
        assert worker["environment"]["HTTPS_PROXY"] == company["HTTPS_PROXY"]
    assert not services_of(compose_config(SECRETS))["worker"]["environment"]["SSL_CERT_FILE"]


class Stack:
    """Runs the services of docker-compose.yml as processes. Only addresses and mounted paths differ."""

    def __init__(self, site):
        self.site, self.redis_port = site, free_port()
        text = re.sub(
            r"\$\$|\$\{(\w+):(?:[-?]([^}]*)|\+[^}]*)\}",
            lambda found: SECRETS.get(found[1], found[2] or "") if found[1] else "$",
            (ROOT / "docker-compose.yml").read_text(),
        )
        local = {
            "5555": str(free_port()),
            "@redis:6379": f"@127.0.0.1:{self.redis_port}",
            "0.0.0.0": "127.0.0.1",
            "/etc/orchestra": str(ROOT / "deploy"),
        }
        text = re.sub("|".join(map(re.escape, local)), lambda found: local[found[0]], text)
        self.services = yaml.safe_load(text)["services"]

    def environment(self, name):
        return {variable: value for variable, value in self.services[name]["environment"].items() if value is not None}

    def start(self, name, *more):
        service = self.services[name]
        command = [*service.get("entrypoint", ORCHESTRA), *service["command"], *more]
        return self.site.spawn(*command, env=self.environment(name))

    def is_healthy(self, name):
        _, program, *arguments = self.services[name]["healthcheck"]["test"]
        here = {"orchestra": ORCHESTRA, "python": [sys.executable], "redis-cli": [program, "-p", self.redis_port]}
        return self.site.spawn(*here[program], *arguments, env=self.environment(name)).wait(60) == 0


def test_the_compose_files_commands_answer_a_batch_pass_their_checks_and_drain(site):
    need("redis-server")
    stack = Stack(site)
    site.env |= stack.environment("cli")
    url = site.env["ORCHESTRA_REDIS_URL"]
    assert "unhealthy: cannot reach Redis" in site.run("health", "worker", expect=1).stderr

    stack.start("redis", "--bind", "127.0.0.1", "--port", stack.redis_port)
    wait_for(lambda: stack.is_healthy("redis"), "Redis")
    store = Store(url)
    assert not answers(f"redis://127.0.0.1:{stack.redis_port}/0")
    assert store.redis.config_get("appendonly", "maxmemory-policy") == {
        "appendonly": "yes",
        "maxmemory-policy": "noeviction",
    }

    controller, flower = stack.start("controller"), stack.start("flower")
    wait_for(store.live_members, "the controller")
    stranger = Member("worker-1-abcd@another-host", "worker")
    elsewhere = Heartbeat(Ledger(store, stranger.name), lambda: stranger)
    elsewhere.start()
    assert stack.is_healthy("controller")
    assert not stack.is_healthy("worker")
    elsewhere.stop()

    workers = [stack.start("worker") for _ in range(2)]
    wait_for(lambda: len(store.live_members()) == 3, "both workers")
    assert stack.is_healthy("worker")
    wait_for(lambda: flower.poll() is not None or stack.is_healthy("flower"), "Flower")
    assert flower.poll() is None, flower.log.read_text()

    asked = ROOT / "scenarios" / "support_kb.questions.jsonl"
    site.run("batch", "support_kb", asked, "-o", "rows.jsonl")
    rows = read_jsonl(site.folder / "rows.jsonl")
    assert [row["question"] for row in rows] == [row["question"] for row in read_jsonl(asked)]
    assert any(row["status"] == "answered" and row["sources"] for row in rows)

    for drained in (controller, workers[0]):
        drained.terminate()
        assert drained.wait(60) == 0
    assert not stack.is_healthy("controller")
    kill(workers[1])
    wait_for(lambda: not store.live_members(), "the killed worker's lease to lapse")
    assert not stack.is_healthy("worker")
    assert not any("5ecret" in process.log.read_text() for process in site.processes)
