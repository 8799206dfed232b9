"""An open loop: each request leaves at its own time on a fixed schedule, whatever became of the others.

A client that waited for replies would send less during a stall, and so hide it.
"""

import asyncio
import json
import random
import time
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

import httpx

from harness.core.clients.http import is_loopback
from harness.core.secrets import redact
from harness.core.support.nested import dig
from harness.core.target.endpoint import EndpointSection

_WORDS = ("the", "a", "river", "city", "night", "old", "green", "walks", "finds", "under", "and", "then")
_TEXT_FIELDS = ("content", "reasoning_content", "reasoning")
_TICK = 0.01


@dataclass
class TimedReply:
    """Times are seconds since the request was due, so that a late start counts against it."""

    due: float
    pieces: list[float] = field(default_factory=list)  # when each piece of text came
    counted: int | None = None  # tokens, by the server's own count
    finished: bool = False
    seconds: float = 0
    lost: str = ""

    @property
    def tokens(self) -> int:
        return self.counted or len(self.pieces)


def request_body(settings: EndpointSection, model: str) -> dict[str, Any]:
    # No two prompts begin alike, in this run or the next, so a prefix cache cannot flatter the server.
    prompt = " ".join([str(random.getrandbits(32)), *random.choices(_WORDS, k=settings.prompt_words)])
    return {
        "model": model,
        "messages": [{"role": "user", "content": f"{prompt}\nGo on with this story at length."}],
        "max_tokens": settings.max_tokens,
        "stream_options": {"include_usage": True},
        **settings.extra_body,
        "stream": True,
    }


def _take(reply: TimedReply, data: str) -> None:
    if data == "[DONE]":
        reply.finished = True
        return
    chunk = json.loads(data)
    if problem := dig(chunk, "error"):
        reply.lost = f"the stream held an error: {redact(json.dumps(problem))[:200]}"
    if any(dig(chunk, "choices", 0, "delta", name) for name in _TEXT_FIELDS):
        reply.pieces.append(time.monotonic() - reply.due)
    reply.finished |= bool(dig(chunk, "choices", 0, "finish_reason"))
    reply.counted = dig(chunk, "usage", "completion_tokens", default=reply.counted)


async def _begin(client: httpx.AsyncClient, body: dict[str, Any]) -> httpx.Response:
    """A server may close a kept connection just as a request enters it. That request goes again, still timed."""
    stages: list[str] = []

    async def note(stage: str, details: object) -> None:
        stages.append(stage)

    request = client.build_request("POST", "chat/completions", json=body, extensions={"trace": note})
    while True:
        try:
            return await client.send(request, stream=True)
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
            if any("connect_tcp" in stage for stage in stages):  # this connection was new
                raise


async def _send(client: httpx.AsyncClient, body: dict[str, Any], reply: TimedReply, patience: float) -> None:
    try:
        async with asyncio.timeout(patience), aclosing(await _begin(client, body)) as response:
            if not response.is_success:
                words = redact((await response.aread()).decode(errors="replace"))[:200]
                reply.lost = f"HTTP {response.status_code}: {words}"
            else:
                async for line in response.aiter_lines():
                    if line.startswith("data:"):
                        _take(reply, line.removeprefix("data:").strip())
    except TimeoutError:
        reply.lost = f"it had not ended after {patience:g} s (endpoint.timeout)"
    except (httpx.HTTPError, ValueError) as error:
        reply.lost = f"{type(error).__name__}: {error}"
    if not (reply.lost or reply.finished):
        reply.lost = "the reply ended before the stream did"
    reply.seconds = time.monotonic() - reply.due


async def _offer(
    settings: EndpointSection, model: str, headers: Mapping[str, str]
) -> tuple[list[TimedReply], float]:
    client = httpx.AsyncClient(
        base_url=settings.url,
        headers=dict(headers),
        timeout=None,
        # A request never queues for a connection, and seldom meets one that the server has just closed.
        limits=httpx.Limits(max_connections=None, keepalive_expiry=1),
        trust_env=not is_loopback(httpx.URL(settings.url).host),
    )
    replies, lag = [], 0.0

    async def watch_own_pace() -> None:
        nonlocal lag
        while True:
            before = time.monotonic()
            await asyncio.sleep(_TICK)
            lag = max(lag, time.monotonic() - before - _TICK)

    async with client:
        # The first request pays for the client's imports and the server's cold start, and is not counted.
        await _send(client, request_body(settings, model), TimedReply(time.monotonic()), settings.timeout)
        watcher, began = asyncio.create_task(watch_own_pace()), time.monotonic()
        async with asyncio.TaskGroup() as requests:
            for number in range(settings.requests):
                body, reply = request_body(settings, model), TimedReply(began + number / settings.rate)
                await asyncio.sleep(reply.due - time.monotonic())
                replies.append(reply)
                requests.create_task(_send(client, body, reply, settings.timeout))
        watcher.cancel()
    return replies, lag


def offer_load(
    settings: EndpointSection, model: str, headers: Mapping[str, str]
) -> tuple[list[TimedReply], float]:
    """Every request's reply, and the longest that this client itself fell behind."""
    return asyncio.run(_offer(settings, model, headers))
