"""Releases, as numbers that can be compared."""

import re

Version = tuple[int, ...]


def release_numbers(release: str | None) -> Version:
    """Empty, and so before every release, if it is not known."""
    match = re.match(r"\d{1,9}(\.\d{1,9})+", release or "")
    return tuple(map(int, match[0].split("."))) if match else ()
