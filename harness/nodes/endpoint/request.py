"""What each request asks for, and the most tokens that a load of them can use."""

import json
import math
import random
from typing import Any

from harness.core.errors import Missing, Skip
from harness.core.target.endpoint import EndpointSection

# Each is one token to any trained tokenizer.
_WORDS = ("the", "a", "river", "city", "night", "old", "green", "walks", "finds", "under", "and", "then")
_TOKENS_AROUND_WORDS = 48  # the number, the instruction and a usual chat template
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "n_predict")
_REPLY_COUNTS = ("n", "best_of")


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


def most_tokens(settings: EndpointSection, prompt_tokens: int = 0) -> float:
    """Of one request and its reply. `prompt_tokens` is the server's own count, once there is one."""
    asked = {"max_tokens": settings.max_tokens, **settings.extra_body}

    def largest(names: tuple[str, ...], default: float) -> float:
        given = [asked[name] for name in names if asked.get(name) is not None]
        # To llama.cpp, -1 means no limit.
        return max((n if isinstance(n, int) and n > 0 else math.inf for n in given), default=default)

    # `extra_body` may hold messages or tools, and no token is shorter than a byte.
    reckoned = (
        settings.prompt_words + _TOKENS_AROUND_WORDS + len(json.dumps(settings.extra_body, default=str))
    )
    return max(reckoned, prompt_tokens) + largest(_REPLY_LIMITS, math.inf) * largest(_REPLY_COUNTS, 1)


def require_within_bound(settings: EndpointSection, prompt_tokens: int = 0) -> None:
    requests, each = settings.requests + 1, most_tokens(settings, prompt_tokens)
    if math.isinf(each):
        remedy = "Give its max_tokens and n whole numbers above 0, or leave them out."
        raise Skip(Missing.UNSAFE, "endpoint.extra_body leaves the length of a reply unbounded", remedy)
    if (total := requests * each) > settings.max_total_tokens:
        raise Skip(
            Missing.UNSAFE,
            f"{requests:,} requests of up to {each:,} tokens may use {total:,}, and the endpoint may bill them",
            f"Raise endpoint.max_total_tokens from {settings.max_total_tokens:,}, or lower endpoint.duration.",
        )
