"""Keeps secrets out of every output. Whoever learns a secret registers it here first."""

import base64
import json
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus

from harness.core.support.nested import mapped

MASK = "[redacted]"
# Masking anything shorter would shred ordinary text and protect nothing.
SHORTEST_SECRET = 6

T = TypeVar("T")

_forms: frozenset[str] = frozenset()
_lock = threading.Lock()
_make_record = logging.getLogRecordFactory()


def _base64_forms(raw: bytes) -> Iterator[str]:
    """The characters that `raw` alone decides, at each alignment inside a longer encoded text."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        for shift in range(3):
            encoded = encode(b"\0" * shift + raw).decode()
            yield encoded[(shift * 8 + 5) // 6 : (shift + len(raw)) * 8 // 6]


def protect(secret: str) -> str:
    """Register a secret, with its JSON, URL and base64 spellings, and hand it back."""
    global _forms
    if len(secret) >= SHORTEST_SECRET and secret not in _forms:
        raw = secret.encode(errors="backslashreplace")
        spellings = {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], *_base64_forms(raw)}
        spellings |= {quote(raw, safe=""), quote(raw), quote_plus(raw)}
        with _lock:
            _forms |= spellings
    return secret


def redact(text: str) -> str:
    """The text without secrets, and without lone surrogates, which no output can encode."""
    # A pattern of every form would be slow to compile, and most text holds none.
    if held := sorted((form for form in _forms if form in text), key=len, reverse=True):
        text = re.sub("|".join(map(re.escape, held)), MASK, text)
    return text.encode(errors="backslashreplace").decode()


def redact_all(value: T) -> T:
    """A copy of JSON-like data with every string redacted, keys included."""

    def clean(leaf: Any) -> Any:
        return redact(leaf) if isinstance(leaf, str) and not isinstance(leaf, Enum) else leaf

    return cast(T, mapped(value, clean))


def _redacted_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
    """Libraries log their requests, credentials and all, when somebody turns on debugging."""
    record: logging.LogRecord = _make_record(*args, **kwargs)
    with suppress(TypeError, ValueError):  # a malformed call is for the handler to report
        if (text := record.getMessage()) != (cleaned := redact(text)):
            record.msg, record.args = cleaned, None
    if record.exc_info and record.exc_info[0]:
        record.exc_text = redact(logging.Formatter().formatException(record.exc_info))
    return record


logging.setLogRecordFactory(_redacted_record)
