"""Reading and changing nested data, as JSON, YAML and TOML give it."""

from collections.abc import Callable, Iterator
from typing import Any

Key = tuple[str | int, ...]


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")


def dig(value: Any, *keys: str | int, default: Any = None) -> Any:
    """The value under these keys and indexes, or `default` where any of them is missing or null."""
    for key in keys:
        try:
            value = value[key]
        except (KeyError, IndexError, TypeError):
            return default
    return default if value is None else value


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    if isinstance(value, dict | list) and value:
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*key, part))
    else:
        yield key, value


def mappings(value: Any) -> Iterator[dict[Any, Any]]:
    """Every mapping at any depth, itself and not a copy."""
    if isinstance(value, dict):
        yield value
    for item in list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from mappings(item)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy with `change` made to every key and every leaf."""
    if isinstance(value, dict):
        return {change(key): mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mapped(item, change) for item in value]
    return change(value)


def merged(base: Any, patch: Any) -> Any:
    """A JSON merge patch (RFC 7386) over a copy: mappings merge, null removes a key, all else replaces."""
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result
