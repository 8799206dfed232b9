"""Reading the parts of Kubernetes objects that recur."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from harness.core.nested import dig, dotted, leaves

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


def differing_fields(one: Object, other: Object) -> list[str]:
    """Where two states of an object differ in spec or labels. Stamps of time are left out."""

    def fields(obj: Object) -> dict[str, Any]:
        parts = {"spec": obj.get("spec"), "labels": dig(obj, "metadata", "labels")}
        return {dotted(key): value for key, value in leaves(parts) if key[-1] != "time"}

    was, now = fields(one), fields(other)
    return [
        f"{key} was {was.get(key)!r}, is {now.get(key)!r}"
        for key in was | now
        if was.get(key) != now.get(key)
    ]


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    """Whether a LabelSelector matches these labels."""

    def holds(rule: Object) -> bool:
        listed, there = labels.get(rule["key"]) in rule.get("values", []), rule["key"] in labels
        return {"In": listed, "NotIn": not listed, "Exists": there, "DoesNotExist": not there}[
            rule["operator"]
        ]

    wanted = selector.get("matchLabels") or {}
    return wanted.items() <= labels.items() and all(map(holds, selector.get("matchExpressions") or []))


def pod_specs(value: Any) -> Iterator[Object]:
    """Every pod spec in an object of any kind."""
    if isinstance(value, dict) and isinstance(value.get("containers"), list):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from pod_specs(item)
