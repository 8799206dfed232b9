"""Reading the parts of Kubernetes objects that recur."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal, get_args

from harness.core.support.nested import dig, dotted, leaves
from harness.kube.inventory.amounts import amount_of
from harness.kube.inventory.placement import meets, requirements_of

Object = dict[str, Any]
FolderPlace = Literal["claim", "bucket"]


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def uid_of(obj: Object) -> str:
    return str(obj["metadata"]["uid"])


def label(obj: Object, key: str) -> str:
    return str(dig(obj, "metadata", "labels", key, default=""))


def folder_places(obj: Object) -> list[FolderPlace]:
    """Where the object stands for a folder. A folder has no labels, so a ConfigMap is its record."""
    places = get_args(FolderPlace) if obj["kind"] == "ConfigMap" else ()
    return [place for place in places if dig(obj, "data", place)]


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
    return amount_of(text)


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
    return all(meets(labels, one) for one in requirements_of(selector))


def pod_specs(value: Any) -> Iterator[Object]:
    """Every pod spec in an object of any kind."""
    if isinstance(value, dict) and isinstance(value.get("containers"), list):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from pod_specs(item)
