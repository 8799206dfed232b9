"""The OpenAI-compatible endpoint, whose answers are the only proof of which weights serve."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import uuid4

from harness.core.errors import Inconclusive
from harness.core.http import Api
from harness.hotload.errors import error_of
from harness.hotload.service import Service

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


class Endpoint:
    def __init__(self, service: Service, origin: str, model: str) -> None:
        self._settings = service.settings
        self._model = model
        timeout = service.target.deadline("request").seconds
        base = origin.rstrip("/").removesuffix("/v1")
        self._api = Api(base, service.token, timeout=timeout, error_of=error_of, attempts=service.attempts)

    def close(self) -> None:
        self._api.close()

    def ask(self, conversation: Conversation | None = None, *, retry: bool = True) -> Answer:
        settings, own = self._settings, (conversation or Conversation()).id
        body = {
            "model": self._model,
            "max_tokens": settings.max_tokens,
            "temperature": 0,
            "nvext": {"cache_salt": own},
        }
        if chat := settings.route == "chat":
            body |= {"messages": [{"role": "user", "content": settings.prompt}], "logprobs": True}
        else:
            body |= {"prompt": settings.prompt, "logprobs": 1}
        path = "v1/chat/completions" if chat else "v1/completions"
        headers = {"X-Dynamo-Session-ID": own}
        reply = self._api.call("POST", path, body, headers=headers, attempts=None if retry else 1)
        try:
            return _answer(reply, chat)
        except (KeyError, IndexError, TypeError, AttributeError, ValueError):
            raise Inconclusive(f"POST /{path} did not return a completion: {str(reply)[:300]}") from None


def _answer(reply: Any, chat: bool) -> Answer:
    choice = reply["choices"][0]
    scores = choice.get("logprobs") or {}
    if chat:
        text = choice["message"].get("content")
        pairs = [(entry["token"], entry["logprob"]) for entry in scores.get("content") or []]
    else:
        text = choice["text"]
        pairs = list(zip(scores.get("tokens") or [], scores.get("token_logprobs") or [], strict=False))
    cached = ((reply.get("usage") or {}).get("prompt_tokens_details") or {}).get("cached_tokens")
    return Answer(
        text or "", tuple((token, float(score)) for token, score in pairs if score is not None), cached
    )
