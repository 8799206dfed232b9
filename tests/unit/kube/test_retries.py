"""Which failed calls the cluster's client sends again, and after how long."""

import io
import time
from types import SimpleNamespace

import pytest
from urllib3 import HTTPResponse

from harness.kube.api.access import Access, Credential
from harness.kube.api.client import KubeClient, KubeError
from tests.unit.kube.test_kubeconfig import KUBECONFIG


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A client that is given `replies` and then 200, on a clock that only its pauses move."""
    seen = SimpleNamespace(replies=[], tokens=[], pauses=[], logins=0)

    def urlopen(method, url, headers, **_):
        seen.tokens.append(headers["Authorization"])
        status, body, more = seen.replies.pop(0) if seen.replies else (200, b"{}", {})
        return HTTPResponse(io.BytesIO(body), more, status)

    def log_in(_):
        seen.logins += 1
        return Credential(None, f"Bearer {seen.logins}", None, SimpleNamespace(urlopen=urlopen))

    monkeypatch.setattr(Access, "_log_in", log_in)
    monkeypatch.setattr(time, "sleep", seen.pauses.append)
    monkeypatch.setattr(time, "monotonic", lambda: 1000 + sum(seen.pauses))
    (tmp_path / "config").write_text(KUBECONFIG)
    seen.client = KubeClient(tmp_path / "config", "test", timeout=30, outage=60)
    return seen


def test_retry_after_is_obeyed(server):
    server.replies += [(429, b"", {"Retry-After": "7"})]
    assert server.client.get("/x") == {}
    assert server.pauses == [7]


def test_an_outage_is_sat_out_for_its_deadline_in_short_pauses(server):
    server.replies += [(503, b"", {})] * 1000
    with pytest.raises(KubeError, match="HTTP 503"):
        server.client.get("/x")
    assert 60 <= sum(server.pauses) <= 62
    assert max(server.pauses) <= 2


@pytest.mark.parametrize(
    ("status", "words", "tries"),
    [(400, b"", 1), (403, b"", 1), (409, b"", 1), (500, b"failed calling webhook", 4)],
)
def test_a_refusal_is_not_sat_out(server, status, words, tries):
    server.replies += [(status, words, {})] * 10
    with pytest.raises(KubeError, match=f"HTTP {status}"):
        server.client.send("POST", "/x", {})
    assert len(server.tokens) == tries


def test_a_refused_token_is_renewed_once(server):
    server.replies += [(401, b"", {})] * 10
    with pytest.raises(KubeError, match="HTTP 401"):
        server.client.get("/x")
    assert server.tokens == ["Bearer 1", "Bearer 2"]
