"""Comparing the settings that were sent with those that arrived."""

from collections.abc import Iterator
from typing import Any

from harness.core.errors import Failure
from harness.core.support.nested import Key, dotted


def _differences(sent: Any, arrived: Any, key: Key) -> Iterator[str]:
    if isinstance(sent, dict) and isinstance(arrived, dict):
        for name, value in sent.items():
            if name in arrived:
                yield from _differences(value, arrived[name], (*key, name))
            else:
                yield f"{dotted((*key, name))} is missing"
    elif isinstance(sent, list) and isinstance(arrived, list) and len(sent) == len(arrived):
        for position, pair in enumerate(zip(sent, arrived, strict=True)):
            yield from _differences(*pair, (*key, position))
    elif sent != arrived or isinstance(sent, bool) != isinstance(arrived, bool):
        yield f"{dotted(key) or 'the config'} is {arrived!r}, not {sent!r}"


def expect_whole(sent: dict[str, Any], arrived: Any, place: str) -> None:
    """Fail unless every setting arrived unchanged. The receiver may add its own."""
    if found := "; ".join(_differences(sent, arrived, ())):
        raise Failure(f"In {place}, {found}", expected="every setting, unchanged", observed=found)
