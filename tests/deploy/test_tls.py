"""Redis behind TLS, with client certificates and an ACL user."""

import re
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
from kombu.exceptions import OperationalError

from orchestra import Client, ClusterError, InputError
from orchestra.cluster.ledger.store import Store, key, plain_errors
from orchestra.cluster.transport.app import make_app
from tests.support.cluster import Site, answers, certificate, depots, free_port, need, questions, read_jsonl
from tests.support.dashboard import Dashboard
from tests.support.waiting import wait_for

MARK = "Xyzzy"  # survives any encoding of the password
PASSWORD = f"{MARK}@:/?#%41;&+ é$[{MARK}"
DOCS = (Path(__file__).parents[2] / "docs/redis.md").read_text("utf-8")
RULE = re.search(r"^ACL SETUSER orchestra on >PASSWORD (.*)", DOCS, re.MULTILINE)[1].replace("&/0.", "&/2.")
USERS = {
    "orchestra": RULE,
    "admin": "~* &* +@all",
    "no-info": f"{RULE} -info",
    "no-hset": f"{RULE} -hset",
    "no-scripts": f"{RULE} -evalsha",
    "no-channels": f"{RULE} resetchannels &/*",
}


class SecureRedis(Site):
    def __init__(self, folder):
        super().__init__(folder)
        self.port, self.trusted = free_port(), certificate(folder, "redis")
        self.identity = f"ssl_certfile={certificate(folder, 'client')}&ssl_keyfile={folder / 'client.key'}"
        (folder / "redis.conf").write_text(
            f"bind 127.0.0.1\nport 0\ntls-port {self.port}\ntls-cert-file redis.crt\ntls-key-file redis.key\n"
            "tls-ca-cert-file client.crt\nuser default off\n"
            + "".join(f'user {name} on ">{PASSWORD}" {rule}\n' for name, rule in USERS.items()),
            "utf-8",
        )
        self.spawn(need("redis-server"), "redis.conf")
        wait_for(lambda: answers(self.url()), "Redis")

    def url(self, password=PASSWORD, host="127.0.0.1", query=None, user="orchestra"):
        query = f"?ssl_ca_certs={self.trusted}&{self.identity}" if query is None else query
        # A URL may hold these as they are.
        return f"rediss://{user}:{quote(password, safe=';&+$:')}@{host}:{self.port}/2{query}"


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with closing(SecureRedis(tmp_path_factory.mktemp("tls"))) as made:
        yield made


def test_a_batch_runs_over_tls_and_the_password_shows_nowhere(secure):
    secure.env["ORCHESTRA_REDIS_URL"] = secure.url()
    services = [secure.start("controller", "-vv"), secure.start("worker", "-vv")]
    store = Store(secure.url(user="admin"))
    store.redis.acl_log_reset()
    wait_for(lambda: len(store.live_members()) == 2, "the controller and the worker")
    dashboard = Dashboard(secure)
    commands = [
        secure.run("batch", *secure.write_inputs(questions(8)), "-o", "rows.jsonl", "-vv"),
        secure.run("status", "--json"),
        secure.run("health", "worker"),
        secure.run("cache", "clear"),
    ]
    pages = dashboard.celery_pages()
    ids = ",".join(map(str, secure.live_processes()))
    listed = subprocess.run([need("ps"), "-ww", "-o", "args=", "-p", ids], capture_output=True, text=True).stdout
    for service in (*services, dashboard.process):
        service.terminate()
        assert service.wait(60) == 0

    assert [row["status"] for row in read_jsonl(secure.folder / "rows.jsonl")] == ["answered"] * 8
    assert "controller" in listed
    # redis-py offers its name and version, and needs no answer.
    assert {entry["object"] for entry in store.redis.acl_log()} <= {"client|setinfo"}
    files = [secure.folder / "rows.jsonl", *(process.log for process in secure.processes)]
    for text in (
        listed,
        pages,
        *(done.stdout + done.stderr for done in commands),
        *(path.read_text() for path in files),
    ):
        assert MARK not in text


