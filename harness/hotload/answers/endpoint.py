"""The OpenAI-compatible endpoint, whose answers are the only proof of which weights serve."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import uuid4

from harness.core.clients.http import Api, ApiError, retrying
from harness.core.errors import Inconclusive
from harness.hotload.errors import error_of
from harness.hotload.vendor import HotloadVendor

T = TypeVar("T")
_AT_ONCE = 4


@dataclass(frozen=True)
class Conversation:
    """A new one shares no cached prompt and no replica affinity with any other."""

    id: str = field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True)
class Answer:
    text: str
    logprobs: tuple[tuple[str, float], ...]  # empty if the reply has none
    cached_tokens: int | None


def conversations(count: int) -> list[Conversation]:
    return [Conversation() for _ in range(count)]


def for_each(chosen: Sequence[Conversation], ask: Callable[[Conversation], T]) -> list[T]:
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        return list(pool.map(ask, chosen))
    finally:
        pool.shutdown(cancel_futures=True)


class Completions:
    """`model` gives the name to ask for now. `seconds` bounds the wait for one answer."""

    def __init__(self, vendor: HotloadVendor, origin: str, model: Callable[[], str], seconds: float) -> None:
        self._vendor = vendor
        self._model = model
        self._seconds = seconds
        base = origin.rstrip("/").removesuffix("/v1")
        # A server may close a kept connection as it is used again, which would look like a dropped request.
        headers = {"Connection": "close"}
        self._api = Api(base, vendor.token, timeout=seconds, error_of=error_of, attempts=1, headers=headers)

    def close(self) -> None:
        self._api.close()

    def ask(
        self, conversation: Conversation | None = None, *, retry: bool = True, prompt: str | None = None
    ) -> Answer:
        settings, extras = self._vendor.settings, self._vendor.extras((conversation or Conversation()).id)
        prompt, until = prompt or settings.prompt, time.monotonic() + self._seconds
        body = {"model": self._model(), "max_tokens": settings.max_tokens, "temperature": 0, **extras.body}
        if chat := settings.route == "chat":
            body |= {"messages": [{"role": "user", "content": prompt}], "logprobs": True}
        else:
            body |= {"prompt": prompt, "logprobs": 1}
        path = "v1/chat/completions" if chat else "v1/completions"

        def worth_it(error: BaseException) -> bool:
            return isinstance(error, ApiError) and error.transient and time.monotonic() < until

        tries = retrying(worth_it, self._vendor.attempts if retry else 1, first_pause=0.1)
        reply = tries(self._api.call, "POST", path, body, headers=extras.headers, params=extras.params)
        try:
            return _answer(reply, chat)
        except (KeyError, IndexError, TypeError, AttributeError, ValueError):
            raise Inconclusive(f"POST /{path} did not return a completion: {str(reply)[:300]}") from None


def _answer(reply: Any, chat: bool) -> Answer:
    choice = reply["choices"][0]
    scores = choice.get("logprobs") or {}
    text = choice["message"].get("content") if chat else choice["text"]
    # llama.cpp gives the chat route's form on both.
    pairs = [(entry["token"], entry["logprob"]) for entry in scores.get("content") or []]
    pairs = pairs or list(zip(scores.get("tokens") or [], scores.get("token_logprobs") or [], strict=False))
    cached = ((reply.get("usage") or {}).get("prompt_tokens_details") or {}).get("cached_tokens")
    return Answer(
        text or "", tuple((token, float(score)) for token, score in pairs if score is not None), cached
    )
