"""DRA's kinds, probe and permissions."""

import re
from collections.abc import Iterator

from pydantic import Field

from harness.core.capabilities import Capability, Need, absent
from harness.core.cases.catalog import CaseSpec
from harness.core.target.cluster import ClusterSection
from harness.core.target.fields import Name, Section
from harness.kube.api.discovery import Kind
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection, not_set
from harness.kube.objects import name_of
from harness.kube.operator import Grant, Operator

GROUP = "resource.k8s.io"


class DraKeys(Section):
    device_class: Name | None = Field(None, description="The DeviceClass that C24 claims")


def _dra(inspection: Inspection) -> Capability:
    """The server allocates devices, and the target names a DeviceClass that exists."""
    if GROUP not in inspection.facts.served:
        return absent(Need.DRA, f"The server has no {GROUP}/v1", "Use Kubernetes 1.34 or later.")
    device_class = inspection.settings.of(DraKeys).device_class
    if not device_class:
        return not_set(Need.DRA, "device_class", "your DRA driver's DeviceClass")
    return inspection.named(Need.DRA, "DeviceClass", device_class, "device_class")


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if Need.DRA in case.needs and not settings.queues:
        yield Grant("DeviceClass", "get", optional=True)


def _first_target(inspection: Inspection) -> Iterator[str]:
    """A driver also has classes for channels, partitions and network cards, which C24 must not claim."""
    names = [name_of(device_class) for device_class in inspection.listed("DeviceClass")]
    whole_gpus = [name for name in names if re.match(r"(gpu|tpu|neuron|gaudi)\b", name)]
    if whole_gpus:
        yield f"device_class: {quoted(whole_gpus[0])}"
    elif names:
        yield f"# device_class: the one that gives an accelerator, of {', '.join(names)}"


OPERATOR = Operator(
    keys=DraKeys,
    kinds=[
        Kind("ResourceClaim", GROUP, "resourceclaims", wave=1),
        Kind("ResourceClaimTemplate", GROUP, "resourceclaimtemplates", wave=1),
        Kind("DeviceClass", GROUP, "deviceclasses", namespaced=False),
    ],
    speaks=lambda settings: {GROUP: ("v1", "v1beta2")},
    probes={Need.DRA: _dra},
    grants=_grants,
    first_target=_first_target,
)
