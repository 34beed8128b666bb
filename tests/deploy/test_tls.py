"""Redis behind TLS and a password."""

import subprocess
from contextlib import closing
from urllib.parse import quote

import pytest
from kombu.exceptions import OperationalError

from orchestra import ClusterError, InputError
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.transport.canvas import make_app
from tests.support.cluster import Site, answers, free_port, need, questions, read_jsonl
from tests.support.waiting import wait_for

MARK = "Xyzzy"  # survives any encoding of the password
PASSWORD = f"{MARK}@:/?#%41;&+ é$[{MARK}"


def certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, with its key beside it."""
    path = folder / f"{name}.crt"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    files = ("-subj", f"/CN={name}", "-out", path, "-keyout", path.with_suffix(".key"))
    subprocess.run([need("openssl"), *options.split(), *files], check=True, capture_output=True)
    return path


class SecureRedis(Site):
    def __init__(self, folder):
        super().__init__(folder)
        self.port, self.trusted = free_port(), certificate(folder, "redis")
        (folder / "redis.conf").write_text(
            f"bind 127.0.0.1\nport 0\ntls-port {self.port}\ntls-cert-file redis.crt\ntls-key-file redis.key\n"
            f'tls-auth-clients no\nrequirepass "{PASSWORD}"\n',
            "utf-8",
        )
        self.spawn(need("redis-server"), "redis.conf")
        wait_for(lambda: answers(self.url()), "Redis")

    def url(self, password=PASSWORD, host="127.0.0.1", query=None):
        query = f"?ssl_ca_certs={self.trusted}" if query is None else query
        # A URL may hold these as they are.
        return f"rediss://:{quote(password, safe=';&+$:')}@{host}:{self.port}/0{query}"


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with closing(SecureRedis(tmp_path_factory.mktemp("tls"))) as made:
        yield made


def test_a_batch_runs_over_tls_and_the_password_shows_nowhere(secure):
    secure.env["ORCHESTRA_REDIS_URL"] = secure.url()
    services = [secure.start("controller", "-vv"), secure.start("worker", "-vv")]
    store = Store(secure.url())
    wait_for(lambda: len(store.live_members()) == 2, "the controller and the worker")
    commands = [
        secure.run("batch", *secure.write_inputs(questions(8)), "-o", "rows.jsonl", "-vv"),
        secure.run("status", "--json"),
        secure.run("health", "worker"),
    ]
    ids = ",".join(map(str, secure.live_processes()))
    listed = subprocess.run([need("ps"), "-ww", "-o", "args=", "-p", ids], capture_output=True, text=True).stdout
    for service in services:
        service.terminate()
        assert service.wait(60) == 0

    assert [row["status"] for row in read_jsonl(secure.folder / "rows.jsonl")] == ["answered"] * 8
    assert "controller" in listed
    files = [secure.folder / "rows.jsonl", *(process.log for process in secure.processes)]
    for text in (listed, *(done.stdout + done.stderr for done in commands), *(path.read_text() for path in files)):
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
    ],
)
def test_a_mistyped_url_is_refused_without_being_quoted(secure, shape):
    with pytest.raises((InputError, ClusterError), match="the Redis URL") as refusal:
        Store(shape.format(mark=MARK, port=secure.port))
    assert MARK not in str(refusal.value)
