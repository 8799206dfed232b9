"""Reading the fields that recur in Kubernetes objects."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

from harness.core.support.nested import dig, dotted, leaves, mappings
from harness.kube.inventory.placement import meets, requirements_of

Object = dict[str, Any]
FolderPlace = Literal["claim", "bucket"]


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def namespaced_name(obj: Object) -> str:
    return f"{obj['metadata']['namespace']}/{name_of(obj)}"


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


def missing_fields(wanted: Any, stored: Any, path: str = "") -> list[str]:
    """Where `stored` lacks or has changed something in `wanted`. What it adds does not count."""
    if isinstance(wanted, dict) and isinstance(stored, dict):
        inner = [missing_fields(wanted[key], stored.get(key), f"{path}.{key}") for key in wanted]
    elif isinstance(wanted, list) and isinstance(stored, list) and len(stored) >= len(wanted):
        inner = [missing_fields(item, stored[i], f"{path}[{i}]") for i, item in enumerate(wanted)]
    else:
        return [] if wanted == stored else [f"{path.lstrip('.')} was {wanted!r}, is {stored!r}"]
    return [gap for gaps in inner for gap in gaps]


def differing_fields(one: Object, other: Object) -> list[str]:
    """Where two states of an object differ in spec or labels. Stamps of time and its own uid are left out."""

    def fields(obj: Object) -> dict[str, Any]:
        compared = {"spec": obj.get("spec"), "labels": dig(obj, "metadata", "labels")}
        uid = dig(obj, "metadata", "uid")  # a Job selects its pods by it
        return {dotted(key): value for key, value in leaves(compared) if key[-1] != "time" and value != uid}

    was, now = fields(one), fields(other)
    differing = [key for key in was | now if was.get(key) != now.get(key)]
    return [f"{key} was {was.get(key)!r}, is {now.get(key)!r}" for key in differing]


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    """Whether a LabelSelector matches these labels."""
    return all(meets(labels, one) for one in requirements_of(selector))


def labels_for(selector: Object) -> dict[str, str]:
    """Labels that meet all that a LabelSelector asks to be there."""
    rules = [rule for rule in selector.get("matchExpressions") or [] if rule["operator"] in ("In", "Exists")]
    by_rule = {rule["key"]: (rule.get("values") or ["true"])[0] for rule in rules}
    return by_rule | (selector.get("matchLabels") or {})


def pod_specs(value: Any) -> Iterator[Object]:
    """Every pod spec in an object of any kind."""
    return (one for one in mappings(value) if isinstance(one.get("containers"), list))
