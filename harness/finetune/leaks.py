"""Finding a secret, or a part of one, in what a platform shows."""

import base64
import json
import re
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from harness.core.errors import Failure
from harness.core.secrets import MASK, protect, redact

# Capitals and digits in turn: so unlike any other text that four characters in a row give a marker away.
_ALPHABETS = ("GHJKMNPQRVWXY", "0123456789")
_MARKER = re.compile("(?:[{}][{}]){{20}}".format(*_ALPHABETS))
_SHORTEST = 6  # anything shorter turns up by chance, and proves no leak
_MARKER_PART = 4
_OTHER_PART = 16
# A terminal library wraps long lines, and draws boxes around them.
_WRAPPING = re.compile(r"\x1b\[[0-9;]*m|[\s\u2500-\u257f]")


def marker() -> str:
    """A made-up secret, already protected."""
    return protect("".join(secrets.choice(_ALPHABETS[position % 2]) for position in range(40)))


def _parts(secret: str) -> set[str]:
    if len(secret) < _SHORTEST:
        return set()
    size = _MARKER_PART if _MARKER.fullmatch(secret) else _OTHER_PART
    encoded = [base64.b64encode(secret[skip:].encode()).decode()[:-4] for skip in range(3)]
    spellings = [(secret, min(size, len(secret))), *((text, _OTHER_PART) for text in encoded)]
    return {text[start : start + n] for text, n in spellings for start in range(len(text) - n + 1)}


def scrubbed(text: str, known: Iterable[str]) -> str:
    """The text without any part of these secrets. Redaction alone knows only whole ones."""
    text = redact(text)
    hidden = [False] * len(text)
    for part in (part for secret in known for part in _parts(secret) if part in text):
        for found in re.finditer(f"(?={re.escape(part)})", text):
            hidden[found.start() : found.start() + len(part)] = [True] * len(part)
    return re.sub("\0+", MASK, "".join("\0" if hide else c for c, hide in zip(text, hidden, strict=True)))


def expect_no_leak(named_secrets: Mapping[str, str], place: str, shown: Any) -> None:
    """Fail if `shown`, text or JSON data, holds any part of a secret. The failure quotes the spot."""
    text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    unwrapped = _WRAPPING.sub("", text)
    shown_parts = {
        name: sum(part in text or part in unwrapped for part in _parts(secret))
        for name, secret in named_secrets.items()
    }
    if not any(shown_parts.values()):
        return
    # Two markers can share a part by chance, so a whole secret is blamed first, and then the one most shown.
    whole = [name for name, count in shown_parts.items() if count and named_secrets[name] in unwrapped]
    name = whole[0] if whole else max(shown_parts, key=shown_parts.__getitem__)
    spot = re.search(rf".{{0,120}}{re.escape(MASK)}.{{0,60}}", scrubbed(text, named_secrets.values()))
    context = spot[0].strip() if spot else "(broken over lines)"
    message = f"{name} appears, {'whole' if whole else 'in part'}, in {place}: {context}"
    raise Failure(message, expected=f"no part of {name}", observed=context)
