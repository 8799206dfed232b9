"""Run ids, and names that say who owns something where an API has no labels."""

import hashlib
import re
import secrets
from dataclasses import dataclass

_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyz"
_OWNED = re.compile(r"mlc-([a-z0-9]{9})-([0-9a-f]{8})(?:-|$)")


def random_tag(length: int) -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(length))


def _check(stem: str) -> str:
    digest = hashlib.sha256(b"mlconform" + stem.encode()).digest()
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest[:3])


def new_run_id() -> str:
    """Six random characters and three that check them, so that a look-alike name is not taken for ours."""
    stem = random_tag(6)
    return stem + _check(stem)


def is_run_id(text: str) -> bool:
    return len(text) == 9 and _check(text[:6]) == text[6:]


@dataclass(frozen=True)
class Owner:
    run_id: str
    expires: float


def run_prefix(run_id: str) -> str:
    return f"mlc-{run_id}-"


def owned_name(owner: Owner, suffix: str) -> str:
    """`mlc-<run>-<expiry>-<suffix>`: 23 characters and the suffix."""
    return f"{run_prefix(owner.run_id)}{int(owner.expires):08x}-{suffix}"


def owner_of(name: str) -> Owner | None:
    """Who made what has this name, or None if it is somebody else's."""
    match = _OWNED.match(name)
    return Owner(match[1], int(match[2], 16)) if match and is_run_id(match[1]) else None
