"""The client against replies injected by the recorder."""

from contextlib import closing

import pytest

from harness.core.errors import Inconclusive
from harness.core.http import ApiError
from harness.finetune.client import NotFound, TrainingClient
from harness.finetune.config import HOSTED_ROUTE, LORA_ROUTE
from harness.finetune.recorder import Recorder, Reply


@pytest.fixture
def recorder():
    with closing(Recorder()) as recorder:
        yield recorder


@pytest.fixture
def client(recorder):
    with closing(TrainingClient(recorder.url, "a-test-key", timeout=30, attempts=2)) as client:
        yield client


def page(ids, total):
    runs = [{"id": run_id, "status": "RUNNING"} for run_id in ids]
    return Reply(200, {"runs": runs, "total": total, "total_pages": (total + 1) // 2})


def test_delete_falls_back_on_status_404(recorder, client):
    hosted, lora = (f"DELETE {route}/{recorder.run_id}" for route in (HOSTED_ROUTE, LORA_ROUTE))
    assert client.delete(recorder.run_id) == HOSTED_ROUTE
    recorder.answers[hosted] = lambda request: Reply(404, {"detail": "another kind"})
    assert client.delete(recorder.run_id) == LORA_ROUTE
    assert list(map(str, recorder.requests)) == [hosted, hosted, lora]


@pytest.mark.parametrize("status", [400, 403, 500])
def test_delete_does_not_fall_back_on_text(recorder, client, status):
    recorder.otherwise = lambda request: Reply(status, {"detail": "HTTP 404 Not Found"})
    with pytest.raises(ApiError) as error:
        client.delete("r1")
    assert not isinstance(error.value, NotFound)
    assert set(map(str, recorder.requests)) == {f"DELETE {HOSTED_ROUTE}/r1"}


@pytest.mark.parametrize(
    "reply",
    [Reply(500, {}), Reply(201, b"<html>"), Reply(201, {"tokenValue": "a-token-value"}), Reply(201, [])],
)
def test_a_doubtful_dispatch_is_sent_once_and_says_so(recorder, client, reply):
    recorder.otherwise = lambda request: reply
    with pytest.raises(ApiError) as error:
        client.create(HOSTED_ROUTE, {"config": {}})
    assert error.value.transient
    assert len(recorder.requests) == 1
    assert "a-token-value" not in str(error.value)


def test_a_listing_that_shifts_between_pages_is_read_again(recorder, client):
    replies = iter([page("ab", 4), page("d", 3), page("bc", 3), page("d", 3)])
    recorder.otherwise = lambda request: next(replies)
    assert [run.id for run in client.runs(None)] == ["b", "c", "d"]


@pytest.mark.parametrize("reply", [Reply(401, {}), Reply(404, {}), Reply(200, {}), page("a", 2)])
def test_a_bad_listing_is_never_an_empty_one(recorder, client, reply):
    recorder.otherwise = lambda request: reply
    with pytest.raises(Inconclusive):
        client.runs(None)
