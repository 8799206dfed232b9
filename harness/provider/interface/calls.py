"""Calls to a provider and to the bucket. They give no secret away, and a listing is whole or an error."""

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import httpx

from harness.core.clients.http import Api, ApiError
from harness.core.secrets import MASK
from harness.provider.interface.spec import Limits

Row = dict[str, Any]

# A listing shows other people's containers too, and these fields hold their secrets.
_PRIVATE = re.compile(r'"(?:env|extra_env|args|image_args|onstart|image_login|jupyter_token|\w*_key)":\s*')
# Hidden by their shape: a run makes too many to register each as a secret.
_PRESIGNED = re.compile(r'\?X-Amz-[^\s"\\]*')


def scrubbed(line: str) -> str:
    match = _PRIVATE.search(line)
    if match is None:
        return _PRESIGNED.sub(f"?{MASK}", line)
    try:
        rest = line[json.JSONDecoder().raw_decode(line, match.end())[1] :]
    except ValueError:  # the text was cut inside the value
        rest = ""
    return f'{scrubbed(line[: match.start()])}{match[0]}"{MASK}"{scrubbed(rest)}'


def provider_api(url: str, token: str | None, **options: Any) -> Api:
    # The process id lets a vendor tell a run's clients apart in its own logs.
    headers = {"User-Agent": f"mlconform (process {os.getpid()})"}
    return Api(url, token, scrub=scrubbed, headers=headers, **options)


def unless_gone(api: Api, method: str, path: str) -> Any:
    """The reply, or None on a 404."""
    try:
        return api.call(method, path)
    except ApiError as error:
        if error.status == 404:
            return None
        raise


@cache
def _storage(origin: str, timeout: float) -> Api:
    return provider_api(origin, None, timeout=timeout)


def read_presigned(url: str, limits: Limits) -> Any:
    """The JSON object in the bucket, or None if there is none yet. It takes no key and no S3 client."""
    origin = str(httpx.URL(url).copy_with(raw_path=b"/"))
    return unless_gone(_storage(origin, limits.request_seconds), "GET", url)


def listed(reply: Any, field: str) -> list[Row]:
    rows = reply.get(field) if isinstance(reply, dict) else None
    if not isinstance(rows, list):
        raise ApiError(f"The reply to a listing has no list under {field!r}")
    return rows


def every_page(page: Callable[[str | None], tuple[list[Row], str | None]]) -> Iterator[Row]:
    """`page` takes a cursor, None at first, and gives its rows and the next cursor."""
    cursor, followed = None, set()
    while True:
        rows, cursor = page(cursor)
        yield from rows
        if not cursor:
            return
        if cursor in followed:
            raise ApiError("A listing's pages lead in a circle")
        followed.add(cursor)
