"""Kubernetes quantities. The client library's parser cannot validate one: it takes `NaN` and `1e999999`."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache

Amounts = dict[str, Decimal]
ZERO = Decimal()

_BINARY = {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)}
_SUFFIXES = _BINARY | {
    suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)
}
_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,25}\.?\d{0,25}|\.\d{1,25}))(?:([eE][+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?", re.ASCII
)


def amount_of(written: object) -> Decimal:
    return _parsed(str(written))


@lru_cache(4096)
def _parsed(written: str) -> Decimal:
    found = _QUANTITY.fullmatch(written.strip())
    if not found:
        raise ValueError(f"{written!r} is not a quantity")
    return Decimal(found[1] + (found[2] or "")) * _SUFFIXES[found[3] or ""]


def amounts_of(written: Mapping[str, object] | None) -> Amounts:
    return {name: amount_of(value) for name, value in (written or {}).items() if value is not None}


def spelled(amount: Decimal, resource: str = "") -> str:
    """As a manifest would have it: bytes take the largest suffix that divides them."""
    if amount and (resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")):
        for suffix, size in reversed(_BINARY.items()):
            if amount / size == int(amount / size):
                return f"{int(amount / size)}{suffix}"
    return f"{amount.normalize():f}"


def summed(parts: Iterable[Mapping[str, Decimal]]) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, ZERO) + amount
    return total


def is_device(resource: str) -> bool:
    """An extended resource, as accelerators are."""
    return "/" in resource
