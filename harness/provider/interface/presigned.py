"""Reads JSON from the bucket through presigned URLs, so with no key and no boto3."""

from functools import cache
from typing import Any

import httpx

from harness.core.clients.http import Api, ApiError
from harness.provider.interface.scrubbed_api import provider_api
from harness.provider.interface.spec import Limits


@cache
def _storage(origin: str, timeout: float) -> Api:
    return provider_api(origin, None, timeout=timeout)


def read(url: str, limits: Limits) -> Any:
    """The object, or None if there is none yet."""
    try:
        return _storage(str(httpx.URL(url).copy_with(raw_path=b"/")), limits.request_seconds).call("GET", url)
    except ApiError as error:
        if error.status == 404:
            return None
        raise
