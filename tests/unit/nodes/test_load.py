"""C77's load and its figures, against servers that misbehave."""

import asyncio
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from flask import Response, request

from harness.core import Failure, Inconclusive, Skip
from harness.core.target.endpoint import EndpointSection
from harness.nodes.endpoint.figures import LoadFigures
from harness.nodes.endpoint.load import TimedReply, offer_load
from harness.nodes.endpoint.request import require_within_bound
from tests.nodes.endpoints import ended, event, serve


def settings(url="http://localhost/v1", **more):
    return EndpointSection(**{"url": url, "rate": 100, "duration": 0.2, "timeout": 30} | more)


def offered(load):
    return asyncio.run(offer_load(load, "only", None, lambda warm_up: None))


def test_arrivals_do_not_wait_for_replies():
    prompts, everybody = [], threading.Barrier(20)

    def answer():
        prompts.append(request.json["messages"][0]["content"])
        if len(prompts) > 1:
            everybody.wait(20)  # a client that waited for a reply would never send the others
        deltas = [{"role": "assistant", "content": ""}, {"reasoning_content": "hm"}, {"content": "a b c"}]
        events = [event(choices=[{"delta": delta}]) for delta in deltas]
        return Response([*events, event(choices=[], usage={"completion_tokens": 4}), "data: [DONE]\n\n"])

    replies, _ = offered(settings(serve(answer)))
    assert [(reply.lost, len(reply.pieces), reply.tokens) for reply in replies] == [("", 2, 4)] * 20
    assert replies[0].pieces[0] >= 0.19
    assert len({prompt[:12] for prompt in prompts}) == 21


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda: ("busy", 429), "HTTP 429: busy"),
        (lambda: event(choices=[{"delta": {"content": "a"}}]), "ended before the stream did"),
        (lambda: event(error={"message": "out of memory"}) + "data: [DONE]\n\n", "out of memory"),
        (lambda: "data: {cut\n\n", "JSONDecodeError"),
        (lambda: ended("stop", text=""), "ended with no text"),
        *[
            (partial(ended, why), f"finish_reason {why}")
            for why in ("abort", "error", "timeout", "cancelled")
        ],
    ],
)
def test_a_request_is_lost_in_the_servers_own_words(answer, words):
    load = settings(serve(answer), duration=0.03)
    with pytest.raises(Failure, match=f"3 of 3 requests were lost: 3 times .*{words}"):
        LoadFigures(load, *offered(load)).expect_none_lost()


@pytest.mark.parametrize(("answers_a_connection", "lost"), [(1, 0), (0, 3)])
def test_a_dropped_request_is_lost_only_on_a_new_connection(answers_a_connection, lost):
    class Dropping(BaseHTTPRequestHandler):
        protocol_version, answered = "HTTP/1.1", 0

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.close_connection = self.answered == answers_a_connection
            if not self.close_connection:
                self.answered += 1
                body = ended()
                self.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Dropping) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        replies, _ = offered(settings(f"http://127.0.0.1:{server.server_port}/v1", duration=0.03))
        server.shutdown()
    assert len(replies) == 3
    assert sum(bool(reply.lost) for reply in replies) == lost, replies


@pytest.mark.parametrize(
    "extra", [{"max_completion_tokens": 10**5}, {"n": 1000}, {"n_predict": -1}, {"max_tokens": None}]
)
def test_extra_body_counts_towards_the_bound(extra):
    with pytest.raises(Skip):
        require_within_bound(settings(extra_body=extra))


def test_the_documented_load_fits_and_the_key_allows_more():
    require_within_bound(settings(rate=20, duration=120, extra_body={"ignore_eos": True}))
    require_within_bound(settings(extra_body={"max_tokens": None, "max_completion_tokens": 128}))
    require_within_bound(settings(rate=20, duration=600, max_total_tokens=5_000_000))


def test_a_server_that_ignores_max_tokens_is_stopped_at_the_bound():
    load = settings(serve(lambda: ended(usage={"completion_tokens": 600_000})), duration=20)
    with pytest.raises(
        Inconclusive, match=r"Stopped after \d+ of 2000 requests, at endpoint.max_total_tokens"
    ):
        offered(load)


def test_a_404_among_answers_is_the_platforms_fault():
    replies = [TimedReply(0, [0.1, 0.2], status=200), TimedReply(1, status=404, lost="HTTP 404")]
    with pytest.raises(Failure, match="1 of 2 requests were lost"):
        LoadFigures(settings(), replies, 0).expect_none_lost()
    with pytest.raises(Inconclusive, match="Check the target"):
        LoadFigures(settings(), replies[1:], 0).expect_none_lost()


def figures(first, gap, lag=0, **limits):
    replies = [
        TimedReply(n, [first + gap * k for k in range(50)], seconds=first + 50 * gap) for n in range(10)
    ]
    return LoadFigures(settings(rate=1, **limits), replies, lag)


def test_a_fast_or_overloaded_engine_is_not_taken_for_a_buffer():
    figures(first=0.2, gap=0.0003).expect_streamed()
    figures(first=60, gap=0.01).expect_streamed()
    with pytest.raises(Failure, match="10 of 10 replies came all at once"):
        figures(first=1, gap=0.00005).expect_streamed()


def test_a_limit_that_the_client_itself_may_have_broken_is_an_error():
    figures(0.9, 0.01, lag=0.5, first_token=1).expect_within("first_token")
    with pytest.raises(Inconclusive, match="This client fell"):
        figures(1.2, 0.01, lag=0.5, first_token=1).expect_within("first_token")
    slow = figures(2, 0.01, lag=0.5, first_token=1)
    with pytest.raises(Failure, match=r"above endpoint\.first_token"):
        slow.expect_within("first_token")
    assert slow.goodput == 0
