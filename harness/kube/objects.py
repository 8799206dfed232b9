"""Reading the parts of Kubernetes objects that recur."""

from decimal import Decimal
from typing import Any

from harness.core.nested import dig

Object = dict[str, Any]


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def uid_of(obj: Object) -> str:
    return str(obj["metadata"]["uid"])


def label(obj: Object, key: str) -> str:
    return str(dig(obj, "metadata", "labels", key, default=""))


def condition(obj: Object | None, kind: str, status: str = "True") -> Object | None:
    conditions = dig(obj, "status", "conditions", default=[])
    return next((item for item in conditions if (item["type"], item["status"]) == (kind, status)), None)


def say_condition(item: Object) -> str:
    reason = f" ({item['reason']})" if item.get("reason") else ""
    message = f": {item['message']}" if item.get("message") else ""
    return f"{item['type']}={item['status']}{reason}{message}"


def say_conditions(obj: Object) -> str:
    return "; ".join(map(say_condition, dig(obj, "status", "conditions", default=[]))) or "no status yet"


def quantity(text: object) -> Decimal:
    from kubernetes.utils import parse_quantity

    return Decimal(parse_quantity(text))


def plain(amount: Decimal) -> str:
    return f"{amount.normalize():f}"


def missing_fields(wanted: Any, stored: Any, path: str = "") -> list[str]:
    """Where `stored` lacks or has changed something in `wanted`. What it adds does not count."""
    if isinstance(wanted, dict) and isinstance(stored, dict):
        return [
            gap for key in wanted for gap in missing_fields(wanted[key], stored.get(key), f"{path}.{key}")
        ]
    if isinstance(wanted, list) and isinstance(stored, list) and len(stored) >= len(wanted):
        return [
            gap for i, item in enumerate(wanted) for gap in missing_fields(item, stored[i], f"{path}[{i}]")
        ]
    return [] if wanted == stored else [f"{path.lstrip('.')} was {wanted!r}, is {stored!r}"]
