"""The devices that a pod claims through its ResourceClaimTemplates."""

from collections import Counter
from dataclasses import dataclass, field

from harness.kube.inventory.jobs import Flaw, PodSet
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory
from harness.kube.inventory.schema import COUNT, FLAG, TEXT, validate

TEMPLATE = GroupKind("resource.k8s.io", "ResourceClaimTemplate")
DEVICE_CLASS = GroupKind("resource.k8s.io", "DeviceClass", False)
SLICE = GroupKind("resource.k8s.io", "ResourceSlice", False)
_EXACTLY = {"deviceClassName": TEXT, "count": COUNT, "allocationMode": TEXT, "adminAccess": FLAG}


@dataclass
class Claims:
    devices: Counter[str] = field(default_factory=Counter)  # of one pod, by class
    flaw: Flaw | None = None  # a claim that Kueue cannot count, and so does not admit
    absent: FieldRef | None = None  # the name of a template that is not there
    selects: bool = False  # it picks among a class's devices, which only their slices could settle


def claims_of(pods: PodSet, namespace: str, inventory: Inventory) -> Claims:
    found = Claims()
    for index, claim in enumerate(pods.spec.get("resourceClaims", [])):
        ref = pods.ref.at("resourceClaims", index)
        if not (name := claim.get("resourceClaimTemplateName")):
            found.flaw = Flaw(ref, "It names a ResourceClaim", "Name a ResourceClaimTemplate instead.")
        elif template := inventory.find(TEMPLATE, name, namespace):
            _add(found, template.at("spec", "spec", "devices", "requests"))
        else:
            found.absent = ref.at("resourceClaimTemplateName")
    return found


def _add(found: Claims, requests: FieldRef) -> None:
    validate(requests, [_EXACTLY | {"exactly": _EXACTLY}])
    for request in requests.each():
        exactly = request.value.get("exactly") or request.value
        if (
            not exactly.get("deviceClassName")
            or exactly.get("allocationMode") == "All"
            or exactly.get("adminAccess")
        ):
            fix = "Ask for a count of one DeviceClass under `exactly`, with no adminAccess."
            found.flaw = Flaw(request, "Its claim is not for a plain count of devices", fix)
        else:
            found.devices[exactly["deviceClassName"]] += exactly.get("count") or 1
            found.selects |= bool(exactly.get("selectors"))
