"""The devices that a pod claims through its ResourceClaimTemplates."""

from collections import Counter

from harness.kube.inventory.jobs import DeviceCounter, PodSet
from harness.kube.inventory.objects import GroupKind, Inventory
from harness.kube.inventory.schema import COUNT, TEXT, validate

_TEMPLATE = GroupKind("resource.k8s.io", "ResourceClaimTemplate")
_EXACTLY = {"deviceClassName": TEXT, "count": COUNT, "allocationMode": TEXT}


def _claimed(pods: PodSet, namespace: str, inventory: Inventory) -> Counter[str]:
    devices: Counter[str] = Counter()
    for claim in pods.spec.get("resourceClaims", []):
        name = claim.get("resourceClaimTemplateName")
        if not name:
            raise LookupError("it names a ResourceClaim, which Kueue refuses from 0.18")
        template = inventory.find(_TEMPLATE, name, namespace)
        if template is None:
            unread = inventory.unread.get(_TEMPLATE)
            raise LookupError(unread or inventory.lacks(f"ResourceClaimTemplate {name}"))
        requests = template.at("spec", "spec", "devices", "requests")
        for request in validate(requests, [_EXACTLY | {"exactly": _EXACTLY}]) or []:
            exactly = request.get("exactly") or request
            if not exactly.get("deviceClassName") or exactly.get("allocationMode") == "All":
                raise LookupError(f"ResourceClaimTemplate {name} asks for no exact count")
            devices[exactly["deviceClassName"]] += exactly.get("count") or 1
    return devices


COUNTER = DeviceCounter((_TEMPLATE,), _claimed)
