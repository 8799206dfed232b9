"""The API client, against a server that replies from a script."""

import json
from contextlib import closing

import httpx
import pytest
from werkzeug import Request, Response

from harness.core import Failure, Inconclusive, UsageError
from harness.core.clients.http import ApiError
from harness.core.target import Target
from harness.hotload.coreweave.replies import as_load
from harness.hotload.coreweave.service import CoreWeave
from harness.hotload.driver import VENDORS, HotloadDriver
from harness.hotload.errors import Code, Refused, error_of, expect_refusal
from harness.hotload.hosted.service import HostedResource, Phase
from harness.hotload.publishing import Snapshot
from harness.lab.stand_ins.web_server import serve_in_background

OURS = HostedResource("deployment", "id-1", "ours", {"id": "id-1", "name": "ours"})


class Script:
    def __init__(self):
        self.replies, self.calls = [], []
        self.url = serve_in_background(Request.application(self.answer))

    def answer(self, request):
        self.calls.append((request.method, request.get_json(silent=True)))
        status, body, *headers = self.replies.pop(0)
        return Response(body if isinstance(body, str) else json.dumps(body), status, *headers)


@pytest.fixture(scope="module")
def _server():
    return Script()


@pytest.fixture
def script(_server):
    _server.replies, _server.calls = [], []
    return _server


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("tenacity.nap.time.sleep", taken.append)
    return taken


@pytest.fixture
def service(script, pauses):
    with closing(CoreWeave(Target.model_validate({"hotload": {"api_url": script.url}}), "a-token", 4)) as one:
        yield one


@pytest.mark.parametrize(
    ("status", "body", "kind", "transient"),
    [
        (400, '{"code": "failed_precondition"}', Code.FAILED_PRECONDITION, False),
        (400, '{"code": "FAILED_PRECONDITION"}', Code.FAILED_PRECONDITION, False),
        (400, '{"code": 9}', Code.FAILED_PRECONDITION, False),
        (401, '{"code": "16"}', Code.UNAUTHENTICATED, False),
        (400, '{"code": 400}', Code.INVALID_ARGUMENT, False),
        (412, "plain words", Code.FAILED_PRECONDITION, False),
        (409, "[1]", Code.ALREADY_EXISTS, False),
        (404, '{"error": {"message": "no model"}}', Code.NOT_FOUND, False),
        (502, "<html>", Code.UNAVAILABLE, True),
        (500, '{"code": 2}', Code.UNKNOWN, True),
        (500, '{"code": 12}', Code.UNIMPLEMENTED, False),
        (501, '{"code": 14}', Code.UNAVAILABLE, False),
        (418, "", Code.UNKNOWN, False),
    ],
)
def test_errors_are_typed(status, body, kind, transient):
    error = error_of(httpx.Response(status, text=body, request=httpx.Request("GET", "http://127.0.0.1/x")))
    assert error.kind == kind
    assert error.transient == transient


def test_what_is_transient_is_retried_with_backoff_and_retry_after(service, script, pauses):
    script.replies = [(503, ""), (200, "<html>"), (429, "", {"Retry-After": "7"}), (200, {})]
    assert service.deployments() == []
    assert 0.05 <= pauses[0] <= 0.1 <= pauses[1] <= 0.2
    assert pauses[2] == 7


def test_501_is_never_retried(service, script):
    script.replies = [(501, "no"), (200, {})]
    with pytest.raises(Refused, match="unimplemented"):
        service.deployments()
    assert len(script.calls) == 1


@pytest.mark.parametrize("reply", [(503, ""), (200, ""), (200, "[]")])
def test_a_listing_that_fails_is_not_empty(service, script, reply):
    script.replies = [reply] * 4
    with pytest.raises(Inconclusive):
        service.resources("gateway")


def test_a_create_whose_reply_was_lost_is_found_by_its_id(service, script):
    script.replies = [(502, ""), (409, {"code": 6}), (200, {"deployment": {"spec": OURS.body}})]
    service.create(OURS)
    assert script.calls == [("POST", OURS.body), ("POST", OURS.body), ("GET", None)]


@pytest.mark.parametrize("read", [(404, ""), (200, {"deployment": {"spec": {"name": "theirs"}}})])
def test_a_name_or_id_that_is_another_s_is_not_adopted(service, script, read):
    script.replies = [(409, {"code": 6, "message": "taken"}), read]
    with pytest.raises(Refused, match="taken"):
        service.create(OURS)


def test_a_retried_hot_load_that_collides_with_itself_is_found(service, script):
    ours = (200, {"hotLoad": {"spec": {"id": "load-1"}}})
    script.replies = [(503, ""), (400, {"code": 9, "message": "already in progress"}), ours, ours]
    assert service.start_load("load-1", "id-1", Snapshot("a"), reset_cache=False).id == "load-1"


def test_pages_that_loop_end_the_listing(service, script):
    script.replies = [(200, {"nextPageToken": "again"})] * 2
    with pytest.raises(Failure, match="twice"):
        service.loads("id-1")


@pytest.mark.parametrize(
    ("status", "ending"), [(200, Failure), (500, Failure), (503, ApiError), (403, ApiError)]
)
def test_only_a_reply_about_the_request_can_fail_an_expected_refusal(service, script, status, ending):
    script.replies = [(status, {})] * 4
    with pytest.raises(ending):
        expect_refusal("It", service.deployments, Code.NOT_FOUND)


def test_enums_may_be_numbers_and_times_may_have_nanoseconds():
    load = as_load({"status": {"state": 4, "finishedAt": "2026-01-02T03:04:05.123456789Z"}})
    assert load.phase == Phase.FAILED
    assert load.finished.microsecond == 123456


def test_the_vendors_variables_fill_in_only_what_the_target_leaves_out(monkeypatch):
    def service(**section):
        storage = {"bucket": "b", "region": "r"}
        return CoreWeave(Target.model_validate({"hotload": {"storage": storage, **section}}), None, 1)

    monkeypatch.setenv("COREWEAVE_API_URL", "http://127.0.0.1:1/")
    monkeypatch.setenv("CW_S3_ENDPOINT", "http://127.0.0.1:2")
    assert service().scope == "http://127.0.0.1:1"
    assert service().storage.endpoint == "http://127.0.0.1:2"
    assert service(api_url="http://127.0.0.1:3").scope == "http://127.0.0.1:3"
    monkeypatch.setenv("COREWEAVE_API_URL", "127.0.0.1")
    with pytest.raises(UsageError, match="COREWEAVE_API_URL must be a URL"):
        service()


def test_a_vendor_that_is_added_by_hand_is_found(monkeypatch):
    class Acme(CoreWeave):
        title = "Acme"

    monkeypatch.setitem(VENDORS, "acme", Acme)
    target = Target.model_validate({"hotload": {"vendor": "acme", "api_url": "http://127.0.0.1:1"}})
    service = HotloadDriver(target).servers[""].service
    assert service.title == "Acme"
