"""Ways to break dynamic resource allocation."""

from harness.lab.faults.cluster.kubernetes import REACTS, STARTS
from harness.lab.faults.registry import Injection
from harness.lab.faults.tools import add, admission, deadlines, refusing
from harness.lab.lab import Lab

_GROUP = "resource.k8s.io"


def never_allocated(lab: Lab) -> Injection:
    """No device matches the claim."""
    nothing = add("/spec/devices/requests/0/exactly/selectors", [{"cel": {"expression": "false"}}])
    with admission(lab, _GROUP, "resourceclaims", nothing):
        yield deadlines(admit=REACTS)


def never_prepared(lab: Lab) -> Injection:
    """The driver cannot record a device as prepared, and so fails the kubelet's call."""
    with refusing(lab, _GROUP, "resourceclaims/status", "has(object.status.devices)"):
        yield deadlines(start=STARTS)


def never_released(lab: Lab) -> Injection:
    """A claim keeps its device until it is deleted."""
    released = "has(oldObject.status.allocation) && !has(object.status.allocation)"
    with refusing(
        lab, _GROUP, "resourceclaims/status", f"{released} && !has(object.metadata.deletionTimestamp)"
    ):
        yield deadlines(evict=REACTS)
