"""Headers, tokens, certificates and proxies, on both clients, over real HTTP."""

import json
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
from pydantic import ValidationError

from orchestra.errors import InputError
from orchestra.providers import tokens
from orchestra.providers.config import ProviderConfig
from orchestra.providers.factory import build_provider
from orchestra.providers.failures import ProviderError, remedy
from tests.support import cluster as support
from tests.support.provider_requests import KEY, make_request
from tests.support.provider_shapes import completion_body

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

SECRET = "open sesame+1"
PROTOCOLS = {"openai/sim": "openai", "azure/chat": "openai", "hosted_vllm/sim": "openai"}
PROTOCOLS |= {"anthropic/claude-haiku-5-5": "anthropic", "gemini/gemini-2.5-flash": "gemini"}


class Gateway(ThreadingHTTPServer):
    """Grants tokens at /token, and answers the calls that bear one that is not revoked."""

    request_queue_size = 64

    def __init__(self, protocol, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.protocol, self.grants, self.calls, self.revoked, self.fixed = protocol, [], [], set(), None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reply(self, path, headers, body):
        if self.fixed:
            return self.fixed
        if path == "/token":
            self.grants.append(dict(parse_qsl(body.decode())))
            if self.grants[-1]["client_secret"] != SECRET:
                return 401, {}, {"error": "invalid_client", "error_description": body.decode()}
            return 200, {}, {"access_token": f"pass-{len(self.grants)}", "expires_in": 3600}
        self.calls.append(headers)
        if headers.get("authorization") in self.revoked:
            return 401, {}, {"error": {"message": "expired"}}
        return 200, {}, completion_body(self.protocol, "Yes.", "stop", (9, 2), [])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, headers, reply = self.server.reply(self.path, self.headers, body)
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (headers | {"content-type": "application/json", "content-length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_CONNECT = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture(params=PROTOCOLS)
def model(request):
    return request.param


@pytest.fixture
def serve(model, monkeypatch):
    monkeypatch.setenv("SIM_KEY", KEY)
    monkeypatch.setenv("GATE_SECRET", SECRET)
    servers = []
    yield lambda tls=None: servers.append(Gateway(PROTOCOLS[model], tls)) or servers[-1]
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = support.certificate(tmp_path_factory.mktemp("tls"), "gateway")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path, path.with_suffix(".key"))
    return tls, str(path)


def provider(model, gateway, **fields):
    login = {} if fields.keys() & {"oauth", "token_command"} else {"api_key_env": "SIM_KEY"}
    return build_provider(ProviderConfig(name="a", model=model, api_base=gateway.url, **login, **fields))


def grant(gateway):
    return {"token_url": f"{gateway.url}/token", "client_id": "me", "client_secret_env": "GATE_SECRET", "scope": "ask"}


def ask(client):
    return client.complete(make_request()).content


def parked(client):
    with pytest.raises(ProviderError) as caught:
        ask(client)
    assert (remedy(caught.value.kind), caught.value.maybe_billed) == ("park", False)
    return str(caught.value)


def python(code):
    return [sys.executable, "-S", "-c", code]


def test_headers_are_sent_and_their_secrets_are_kept_out_of_errors(model, serve):
    gateway = serve()
    client = provider(model, gateway, headers={"x-team": "audit", "X-Gate-Key": "v1 ${GATE_SECRET}"})
    assert ask(client) == "Yes."
    assert (gateway.calls[0]["x-team"], gateway.calls[0]["x-gate-key"]) == ("audit", f"v1 {SECRET}")
    gateway.fixed = 404, {}, {"error": {"message": f"no route for {SECRET}"}}
    assert "no route for ***" in parked(client)


def test_all_slots_share_a_token_and_one_renewal_after_a_401(model, serve):
    gateway = serve()
    client = provider(model, gateway, oauth=grant(gateway))
    with ThreadPoolExecutor(6) as slots:
        assert set(slots.map(ask, [client] * 6)) == {"Yes."}
        gateway.revoked.add("Bearer pass-1")
        assert set(slots.map(ask, [client] * 6)) == {"Yes."}
    form = {"grant_type": "client_credentials", "scope": "ask", "client_id": "me", "client_secret": SECRET}
    assert gateway.grants == [form, form]
    assert gateway.calls[-1].get_all("authorization") == ["Bearer pass-2"]

    gateway.revoked |= {"Bearer pass-2", "Bearer pass-3"}
    assert "check its scope" in parked(client)
    assert len(gateway.grants) == 3


def test_a_command_supplies_the_token(model, serve):
    gateway = serve()
    assert ask(provider(model, gateway, token_command="echo '$HOME;x'")) == "Yes."
    assert gateway.calls[0]["authorization"] == "Bearer $HOME;x"


def test_a_redirect_takes_no_secret_to_another_server(model, serve):
    gateway, other = serve(), serve()
    gateway.fixed = 307, {"location": f"{other.url}/elsewhere"}, {}
    assert ask(provider(model, gateway, headers={"X-Gate": "${GATE_SECRET}"})) == "Yes."
    assert KEY not in str(other.calls[0])
    assert SECRET not in str(other.calls[0])
    assert "HTTP 307" in parked(provider(model, other, oauth=grant(gateway)))
    assert len(other.calls) == 1


def test_an_untrusted_certificate_is_named_and_one_variable_mends_it(model, serve, certificate, monkeypatch):
    gateway = serve(certificate[0])
    assert "SSL_CERT_FILE; self" in parked(provider(model, gateway))
    assert "SSL_CERT_FILE; self" in parked(provider(model, gateway, oauth=grant(gateway)))
    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    assert ask(provider(model, gateway, oauth=grant(gateway))) == "Yes."


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_login_is_named(model, serve, certificate, scheme, monkeypatch):
    gateway, proxy = serve(certificate[0] if scheme == "https" else None), serve()
    proxy.fixed = 407, {}, {}
    monkeypatch.setenv(f"{scheme}_proxy", proxy.url.replace("//", "//me:hunter3@"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr("litellm.in_memory_llm_clients_cache.cache_dict", {})  # its clients read the variables once
    for fields in ({}, {"oauth": grant(gateway)}):
        said = parked(provider(model, gateway, **fields))
        assert "HTTPS_PROXY" in said
        assert "hunter3" not in said


@pytest.mark.parametrize("model", ["openai/sim"])
def test_a_wrong_client_secret_is_named_not_shown_and_tried_once(model, serve, monkeypatch):
    monkeypatch.setenv("GATE_SECRET", "hunter4")
    gateway = serve()
    client = provider(model, gateway, oauth=grant(gateway))
    (said,) = {parked(client) for _ in range(3)}
    assert ("invalid_client" in said, "GATE_SECRET" in said, "hunter4" in said) == (True, True, False)
    assert (len(gateway.grants), gateway.calls) == (1, [])


def test_a_token_is_renewed_early_and_serves_on_while_renewal_fails():
    now, results = [0], [tokens.Token("a", 75, 100), tokens.Token("b", 150, 175)]

    def fetch():
        if not results:
            raise ProviderError("unavailable")
        return results.pop(0)

    source = tokens.Tokens(fetch, lambda: now[0])
    for now[0], expected in ((0, "a"), (74, "a"), (76, "b"), (160, "b")):
        assert source.current().value == expected
    now[0] = 176
    with pytest.raises(ProviderError):
        source.current()


@pytest.mark.parametrize(
    ("output", "life_s"),
    [("abc", 300), ('{"access_token": "abc", "expires_in": "60"}', 60), ("e30.eyJleHAiOjQwMDAwMDAwMDB9.x", None)],
)
def test_a_tokens_life_is_read_from_its_json_or_its_claims(output, life_s):
    token = tokens.printed(["echo", output])
    assert token.expires_at == pytest.approx(time.time() + life_s if life_s else 4e9, abs=10)
    assert token.renew_at < token.expires_at


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["/no/such/program"], "could not be started"),
        (python("print('hunter5'); raise SystemExit(3)"), "status 3"),
        (python("print('log in with hunter5')"), "neither one token"),
        (python("while True: print('hunter5' * 999)"), "more than 64 KiB"),
        (["sleep", "60"], "took more than"),
    ],
)
def test_a_command_that_fails_is_named_without_its_output(command, said, monkeypatch):
    monkeypatch.setattr(tokens, "DEADLINE_S", 0.2 if "sleep" in command else 20)
    with pytest.raises(ProviderError, match=said) as caught:
        tokens.printed(command)
    assert "hunter5" not in str(caught.value)


@pytest.mark.parametrize(
    "fields",
    [
        {"headers": {"Authorization": "Bearer Hunter-6"}},
        {"headers": {"X-Team": "a\r\nHunter-6: b"}},
        {"headers": {"X-Team": "${Hunter-6}"}},
        {"api_key_env": "SIM_KEY", "token_command": "echo Hunter-6"},
        {"oauth": {"token_url": "https://login.example", "client_id": "me", "client_secret_env": "Hunter-6"}},
        {"oauth": {"token_url": "http://login.example", "client_id": "me", "client_secret_env": "SECRET"}},
    ],
)
def test_an_unsafe_login_is_refused_without_being_shown(fields):
    with pytest.raises(ValidationError) as caught:
        ProviderConfig(name="a", model="openai/sim", **fields)
    assert "Hunter-6" not in str(caught.value)


@pytest.mark.parametrize(("variable", "value"), [("GATE_SECRET", ""), ("SSL_CERT_FILE", "/no/such/file")])
def test_a_variable_that_is_wrong_is_named_before_any_call(model, serve, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable):
        provider(model, serve(), headers={"X-Gate": "${GATE_SECRET}"})


def test_a_workers_slots_share_a_commands_token_and_no_secret_is_stored(cluster, sim):
    command = ["sh", "-c", "echo run >> runs; sleep 0.2; echo pass-$GATE"]
    fields = {"token_command": command, "headers": {"X-Gate": "${GATE}"}, "params": {"user": "param-value"}}
    cluster.env["GATE"] = "hunter7"
    cluster.use_providers(sim.config("a", **fields))
    cluster.launch()

    rows = cluster.answer(support.questions(16))

    assert [row.status for row in rows] == ["answered"] * 16
    assert {(call.headers["authorization"], call.body["user"]) for call in sim.calls} == {
        ("Bearer pass-hunter7", "param-value")
    }
    assert (cluster.folder / "runs").read_text() == "run\n"
    kept = [path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file() and path.name != "providers.json"]
    assert any(b"orchestra:v1:" in each for each in kept)  # Redis's append-only file is among them
    assert not any(b"hunter7" in each or b"param-value" in each for each in kept)


@pytest.mark.parametrize("model", ["openai/sim"])
def test_the_responses_route_bears_the_token_and_headers_too(model, serve):
    gateway = serve()
    gateway.revoked |= {"Bearer pass-1", "Bearer pass-2"}
    parked(provider("openai/o3-pro", gateway, oauth=grant(gateway), headers={"X-Team": "audit"}))
    borne = [(call.get_all("authorization"), call["x-team"]) for call in gateway.calls]
    assert borne == [(["Bearer pass-1"], "audit"), (["Bearer pass-2"], "audit")]
