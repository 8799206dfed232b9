"""An open loop: each request leaves at its own time on a fixed schedule, whatever became of the others.

A client that waited for replies would send less during a stall, and so hide it.
"""

import asyncio
import runpy
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

import httpx

from harness.core import paths
from harness.core.clients.hosts import is_loopback
from harness.core.clients.http import TRANSIENT_STATUSES
from harness.core.errors import Inconclusive
from harness.core.secrets import redact
from harness.core.target.endpoint import EndpointSection
from harness.nodes.endpoint.request import most_tokens, request_body

# In a pod, C86 reads its streams by the same rules.
_STREAMS = runpy.run_path(str(paths.FIXTURES / "payloads/services/streams.py"))
_TICK = 0.01


@dataclass
class TimedReply:
    """Times are seconds since the request was due, so that a late start counts against it."""

    due: float
    pieces: list[float] = field(default_factory=list)  # when each piece of text came
    counted: int = 0  # tokens, by the server's own count
    prompt_tokens: int = 0  # likewise
    status: int | None = None
    model: str = ""  # as the reply names it
    finished: bool = False
    seconds: float = 0
    lost: str = ""

    @property
    def tokens(self) -> int:
        return self.counted or len(self.pieces)

    @property
    def refused(self) -> bool:
        """For what the request was or where it went, which the target decides, and not for the load."""
        return 300 <= (self.status or 0) < 500 and self.status not in TRANSIENT_STATUSES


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
            reply.status = response.status_code
            if not response.is_success:
                words = redact((await response.aread()).decode(errors="replace"))[:200]
                reply.lost = f"HTTP {response.status_code}: {words}"
            else:
                async for line in response.aiter_lines():
                    _STREAMS["take"](reply, line, redact)
    except TimeoutError:
        reply.lost = f"it had not ended after {patience:g} s (endpoint.timeout)"
    except (httpx.HTTPError, ValueError, TypeError) as error:
        reply.lost = f"{type(error).__name__}: {error}"
    _STREAMS["conclude"](reply)


async def offer_load(
    settings: EndpointSection, model: str, key: str | None, check_warm_up: Callable[[TimedReply], None]
) -> tuple[list[TimedReply], float]:
    """Every request's reply, and the longest that this client itself fell behind."""
    client = httpx.AsyncClient(
        base_url=settings.url,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=None,
        # A request never queues for a connection, and seldom meets one that the server has just closed.
        limits=httpx.Limits(max_connections=None, keepalive_expiry=1),
        trust_env=not is_loopback(httpx.URL(settings.url).host),
    )
    replies, lag = [], 0.0
    each, overrun = most_tokens(settings), 0.0  # a server may ignore the limit on a reply's length

    async def watch_own_pace() -> None:
        nonlocal lag
        while True:
            before = time.monotonic()
            await asyncio.sleep(_TICK)
            lag = max(lag, time.monotonic() - before - _TICK)

    async def send(body: dict[str, Any], reply: TimedReply) -> None:
        nonlocal overrun
        await _send(client, body, reply, settings.timeout)
        overrun += max(0, reply.prompt_tokens + reply.tokens - each)

    async with client:
        # The first request pays for the client's imports and the server's cold start, and is not timed.
        await send(request_body(settings, model), warm_up := TimedReply(time.monotonic()))
        check_warm_up(warm_up)
        each = most_tokens(settings, warm_up.prompt_tokens)
        watcher, began = asyncio.create_task(watch_own_pace()), time.monotonic()
        async with asyncio.TaskGroup() as requests:
            for number in range(settings.requests):
                body, reply = request_body(settings, model), TimedReply(began + number / settings.rate)
                await asyncio.sleep(reply.due - time.monotonic())
                if (number + 2) * each + overrun > settings.max_total_tokens:
                    break
                replies.append(reply)
                requests.create_task(send(body, reply))
        watcher.cancel()
    if len(replies) < settings.requests:
        raise Inconclusive(
            f"Stopped after {len(replies)} of {settings.requests} requests, at endpoint.max_total_tokens = "
            f"{settings.max_total_tokens:,}: the endpoint used {overrun:,.0f} tokens more than the requests allowed.",
            code="spending_cap",
        )
    return replies, lag
