"""Label selectors, node affinity and taints, as Kubernetes matches them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from harness.core.support.nested import dig

REQUIRED_AFFINITY = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def requirements_of(selector: Mapping[str, Any]) -> list[dict[str, Any]]:
    labels = selector.get("matchLabels") or {}
    equal = [{"key": key, "operator": "In", "values": [value or ""]} for key, value in labels.items()]
    return [*equal, *(selector.get("matchExpressions") or [])]


def meets(labels: Mapping[str, str], requirement: Mapping[str, Any]) -> bool:
    value, values = labels.get(requirement.get("key", "")), requirement.get("values") or []
    match str(requirement.get("operator")):
        case "In" | "NotIn" as operator:
            return (value in values) == (operator == "In")
        case "Exists" | "DoesNotExist" as operator:
            return (value is not None) == (operator == "Exists")
        case "Gt" | "Lt" as operator:
            try:
                return (int(value or "") - int(values[0])) * (1 if operator == "Gt" else -1) > 0
            except (ValueError, IndexError):
                return False
    return False


def selects_node(pod: Mapping[str, Any], labels: Mapping[str, str], name: str) -> bool:
    """Whether a node meets the pod's selector and its required affinity."""

    def holds(term: Mapping[str, Any]) -> bool:
        on_labels, on_fields = term.get("matchExpressions") or [], term.get("matchFields") or []
        met = [
            *(meets(labels, one) for one in on_labels),
            *(meets({"metadata.name": name}, one) for one in on_fields),
        ]
        return bool(met) and all(met)

    if any(labels.get(key) != (value or "") for key, value in (pod.get("nodeSelector") or {}).items()):
        return False
    terms = dig(pod, *REQUIRED_AFFINITY, "nodeSelectorTerms")
    return not terms or any(map(holds, terms))


def may_run_on(pod: Mapping[str, Any], labels: Mapping[str, str], keys: Collection[str] = ()) -> bool:
    """Whether nodes with these labels, and none of the other `keys`, can suit the pod.

    What it asks of any other label is taken to hold.
    """
    known = {*labels, *keys}
    if any(
        key in known and labels.get(key) != value for key, value in (pod.get("nodeSelector") or {}).items()
    ):
        return False
    terms = dig(pod, *REQUIRED_AFFINITY, "nodeSelectorTerms", default=[{}]) or [{}]
    return any(
        all(meets(labels, one) for one in term.get("matchExpressions") or [] if one["key"] in known)
        for term in terms
    )


def untolerated(
    taints: Sequence[Mapping[str, Any]], tolerations: Sequence[Mapping[str, Any]]
) -> Mapping[str, Any] | None:
    """The first taint that keeps the pod off."""

    def tolerates(toleration: Mapping[str, Any], taint: Mapping[str, Any]) -> bool:
        same = all(toleration.get(key) in (None, "", taint.get(key)) for key in ("key", "effect"))
        any_value = toleration.get("operator") == "Exists"
        return same and (any_value or (toleration.get("value") or "") == (taint.get("value") or ""))

    hard = (taint for taint in taints if taint.get("effect") in ("NoSchedule", "NoExecute"))
    return next((taint for taint in hard if not any(tolerates(one, taint) for one in tolerations)), None)
