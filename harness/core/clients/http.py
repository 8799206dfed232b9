"""The one HTTP layer of the hosted drivers: typed errors, retries, and a redacted transcript."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from ssl import PROTOCOL_TLS_CLIENT, SSLContext
from typing import Any

import httpx

from harness.core.clients.hosts import is_loopback
from harness.core.clients.retry import CallError, retry_after, retrying
from harness.core.ownership.clock import HOSTED
from harness.core.secrets import protect, redact
from harness.core.support.nested import leaves
from harness.core.timeline import current
from harness.core.user_values import masked_json

TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_TRANSCRIPT_BODY = 2000
_TRANSCRIPT_CALLS = 5000
_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amz-request-id", "x-trace-id", "cf-ray")


class ApiError(CallError):
    """A call to a hosted API did not succeed. Uncaught, it is an `error`; a case that judges the reply catches it."""

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(redact(message), status, retry_after)
        self.transient = status is None or status in TRANSIENT_STATUSES


def plain_error(response: httpx.Response) -> ApiError:
    """An error in the server's own words, from the status alone."""
    call = f"{response.request.method} {response.request.url.path}"
    return ApiError(
        f"{call}: HTTP {response.status_code}: {masked_json(response.text)[:500]}", response.status_code
    )


@cache
def _tls() -> SSLContext:
    # Loading the trust store takes tens of milliseconds, so it is done once. It obeys SSL_CERT_FILE.
    return httpx.create_ssl_context()


class Api:
    """A JSON API. `error_of` turns a non-2xx reply into the driver's own subclass of ApiError.

    String values under `secret_fields`, at any depth of a reply, are protected before anything sees them.
    `scrub` hides, in the transcript and in errors, what is secret by its shape alone.
    `pace` is called before each request is sent, and may wait. `patience` is how long a 429 is tried again.
    With `plain_text`, a success that is not JSON is returned as text.
    """

    def __init__(
        self,
        base_url: str,
        token: str | None,
        *,
        timeout: float,
        error_of: Callable[[httpx.Response], ApiError] = plain_error,
        secret_fields: frozenset[str] = frozenset(),
        scrub: Callable[[str], str] = str,
        plain_text: bool = False,
        headers: Mapping[str, str] | None = None,
        attempts: int = 8,
        patience: float = 0,
        pace: Callable[[httpx.Request], None] | None = None,
    ) -> None:
        url = httpx.URL(base_url)
        self._client = httpx.Client(
            base_url=url,
            headers={**(headers or {}), **({"Authorization": f"Bearer {protect(token)}"} if token else {})},
            timeout=timeout,
            verify=_tls() if url.scheme == "https" else SSLContext(PROTOCOL_TLS_CLIENT),
            trust_env=not is_loopback(url.host),
            event_hooks={"request": [pace] if pace else []},
        )
        self._error_of = error_of
        self._secret_fields = secret_fields
        self._scrub = scrub
        self._plain_text = plain_text
        self._attempts = attempts
        self._patience = patience

    def close(self) -> None:
        """Close its connections. It takes no call after that."""
        self._client.close()

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = True,
        attempts: int | None = None,
    ) -> Any:
        """The reply's JSON, or None if it is empty. A refusal that outlasts the retries raises `ApiError`.

        A call that is not `repeatable` is sent again only after a 429, which says that nothing was done.
        """

        def again(error: ApiError, tries: int, seconds: float) -> bool:
            if error.status == 429:
                return error.transient and (tries < (attempts or self._attempts) or seconds < self._patience)
            return error.transient and repeatable and tries < (attempts or self._attempts)

        request = self._client.build_request(method, path, json=body, params=params, headers=headers)
        try:
            return retrying(ApiError, again)(self._once, request)
        except ApiError as error:
            error.args = (self._scrub(str(error)),)
            raise

    def _once(self, request: httpx.Request) -> Any:
        call = f"{request.method} {request.url}"
        try:
            response = self._client.send(request)
        except httpx.RequestError as error:
            self._transcribe(request, f"no reply: {error!r}")
            raise ApiError(f"{call}: no reply: {error or type(error).__name__}") from None
        HOSTED.read(response.headers.get("date"))
        try:
            reply, is_json = json.loads(response.content or "null"), True
        except ValueError:
            reply, is_json = None, False
        self._protect(reply)
        ids = "".join(
            f" {key}={response.headers[key]}" for key in _REQUEST_ID_HEADERS if key in response.headers
        )
        # A broken success may hold a secret that could not be picked out of it.
        hidden = self._secret_fields and response.is_success and not is_json
        shown = "(not JSON; withheld)" if hidden else masked_json(response.text)[:_TRANSCRIPT_BODY]
        self._transcribe(request, f"{response.status_code}{ids} {shown}")
        if not response.is_success:
            refusal = self._error_of(response)
            asked = retry_after(response.headers)
            refusal.retry_after = refusal.retry_after if asked is None else asked
            raise refusal
        if not is_json and self._plain_text:
            return response.text
        if not is_json:
            raise ApiError(f"{call}: HTTP {response.status_code} without JSON: {shown[:200]}")
        return reply

    def _protect(self, reply: Any) -> None:
        for key, value in leaves(reply) if self._secret_fields else ():
            field = next((part for part in reversed(key) if isinstance(part, str)), "")
            if isinstance(value, str) and field in self._secret_fields:
                protect(value)

    def _transcribe(self, request: httpx.Request, outcome: str) -> None:
        timeline = current()
        if len(timeline.transcript) < _TRANSCRIPT_CALLS:
            sent = masked_json(request.content.decode(errors="replace"))[:_TRANSCRIPT_BODY]
            asked = self._scrub(f"{request.method} {request.url} {sent}")
            timeline.transcript.append(f"{timeline.now():8.3f} > {asked}\n{'':8} < {self._scrub(outcome)}")
