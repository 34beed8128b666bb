"""The direct client against replies written byte by byte: framing, keep-alive, redirects and proxies."""

import json
import select
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError
from tests.support import cluster as support
from tests.support.provider_requests import make_request
from tests.support.provider_shapes import completion_body
from tests.support.waiting import wait_for

BODY = json.dumps(completion_body("openai", "Sí.", "stop", (9, 2), []), ensure_ascii=False).encode()
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = b"transfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n" % (len(BODY), BODY)


def reply(*headers, status=200, body=BODY):
    return "\r\n".join([f"HTTP/1.1 {status} OK", *headers, f"content-length: {len(body)}", "\r\n"]).encode() + body


class Call(NamedTuple):
    line: str
    headers: dict
    body: bytes
    port: int


class Server(ThreadingHTTPServer):
    """Sends each of `replies` in turn, and then the last again. As a proxy, it opens tunnels on this machine."""

    def __init__(self, replies, hangs_up, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.replies, self.hangs_up, self.calls, self.hung_up = list(replies), hangs_up, [], 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def connections(self):
        return len({call.port for call in self.calls})

    def close_request(self, request):
        super().close_request(request)
        self.hung_up += 1


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self._note_call()
        replies = self.server.replies
        self.close_connection = self.server.hangs_up
        with suppress(OSError):
            self.wfile.write(replies.pop(0) if replies[1:] else replies[0])

    do_GET = do_POST

    def do_CONNECT(self):
        self._note_call()
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far, suppress(OSError):
            self.wfile.write(OK + b"\r\n")
            other = {far: self.connection, self.connection: far}
            while (ready := select.select(list(other), [], [], 5)[0]) and (data := ready[0].recv(65536)):
                other[ready[0]].sendall(data)

    def _note_call(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.calls.append(Call(f"{self.command} {self.path}", self.headers, body, self.client_address[1]))


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return support.certificate(tmp_path_factory.mktemp("tls"), "server")


@pytest.fixture
def serve(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls, servers = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))

    def serve(*replies, hangs_up=False, scheme="http"):
        servers.append(Server(replies or [reply()], hangs_up, tls if scheme == "https" else None))
        return servers[-1]

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def client_of(server, **fields):
    return build_provider(ProviderConfig(name="a", model="openai/sim", api_base=server.url, timeout_s=10, **fields))


def ask(client, times=1):
    assert [client.complete(make_request()).content for _ in range(times)] == ["Sí."] * times


def failure_of(server):
    with pytest.raises(ProviderError) as caught:
        ask(client_of(server))
    return caught.value


WHOLE = {
    "chunks": OK + CHUNKED + b"\r\n",
    "chunks and a trailer": OK + CHUNKED + b"content-encoding: gzip\r\n\r\n",
    "chunks and a length": OK + b"content-length: 1\r\n" + CHUNKED + b"\r\n",
    "a padded chunk size": OK + CHUNKED.replace(b"\r\n{", b"  \r\n{") + b"\r\n",
    "interim replies": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\ncontent-encoding: gzip\r\n\r\n" + reply(),
    "bare line feeds": reply("a: b").replace(b"\r\n", b"\n"),
    "a folded header": reply("a: b", " c"),
    "an offer to upgrade": reply("upgrade: h2", "connection: upgrade"),
    "no reason": reply().replace(b" OK", b""),
    "latin-1": reply("content-type: application/json; charset=ISO-8859-1", body=BODY.decode().encode("latin-1")),
    "an unknown charset": reply("content-type: application/json; charset=none"),
}
BROKEN = {
    "nothing": b"",
    "half the headers": OK + b"content-",
    "half the body": reply()[:-5],
    "no last chunk": OK + CHUNKED[:-3],
    "not HTTP": b"SSH-2.0\r\n\r\n",
    "endless headers": reply(*["a: " + "b" * 1000] * 1000),
    "another protocol": b"HTTP/1.1 101 Switching\r\nupgrade: h2\r\nconnection: upgrade\r\n\r\n",
}


@pytest.mark.parametrize("form", WHOLE)
def test_a_reply_is_read_to_its_end_and_its_connection_serves_again(serve, form):
    server = serve(WHOLE[form])
    ask(client_of(server), times=2)
    assert server.connections == 1


@pytest.mark.parametrize("form", BROKEN)
def test_a_broken_reply_may_have_been_billed(serve, form):
    error = failure_of(serve(BROKEN[form], hangs_up=True))
    assert (str(error), error.maybe_billed) == ("unavailable (the connection dropped)", True)


def test_a_reply_may_end_with_its_connection(serve):
    ask(client_of(serve(b"HTTP/1.0 200 OK\r\n\r\n" + BODY, hangs_up=True)), times=2)


@pytest.mark.parametrize("first", [reply("connection: close"), reply() + reply(body=b"{}"), reply() + b"more"])
def test_a_connection_is_dropped_if_the_server_asks_or_says_too_much(serve, first):
    server = serve(first, reply())
    ask(client_of(server), times=3)
    assert server.connections == 2


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_connection_that_the_server_closed_costs_no_call(serve, scheme):
    server = serve(scheme=scheme)
    ask(client := client_of(server), times=2)
    server.hangs_up = True
    ask(client)
    wait_for(lambda: server.hung_up, "the server to hang up")
    ask(client)
    assert (len(server.calls), server.connections) == (4, 2)


def test_a_connection_that_was_long_idle_is_not_used(serve, monkeypatch):
    monkeypatch.setattr("orchestra.providers.connections._IDLE_S", -1)
    ask(client_of(server := serve()), times=2)
    assert server.connections == 2


def test_a_cookie_is_sent_back(serve):
    ask(client_of(server := serve(reply("set-cookie: a=1; Path=/", "set-cookie: b=2"))), times=2)
    assert [call.headers["cookie"] for call in server.calls] == [None, "a=1; b=2"]


def test_a_header_from_the_file_replaces_the_clients_own(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "usual")
    ask(client_of(server := serve(), headers={"openai-organization": "mine", "user-agent": "me"}))
    assert [server.calls[0].headers.get_all(name) for name in ("openai-organization", "user-agent")] == [
        ["mine"],
        ["me"],
    ]


def test_a_line_break_in_a_header_is_not_sent(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "a\r\nb: c")
    assert (failure_of(server := serve()).kind, server.calls) == ("bad_settings", [])


@pytest.mark.parametrize(("status", "method"), [(302, "GET"), (307, "POST"), (308, "POST")])
def test_a_redirect_on_the_same_server_keeps_the_key(serve, status, method, monkeypatch):
    monkeypatch.setenv("SIM_KEY", "open-sesame")
    server = serve(reply("location: ../moved?a=b", status=status), reply())
    ask(client_of(server, api_key_env="SIM_KEY"))
    first, second = server.calls
    assert (second.line, second.headers["authorization"]) == (f"{method} /moved?a=b", "Bearer open-sesame")
    assert second.body == (first.body if method == "POST" else b"")


@pytest.mark.parametrize("location", ["/again", "ftp://127.0.0.1/", "http://127.0.0.1:port/"])
def test_a_redirect_that_leads_nowhere_is_an_error(serve, location):
    assert failure_of(serve(reply(f"location: {location}", status=307))).kind == "unavailable"


@pytest.mark.parametrize("proxy_scheme", ["http", "https"])
def test_a_tunnel_is_kept_and_only_the_proxy_sees_its_login(serve, proxy_scheme, monkeypatch):
    server, proxy = serve(scheme="https"), serve(scheme=proxy_scheme)
    monkeypatch.setenv("https_proxy", proxy.url.replace("//", "//me:a%40b@"))
    monkeypatch.setenv("no_proxy", "")
    ask(client_of(server), times=2)
    (call,) = proxy.calls
    assert call.line == f"CONNECT 127.0.0.1:{server.server_port}"
    assert [each.headers["proxy-authorization"] for each in (call, *server.calls)] == ["Basic bWU6YUBi", None, None]


@pytest.mark.parametrize(("exempt", "is_direct"), [("", False), ("example.com, 127.0.0.1", True), ("*", True)])
def test_plain_http_goes_to_the_proxy_unless_its_host_is_exempt(serve, exempt, is_direct, monkeypatch):
    server, proxy = serve(), serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", exempt)
    ask(client_of(server))
    assert [call.line for call in proxy.calls] == ([] if is_direct else [f"POST {server.url}/chat/completions"])


@pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")
@pytest.mark.parametrize("model", ["hosted_vllm/sim", "azure/sim"])
def test_litellm_gets_through_a_tunnel_too(serve, model, monkeypatch):
    server, proxy = serve(reply("content-type: application/json"), scheme="https"), serve()
    monkeypatch.setenv("https_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("SIM_KEY", "open-sesame")
    config = ProviderConfig(name="a", model=model, api_base=server.url, api_key_env="SIM_KEY")
    client = build_provider(config)
    monkeypatch.setattr("litellm.in_memory_llm_clients_cache.cache_dict", {})  # its clients read the variables once
    ask(client)
    assert len(proxy.calls) == 1
