"""What one pod asks for, once its namespace's LimitRanges and its RuntimeClass have had their say."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeVar

from harness.core.support.nested import dig
from harness.kube.inventory.amounts import ZERO, Amounts, amounts_of, spelled, summed
from harness.kube.inventory.jobs import PodSet
from harness.kube.inventory.objects import LIMIT_RANGE, RUNTIME_CLASS, FieldRef, Inventory
from harness.kube.inventory.schema import AMOUNTS, LABELS, TEXT, TOLERATIONS, validate

_LIMITS = [{"type!": TEXT} | dict.fromkeys(("min", "max", "default", "defaultRequest"), AMOUNTS)]
_SCHEDULING = {"nodeSelector": LABELS, "tolerations": TOLERATIONS}
P = TypeVar("P", bound=PodSet)


def as_created(pods: P, inventory: Inventory) -> P:
    """With the selector and the tolerations that the server adds from their RuntimeClass."""
    runtime = inventory.find(RUNTIME_CLASS, pods.spec.get("runtimeClassName", ""))
    if not (runtime and (added := validate(runtime.at("scheduling"), _SCHEDULING))):
        return pods
    selector = dig(pods.spec, "nodeSelector", default={}) | dig(added, "nodeSelector", default={})
    tolerations = [each for one in (pods.spec, added) for each in one.get("tolerations") or ()]
    return replace(pods, spec={**pods.spec, "nodeSelector": selector, "tolerations": tolerations})


class PodRequests:
    """With `is_pod`, limits become requests before the defaults apply, as the API server has it for a pod."""

    def __init__(self, pods: PodSet, namespace: str, inventory: Inventory, *, is_pod: bool) -> None:
        self._pods, self._inventory, self._is_pod = pods, inventory, is_pod
        ranges = [one.at("spec", "limits") for one in inventory.within(namespace, LIMIT_RANGE)]
        self._ranges = [entry for limits in ranges if validate(limits, _LIMITS) for entry in limits.each()]

    def total(self, *, limits: bool = False) -> Amounts:
        spec = self._pods.spec
        sidecars: Amounts = {}
        moments = []
        for container in spec.get("initContainers", []):
            moments.append(summed([sidecars, self._of(container)[limits]]))
            if container.get("restartPolicy") == "Always":
                sidecars = moments[-1]
        moments.append(summed([sidecars, *(self._of(one)[limits] for one in spec.get("containers", []))]))
        most = {name: max(moment.get(name, ZERO) for moment in moments) for one in moments for name in one}
        for key in ("limits",) if limits else ("limits", "requests"):
            most |= amounts_of(dig(spec, "resources", key))
        runtime = self._inventory.find(RUNTIME_CLASS, spec.get("runtimeClassName", ""))
        overhead = spec.get("overhead") or (runtime and validate(runtime.at("overhead", "podFixed"), AMOUNTS))
        return summed([most, amounts_of(overhead or {})])

    def each(self) -> list[tuple[Amounts, Amounts]]:
        """The requests and the limits of each container."""
        return list(map(self._of, self._containers()))

    def over_own_limits(self) -> Iterator[tuple[str, str, str]]:
        """Each resource of which a container requests more than its limit, and the two amounts."""
        for requests, limits in self.each():
            for name, amount in requests.items():
                if amount > limits.get(name, amount):
                    yield name, spelled(amount, name), spelled(limits[name], name)

    def out_of_range(self) -> Iterator[tuple[FieldRef, str, Decimal]]:
        """Each bound of a LimitRange that the pod breaks, and the resource and the amount that break it."""
        for entry in self._ranges:
            kind = entry.value["type"]
            asked: dict[str, list[tuple[Amounts, Amounts]]] = {
                "Container": self.each(),
                "Pod": [(self.total(), {})],
            }
            for requests, limits in asked.get(kind, []):
                for bound, worst, sign in (("max", max, 1), ("min", min, -1)):
                    for name, allowed in amounts_of(entry.value.get(bound)).items():
                        given = [one[name] for one in (requests, limits) if name in one]
                        if given and (worst(given) - allowed) * sign > 0:
                            yield entry.at(bound, name), name, worst(given)

    def _containers(self) -> list[Mapping[str, Any]]:
        return [*self._pods.spec.get("initContainers", []), *self._pods.spec.get("containers", [])]

    def _of(self, container: Mapping[str, Any]) -> tuple[Amounts, Amounts]:
        requests, limits = (amounts_of(dig(container, "resources", key)) for key in ("requests", "limits"))
        if self._is_pod:
            requests = limits | requests
        for entry in (one.value for one in self._ranges if one.value["type"] == "Container"):
            # The API server fills in a LimitRange's own defaults in this order.
            default = amounts_of(entry.get("max")) | amounts_of(entry.get("default"))
            default_request = amounts_of(entry.get("min")) | default | amounts_of(entry.get("defaultRequest"))
            requests, limits = default_request | requests, default | limits
        return limits | requests, limits
