"""The OpenAI-compatible endpoint, whose answers are the only proof of which weights serve."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from harness.core.clients.http import Api, ApiError
from harness.core.clients.retry import retrying
from harness.core.errors import Inconclusive
from harness.hotload.errors import error_of
from harness.hotload.vendor import HotloadVendor

T = TypeVar("T")
# An id. A new one shares no cached prompt and no replica affinity with any other.
Conversation = str
_AT_ONCE = 4


@dataclass(frozen=True)
class Answer:
    """One completion. `logprobs` is empty and `cached_tokens` is None where the reply has none."""

    text: str
    logprobs: tuple[tuple[str, float], ...]
    cached_tokens: int | None


def conversations(count: int) -> list[Conversation]:
    return [uuid4().hex for _ in range(count)]


def for_each(chosen: Sequence[Conversation], ask: Callable[[Conversation], T]) -> list[T]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(ask, chosen))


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
        settings, extras = self._vendor.settings, self._vendor.extras(conversation or uuid4().hex)
        prompt = prompt or settings.prompt
        body = {"model": self._model(), "max_tokens": settings.max_tokens, "temperature": 0, **extras.body}
        if chat := settings.route == "chat":
            body |= {"messages": [{"role": "user", "content": prompt}], "logprobs": True}
        else:
            body |= {"prompt": prompt, "logprobs": 1}
        path = "v1/chat/completions" if chat else "v1/completions"

        def again(error: ApiError, tries: int, seconds: float) -> bool:
            return retry and error.transient and tries < self._vendor.attempts and seconds < self._seconds

        call = partial(self._api.call, "POST", path, body, headers=extras.headers, params=extras.params)
        reply = retrying(ApiError, again)(call)
        try:
            return _answer(reply, chat)
        except (KeyError, IndexError, TypeError, AttributeError, ValueError):
            raise Inconclusive(f"POST /{path} did not return a completion: {str(reply)[:300]}") from None

    def try_asking(self, conversation: Conversation | None = None) -> Answer | ApiError:
        try:
            return self.ask(conversation, retry=False)
        except ApiError as error:
            return error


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
