from harness.core import case, record, step
from harness.kube import Pods, Program
from harness.kube.operators.dra.claims import DeviceClaims


@case(
    "C24",
    title="A pod gets a device through a ResourceClaim",
    accelerators=1,
    seconds=6,
    optional_in=["cluster", "acceptance", "ai-conformance"],
)
def test_resource_claim(pods: Pods, device_claims: DeviceClaims) -> None:
    """Dynamic resource allocation gives a pod a device, and takes it back when the pod goes."""
    with step("A device is allocated for the pod", metric="time_to_allocate"):
        claim = device_claims.claim()
        name = pods.submit("claimant", Program(device_claim=claim.name))
        record("device", claim.wait_allocated(name))

    with step("The node prepares it, and the pod runs"):
        pod = pods.wait_started(name)

    with step("The claim is released when the pod goes"):
        pods.remove(pod)
        claim.wait_released()
