"""Failovers and other kinds of server, all real."""

import socket
from contextlib import closing

import pytest
import redis

from orchestra import Client, ClusterError
from orchestra.cluster.ledger.primary import Unfit, primary_at
from orchestra.cluster.ledger.store import Store
from tests.support.cluster import Cluster, certificate, depots, finished_rows, free_port, kill, need, questions
from tests.support.dashboard import Dashboard
from tests.support.waiting import wait_for

MARK = "Xyzzy"  # in every password


@pytest.fixture
def dead_port():
    """Refuses connections, and is held so that no other server takes it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def start_server(site, *lines, sentinel=False, tls=None, password=None):
    """Returns its process, which has its `port` and a plain `redis` client."""
    port = free_port()
    folder = site.folder / str(port)
    folder.mkdir()
    settings = ["bind 127.0.0.1", f"dir {folder}", *([f"requirepass {password}"] if password else [])]
    if tls:
        settings += ["port 0", f"tls-port {port}", "tls-replication yes", "tls-auth-clients no"]
        settings += [f"tls-cert-file {tls}", f"tls-key-file {tls.with_suffix('.key')}", f"tls-ca-cert-file {tls}"]
    else:
        settings += [f"port {port}"]
    (folder / "conf").write_text("\n".join([*settings, *lines, ""]))
    server = site.spawn(need("redis-server"), folder / "conf", *["--sentinel"] * sentinel)
    server.port = port
    server.redis = redis.Redis("127.0.0.1", port, password=password, ssl=bool(tls), ssl_ca_certs=tls, protocol=2)
    ready = "Sentinel ID" if sentinel else "Ready to accept"
    wait_for(lambda: ready in server.log.read_text(), "the server")
    return server


def await_copy(replica):
    wait_for(lambda: replica.info("replication")["master_link_status"] == "up", "the replica")


def assert_one_row_each(batch, count):
    assert [(int(row.id), row.status) for row in finished_rows(batch)] == [(n + 1, "answered") for n in range(count)]


def test_a_batch_outlives_a_sentinel_failover(site, sim, dead_port):
    tls = certificate(site.folder, "redis")
    data = {"tls": tls, "password": f"{MARK}-data"}
    first = start_server(site, "repl-diskless-sync-delay 0", **data)
    second = start_server(site, f"replicaof 127.0.0.1 {first.port}", f"masterauth {MARK}-data", **data)
    await_copy(second.redis)
    watch = [f"monitor main 127.0.0.1 {first.port} 1", f"auth-pass main {MARK}-data"]
    watch = [f"sentinel {line}" for line in (*watch, "down-after-milliseconds main 2000", "failover-timeout main 3000")]
    watch.append(f"user asker on >{MARK}-ask +sentinel|master")
    sentinel = start_server(site, *watch, sentinel=True, tls=tls, password=f"{MARK}-watch")
    url = site.env["ORCHESTRA_REDIS_URL"] = (
        f"sentinel://:{MARK}-data@127.0.0.1:{dead_port}/3;sentinel://127.0.0.1:{sentinel.port}"
        f"?master_name=main&ssl=true&ssl_ca_certs={tls}&sentinel_username=asker&sentinel_password={MARK}-ask"
    )
    for wrong, cause in ((url + "x", "sentinel_password"), (url.replace("=main", "=other"), "No such master")):
        with pytest.raises(ClusterError, match=cause) as refusal:
            Store(wrong)
        assert MARK not in str(refusal.value)

    site.use_providers(sim.config("a"), sim.config("b"))
    sim.set("a", latency_s=0.2)
    site.start("controller", "-vv"), site.start("worker", "--concurrency", 4, "-vv")
    dashboard = Dashboard(site)
    with Client(url) as client:
        batch = client.submit(depots(pinned=True), questions(40), providers=site.env["ORCHESTRA_PROVIDERS"])
        wait_for(lambda: len(sim.calls) >= 8, "some calls")
        kill(first)
        assert len(sim.calls) < 40
        assert_one_row_each(batch, 40)

        assert second.redis.info("keyspace").keys() == {"db3"}
        assert batch.id in dashboard.http.get("/batches").text
        shown = dashboard.celery_pages() + site.run("status").stdout
        kill(sentinel)
        assert_one_row_each(client.submit(depots(), questions(2, 40), providers=site.env["ORCHESTRA_PROVIDERS"]), 2)
    logs = "".join(process.log.read_text() for process in site.processes)
    assert MARK not in shown + logs
    assert "Traceback" not in logs


def test_a_batch_outlives_a_demoted_primary_on_valkey(tmp_path, sim, dead_port):
    with closing(Cluster(tmp_path, "valkey-server")) as cluster:
        cluster.use_providers(sim.config("a"), sim.config("b"))
        sim.set("a", latency_s=0.2)
        dashboard = Dashboard(cluster)
        cluster.launch(slots=4)
        batch = cluster.submit(questions(30), depots(pinned=True))
        wait_for(lambda: len(sim.calls) >= 8, "some calls")
        admin = redis.Redis("127.0.0.1", cluster.port)
        admin.replicaof("127.0.0.1", dead_port)
        logs = [process.log for process in (cluster.controller, *cluster.workers)]
        wait_for(lambda: all("cannot be used" in log.read_text() for log in logs), "both to say that they wait")
        admin.replicaof("NO", "ONE")

        assert_one_row_each(batch, 30)
        assert len(sim.calls) == 30
        assert batch.id in dashboard.http.get("/batches").text
        assert dashboard.celery_pages()
        assert not any("Traceback" in log.read_text() for log in logs)


def test_a_failover_that_loses_the_last_writes_loses_no_row(cluster, sim):
    admin = redis.Redis("127.0.0.1", cluster.port)
    admin.config_set("repl-diskless-sync-delay", 0)
    replica = start_server(cluster, f"replicaof 127.0.0.1 {cluster.port}", "repl-diskless-sync-delay 0")
    await_copy(replica.redis)
    cluster.use_providers(sim.config("a"), sim.config("b"))
    sim.set("a", latency_s=0.2)
    cluster.launch(slots=4)
    batch = cluster.submit(questions(40), depots(pinned=True))
    wait_for(lambda: len(sim.calls) >= 8, "some calls")
    replica.redis.replicaof("NO", "ONE")
    copied = len(sim.calls)
    wait_for(lambda: len(sim.calls) >= copied + 12, "calls that the replica never hears of")
    # The address goes on with the replica's older data.
    admin.replicaof("127.0.0.1", replica.port)
    await_copy(admin)
    admin.replicaof("NO", "ONE")

    assert_one_row_each(batch, 40)
    assert len(sim.calls) > 40


def test_each_way_to_meet_a_demoted_primary_breaks_the_connection(site, dead_port):
    server = start_server(site)
    pool = primary_at(f"redis://127.0.0.1:{server.port}").pool()
    blocked, queued, plain, scripted, relayed, reading, stale, alone = links = [pool.get_connection() for _ in range(8)]

    def refused(link, *command, because):
        with pytest.raises(Unfit, match=because):
            if command:
                link.send_command(*command)
            link.read_response()

    server.redis.config_set("min-replicas-to-write", 1)
    refused(alone, "EVAL", "redis.call('SET', 'k', 1)", 0, because="NOREPLICAS")
    server.redis.config_set("min-replicas-to-write", 0)
    blocked.send_command("BRPOP", "queue", 0)
    for command in (["MULTI"], ["SET", "k", 1]):
        queued.send_command(*command)
        queued.read_response()
    wait_for(lambda: server.redis.info("clients")["blocked_clients"], "the blocked pop")
    server.redis.replicaof("127.0.0.1", dead_port)

    refused(blocked, because="UNBLOCKED")
    refused(queued, "EXEC", because="READONLY")
    refused(plain, "SET", "k", 1, because="READONLY")
    refused(scripted, "EVAL", "redis.call('SET', 'k', 1)", 0, because="READONLY")
    refused(relayed, "EVAL", "error(redis.pcall('SET', 'k', 1))", 0, because="READONLY")
    server.redis.config_set("replica-serve-stale-data", "no")
    refused(stale, "GET", "k", because="MASTERDOWN")
    reading._role_due = 0
    refused(reading, "GET", "k", because="replica")
    assert not any(link.is_connected for link in links)


def test_a_name_that_moves_to_the_new_primary_is_followed(site, monkeypatch, dead_port):
    old = start_server(site)
    start_server(site, "bind 127.0.0.2", f"port {old.port}")
    hosts, resolve = {"primary.test": "127.0.0.1"}, socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: resolve(hosts.get(host, host), *rest))
    store = Store(f"redis://primary.test:{old.port}")
    store.exchange([("PING",)])
    old.redis.replicaof("127.0.0.1", dead_port)
    hosts["primary.test"] = "127.0.0.2"

    assert store.redis.pipeline().set("a", 1).incr("a").execute() == [True, 2]
    assert store.exchange([("GET", "a"), ("INCR", "a")]) == [b"2", 3]


def test_a_server_that_cannot_be_a_ledger_is_refused_with_the_cause(site):
    bus = free_port()
    clustered = start_server(site, "cluster-enabled yes", f"cluster-port {bus}")
    replica = start_server(site, f"replicaof 127.0.0.1 {clustered.port}")
    sentinel = start_server(site, sentinel=True)
    for server, database, cause in (
        (clustered, 0, "Cluster mode"),
        (clustered, 1, "Cluster mode|DB index"),  # Valkey 9 may have several databases in that mode
        (replica, 0, "read-only replica"),
        (sentinel, 0, "sentinel://"),
    ):
        with pytest.raises(ClusterError, match=cause):
            Store(f"redis://127.0.0.1:{server.port}/{database}")
