from harness.core import Need, case, record, step
from harness.kube import Pods, Program


@case(
    "C24",
    title="A pod gets a device through a ResourceClaim",
    needs=[Need.PODS, Need.DRA],
    creates=["ResourceClaim", "ConfigMap", "Pod"],
    accelerators=1,
    seconds=6,
    optional_in=["cluster", "acceptance", "ai-conformance"],
)
def test_resource_claim(pods: Pods) -> None:
    """Dynamic resource allocation gives a pod a device, and takes it back when the pod goes."""
    with step("A device is allocated for the pod", metric="time_to_allocate"):
        claim = pods.claim_device()
        name = pods.submit("claimant", Program(device_claim=claim.name))
        record("device", claim.wait_allocated(name))

    with step("The node prepares it, and the pod runs"):
        pod = pods.wait_started(name)

    with step("The claim is released when the pod goes"):
        pods.remove(pod)
        claim.wait_released()