def test_the_ledger_and_the_broker_both_refuse_a_wrong_certificate(secure):
    stranger = certificate(secure.folder, "stranger")
    untrusted = [secure.url(query=query) for query in ("", f"?ssl_ca_certs={stranger}", "?ssl_cert_reqs=required")]
    for url in (*untrusted, secure.url(host="localhost")):
        with pytest.raises(ClusterError, match="certificate verify failed") as refusal:
            Store(url)
        assert MARK not in str(refusal.value)
        with make_app(url).connection_for_write() as link, pytest.raises(OperationalError, match="verify failed"):
            link.ensure_connection(max_retries=0)


def test_the_acl_rule_allows_the_care_of_our_keys_and_no_others(secure):
    client, name = Store(secure.url()).redis, key("example")
    client.set(name, "four", ex=60)
    assert client.persist(name)
    assert client.strlen(name) == 4
    assert list(client.scan_iter(name)) == [name.encode()]
    assert client.unlink(name) == 1
    assert client.zpopmin(name) == []
    for command in (["GET", "another:application"], ["FLUSHDB"], ["CONFIG", "GET", "maxmemory"]):
        with pytest.raises(ClusterError, match="ACL rule"), plain_errors():
            client.execute_command(*command)


def test_what_an_acl_denies_is_named(secure):
    assert Store(secure.url()).warnings() == []
    (warning,) = Store(secure.url(user="no-info")).warnings()
    assert "could not check" in warning
    for user in ("no-hset", "no-scripts"):
        with Client(secure.url(user=user)) as client, pytest.raises(ClusterError, match=r"ACL rule in docs/redis\.md"):
            client.submit(depots(), questions(1))
    secure.env["ORCHESTRA_REDIS_URL"] = secure.url(user="no-channels")
    assert "ACL rule in docs/redis.md" in secure.run("worker", expect=2, seconds=30).stderr
    with pytest.raises(ClusterError, match="cannot reach"):
        Store(secure.url(query=f"?ssl_ca_certs={secure.trusted}"))  # with no certificate of its own


@pytest.mark.parametrize("command", ["controller", "worker"])
def test_a_wrong_password_is_named_and_not_shown(secure, command):
    secure.env["ORCHESTRA_REDIS_URL"] = secure.url(f"not {PASSWORD}")
    said = secure.run(command, expect=2).stderr

    assert "refused the password" in said
    assert MARK not in said


@pytest.mark.parametrize(
    "shape",
    [
        "redis://:{port}/{mark}@127.0.0.1:{port}/0",
        "redis://:{port}?{mark}@127.0.0.1:{port}/0",
        "redis://:{port}#{mark}@127.0.0.1:{port}/0",
        "redis://:{mark}/@127.0.0.1:{port}/0",
        "redis://:[{mark}@127.0.0.1:{port}/0",
        "redis://:{mark}@127.0.0.1:{port}/0?ssl_ca_certs=redis.crt",
        "rediss://:{mark}@127.0.0.1:{port}/0?ssl_ca_cert=redis.crt",
        "rediss://:{mark}@127.0.0.1:{port}/0?ssl_cert_reqs=yes",
        "rediss://:{mark}@127.0.0.1:{port}/0?ssl_ca_certs=absent.crt",
        "sentinel://:{mark}@127.0.0.1:{port}/0",
        "sentinel://:{mark}@127.0.0.1:{port}/main?master_name=main",
        "sentinel://:{mark}@127.0.0.1:{port};127.0.0.1:{port}?master_name=main",
        "sentinel://:{mark}@127.0.0.1:{port};sentinel://:other@127.0.0.1:{port}?master_name=main",
        "sentinel://127.0.0.1:{port}?master_name=main&sentinel_password=a@{mark}",
        "sentinel://127.0.0.1:{port}?master_name=main&sentinel_pasword={mark}",
    ],
)
def test_a_mistyped_url_is_refused_without_being_quoted(secure, shape):
    with pytest.raises((InputError, ClusterError), match="the Redis URL") as refusal:
        Store(shape.format(mark=MARK, port=secure.port))
    assert MARK not in str(refusal.value)
