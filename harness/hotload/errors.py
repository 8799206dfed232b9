"""Errors of a Connect or gRPC-transcoded API, typed by the body's code or else by the HTTP status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum

import httpx

from harness.core.clients.http import ApiError
from harness.core.errors import Failure
from harness.core.secrets import redact


class Code(StrEnum):
    """The kind of a refusal, as gRPC names it, in the order of gRPC's numbers."""

    CANCELED = "canceled"
    UNKNOWN = "unknown"
    INVALID_ARGUMENT = "invalid_argument"
    DEADLINE_EXCEEDED = "deadline_exceeded"
    NOT_FOUND = "not_found"
    ALREADY_EXISTS = "already_exists"
    PERMISSION_DENIED = "permission_denied"
    RESOURCE_EXHAUSTED = "resource_exhausted"
    FAILED_PRECONDITION = "failed_precondition"
    ABORTED = "aborted"
    OUT_OF_RANGE = "out_of_range"
    UNIMPLEMENTED = "unimplemented"
    INTERNAL = "internal"
    UNAVAILABLE = "unavailable"
    DATA_LOSS = "data_loss"
    UNAUTHENTICATED = "unauthenticated"


_BY_SPELLING = {text: code for number, code in enumerate(Code, 1) for text in (str(number), code.value)}
_BY_STATUS = {
    400: Code.INVALID_ARGUMENT,
    401: Code.UNAUTHENTICATED,
    403: Code.PERMISSION_DENIED,
    404: Code.NOT_FOUND,
    408: Code.DEADLINE_EXCEEDED,
    409: Code.ALREADY_EXISTS,
    412: Code.FAILED_PRECONDITION,
    429: Code.RESOURCE_EXHAUSTED,
    500: Code.INTERNAL,
    501: Code.UNIMPLEMENTED,
    502: Code.UNAVAILABLE,
    503: Code.UNAVAILABLE,
    504: Code.DEADLINE_EXCEEDED,
}
_NO_JUDGEMENT = frozenset({Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED})
_TRANSIENT = _NO_JUDGEMENT | {Code.INTERNAL}


class Refused(ApiError):
    """A reply that is no success. `kind` is its `Code`. `words` are the server's own, unmasked so that they
    can be judged.
    """

    def __init__(self, call: str, status: int, kind: Code, words: str) -> None:
        super().__init__(f"{call}: HTTP {status} {kind}: {redact(words)[:500]}", status)
        self.kind = kind
        self.words = words
        self.transient = status != 501 and (kind in _TRANSIENT or (kind is Code.UNKNOWN and self.transient))


def error_of(response: httpx.Response) -> Refused:
    try:
        body = response.json()
    except ValueError:
        body = None
    body = body if isinstance(body, dict) else {}
    # The inference routes wrap theirs as OpenAI does.
    body = body["error"] if isinstance(body.get("error"), dict) else body
    stated = _BY_SPELLING.get(str(body.get("code")).lower())
    kind = stated or _BY_STATUS.get(response.status_code, Code.UNKNOWN)
    words = str(body.get("message") or response.text).strip()
    call = f"{response.request.method} {response.request.url.path}"
    return Refused(call, response.status_code, kind, words)


@contextmanager
def tolerating(kind: Code) -> Iterator[None]:
    """As `suppress`, for one kind of refusal."""
    try:
        yield
    except Refused as refusal:
        if refusal.kind is not kind:
            raise


def says_nothing(error: ApiError) -> bool:
    """Whether an error is about the way to the server, or our rights there, and not about the request."""
    return not isinstance(error, Refused) or error.kind in _NO_JUDGEMENT or error.code == "credentials"


def expect_refusal(what: str, call: Callable[[], object], kind: Code) -> Refused:
    """Fail unless `call` is refused with this code, and give the refusal. `what` names the request in the
    failure.

    A refusal that says nothing about the request, such as a 503, is an error and not a failure.
    """
    try:
        call()
    except Refused as refusal:
        if refusal.kind is kind:
            return refusal
        if says_nothing(refusal) and not (refusal.code == "credentials" and kind is Code.UNAUTHENTICATED):
            raise
        message = f"{what} was answered with {refusal.kind}, not {kind}. {refusal}"
        raise Failure(message, expected=str(kind), observed=str(refusal.kind)) from None
    raise Failure(f"{what} was accepted, not refused as {kind}", expected=str(kind), observed="accepted")
