"""The monitoring system at a URL of its own."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import trustme

from harness.core import Inconclusive
from harness.core.target import Target
from harness.kube.operators.prometheus.queries import PrometheusApi, Series

ANSWER = {
    "status": "success",
    "data": {"result": [{"metric": {"__name__": "up", "a": "b"}, "value": [1, "2.5"]}]},
}


class Guarded(BaseHTTPRequestHandler):
    def do_GET(self):
        given = self.headers["Authorization"]
        right = given == "Bearer right-token-1234" and self.path == "/prefix/api/v1/query?query=up"
        self.send_response(200 if right else 401)
        self.end_headers()
        self.wfile.write(json.dumps(ANSWER if right else f"not {given}").encode())


@pytest.fixture
def query(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = HTTPServer(("127.0.0.1", 0), Guarded)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def ask(token, ca_file=tmp_path / "ca.pem"):
        monkeypatch.setenv("METRICS_TOKEN", token)
        url = f"https://127.0.0.1:{server.server_port}/prefix"
        monitoring = {"url": url, "token_env": "METRICS_TOKEN", "ca_file": ca_file}
        target = Target.model_validate({"cluster": {"context": "c", "monitoring": monitoring}})
        return PrometheusApi(SimpleNamespace(timeout=30), target, None).query("up")

    yield ask
    server.shutdown()
    server.server_close()


def test_it_is_asked_with_the_token_and_the_authority(query):
    assert query("right-token-1234") == [Series("up", {"a": "b"}, 2.5)]


def test_a_refused_token_is_an_error_that_does_not_show_it(query):
    with pytest.raises(Inconclusive, match="HTTP 401") as refusal:
        query("wrong-token-5678")
    assert refusal.value.code == "credentials"
    assert "wrong-token" not in str(refusal.value)


def test_an_unknown_authority_is_not_trusted(query):
    with pytest.raises(Inconclusive, match="CERTIFICATE_VERIFY_FAILED"):
        query("right-token-1234", None)
