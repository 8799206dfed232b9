"""JSON merge patches (RFC 7386)."""

from typing import Any


def merged(base: Any, patch: Any) -> Any:
    """A copy of `base` with `patch` over it: mappings merge, null removes a key, all else replaces."""
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result
