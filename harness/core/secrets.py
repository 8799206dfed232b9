"""Keeps secrets and users' values out of every output. Whoever learns one registers it here first."""

import base64
import json
import logging
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
# A user's value that is shorter is masked only where it stands, since it would shred ordinary text.
SHORTEST_VALUE = 8
# A secret that is shorter is masked only as a word of its own, which may follow an escape.
_SHORTEST_INSIDE_A_WORD = 4
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[;\d]m))"
# What could be a part of one of our own keys, ids or dates by chance.
_PLAIN = re.compile(r".{0,5}|[a-z_ -]{0,15}|[\d\W]{0,15}")
# The fields of a report that programs match, compare or open.
_OF_A_CASE = {"id", "title", "summary", "area", "verdict", "reason_code", "failed_step", "for_each", "labels"}
_OF_A_RUN = {"run_id", "started", "shard", "merged_from", "missing_shards", "retry_of", "from_run", "scope"}
_OF_A_PLATFORM = {"identity", "version", "versions", "capabilities", "stand_ins", "state", "why"}
_OF_A_PROFILE = {"level", "case", "cases", "required", "optional", "not_selected", "would"}
_OTHERS = {"name", "kind", "harness_version", "terms", "waiver", "upstream_fault"}
REPORT_NAMES = frozenset(_OF_A_CASE | _OF_A_RUN | _OF_A_PLATFORM | _OF_A_PROFILE | _OTHERS)

T = TypeVar("T")


class Masked(str):
    """Text written from data that was masked value by value. Masking it again could hit its keys."""


@dataclass(frozen=True)
class Spellings:
    """What one process knows, for another that writes the same run's output."""

    in_text: frozenset[str] = frozenset()
    in_names: frozenset[str] = frozenset()


_known = Spellings()
_public: set[str] = set()
_lock = threading.Lock()
_make_record = logging.getLogRecordFactory()


def known() -> Spellings:
    return _known


def learn(more: Spellings) -> None:
    global _known
    with _lock:
        _known = Spellings(_known.in_text | more.in_text, _known.in_names | more.in_names)


def _base64_forms(raw: bytes) -> Iterator[str]:
    """The characters that `raw` alone decides, at each alignment inside a longer encoded text."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        for shift in range(3):
            encoded = encode(b"\0" * shift + raw).decode()
            yield encoded[(shift * 8 + 5) // 6 : (shift + len(raw)) * 8 // 6]


def _spellings(text: str) -> frozenset[str]:
    raw = text.encode(errors="backslashreplace")
    escaped = (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False))
    encoded = (form for form in _base64_forms(raw) if len(form) >= _SHORTEST_INSIDE_A_WORD)
    in_urls = (quote(raw, safe=""), quote(raw), quote_plus(raw))
    return frozenset((text, *(form[1:-1] for form in escaped), *encoded, *in_urls))


def protect(secret: str) -> str:
    """Register a secret of any length, with its JSON, URL and base64 spellings, and hand it back."""
    if secret.strip() and secret not in _known.in_names:
        forms = _spellings(secret)
        learn(Spellings(forms, frozenset() if _PLAIN.fullmatch(secret) else forms))
    return secret


def conceal(values: Iterable[str]) -> None:
    """Register what may be a secret, for logs and messages. `user_values` finds these."""
    new = {value for value in values if len(value) >= SHORTEST_VALUE} - _known.in_text
    if new:
        learn(Spellings(frozenset().union(*map(_spellings, new))))


def public(text: str) -> str:
    """Keep a file that ships with the harness whole, though a user's script may share a line with it."""
    _public.add(text)
    return text


def _pattern(form: str) -> str:
    if len(form) < _SHORTEST_INSIDE_A_WORD:
        return f"{_WORD_START}{re.escape(form)}(?![A-Za-z0-9])"
    return re.escape(form)


def _without(forms: Collection[str], text: str) -> str:
    # A pattern of every form would be slow to compile, and most text holds none.
    if held := [form for form in forms if form in text]:
        # Each is looked for alone, since two can overlap. A mask that is already there stays one mask.
        spans = sorted(found.span() for form in (*held, MASK) for found in re.finditer(_pattern(form), text))
        pieces, end = [], 0
        for start, stop in spans:
            pieces += [text[end:start], MASK] if start >= end else []
            end = max(end, stop)
        text = "".join([*pieces, text[end:]])
    return text.encode(errors="backslashreplace").decode()


def redact(text: str) -> str:
    """The text without secrets and users' values, and without lone surrogates, which no output can encode."""
    return text if isinstance(text, Masked) or text in _public else _without(_known.in_text, text)


def redact_all(value: T, names: Collection[str] = REPORT_NAMES) -> T:
    """A copy of JSON-like data with its text redacted.

    Keys, and the fields in `names`, lose only a declared secret that cannot be there by chance.
    """

    def clean(item: Any, names: Collection[str], is_name: bool) -> Any:
        if isinstance(item, dict):
            return {clean(key, (), True): under(key, inner, names, is_name) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return [clean(inner, names, is_name and not isinstance(inner, dict)) for inner in item]
        if not isinstance(item, str) or isinstance(item, Enum):
            return item
        return _without(_known.in_names, item) if is_name else redact(item)

    def under(key: Any, item: Any, names: Collection[str], is_name: bool) -> Any:
        if key in ("data", "metrics"):  # a case chooses their keys
            return clean(item, (), False)
        is_files = key == "evidence" and isinstance(item, list)  # a capability's is a sentence
        return clean(item, names, is_name or is_files or key in names)

    return cast(T, clean(value, names, False))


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
