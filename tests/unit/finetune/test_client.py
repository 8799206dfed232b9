"""The client against replies injected by the recorder."""

from contextlib import closing

import pytest

from harness.core.clients.http import ApiError
from harness.core.errors import Inconclusive
from harness.finetune.vendor import RunNotFound
from harness.finetune.vendors.prime.client import PrimeClient
from harness.finetune.vendors.prime.config import LORA_ROUTE, PrimeConfig
from harness.finetune.vendors.prime.recording_proxy import ProxyReply, RecordingProxy


@pytest.fixture
def recorder():
    with closing(RecordingProxy()) as recorder:
        yield recorder


@pytest.fixture
def client(recorder):
    with closing(PrimeClient(recorder.url, "a-test-key", timeout=30, attempts=2)) as client:
        yield client


def page(ids, total):
    runs = [{"id": run_id, "status": "RUNNING"} for run_id in ids]
    return ProxyReply(200, {"runs": runs, "total": total, "total_pages": (total + 1) // 2})


def test_delete_takes_only_the_route_that_is_open_to_an_owner(recorder, client):
    client.delete(recorder.run_id)
    assert list(map(str, recorder.requests)) == [f"DELETE {LORA_ROUTE}/{recorder.run_id}"]


@pytest.mark.parametrize("status", [400, 403, 500])
def test_text_does_not_make_a_run_gone(recorder, client, status):
    recorder.otherwise = lambda request: ProxyReply(status, {"detail": "HTTP 404 Not Found"})
    for call in (client.delete, client.read):
        with pytest.raises(ApiError) as error:
            call("r1")
        assert not isinstance(error.value, RunNotFound)


@pytest.mark.parametrize(
    "reply",
    [ProxyReply(404, {}), ProxyReply(410, {}), ProxyReply(200, {"run": {"id": "r1", "status": "DELETED"}})],
)
def test_a_soft_deleted_run_is_gone_however_it_reads(recorder, client, reply):
    recorder.otherwise = lambda request: reply
    assert client.read("r1") is None


@pytest.mark.parametrize(
    "reply",
    [
        ProxyReply(500, {}),
        ProxyReply(201, b"<html>"),
        ProxyReply(201, {"tokenValue": "a-token-value"}),
        ProxyReply(201, []),
    ],
)
def test_a_doubtful_dispatch_is_sent_once_and_says_so(recorder, client, reply):
    recorder.otherwise = lambda request: reply
    with pytest.raises(ApiError) as error:
        client.dispatch(PrimeConfig({}), "mine", None)
    assert error.value.transient
    assert len(recorder.requests) == 1
    assert "a-token-value" not in str(error.value)


def test_a_listing_that_shifts_between_pages_is_read_again(recorder, client):
    replies = iter([page("ab", 4), page("d", 3), page("bc", 3), page("d", 3)])
    recorder.otherwise = lambda request: next(replies)
    assert [run.id for run in client.runs(None)] == ["b", "c", "d"]


@pytest.mark.parametrize(
    "reply", [ProxyReply(401, {}), ProxyReply(404, {}), ProxyReply(200, {}), page("a", 2)]
)
def test_a_bad_listing_is_never_an_empty_one(recorder, client, reply):
    recorder.otherwise = lambda request: reply
    with pytest.raises(Inconclusive):
        client.runs(None)
