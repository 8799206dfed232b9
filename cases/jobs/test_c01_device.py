from harness.core import Need, case, expect, not_checked, record, step
from harness.kube import Pods
from harness.kube.pods.computing import expect_one_device, expect_squares


@case(
    "C1",
    title="A pod computes on the accelerator that it asks for",
    needs=[Need.ACCELERATOR, Need.DEVICE],
    accelerators=1,
    seconds=6,
    required_in=["acceptance", "ai-conformance"],
    optional_in=["cluster"],
)
def test_device(pods: Pods) -> None:
    """A pod that asks for an accelerator gets one and computes on it; a pod that asks for none sees none."""
    numbers = list(range(1, 33))

    with step("A pod that asks for an accelerator sees one"):
        pod = pods.start_computing(numbers)
        seen = pod.wait_event("devices", "the pod to try its device")
        expect_one_device(seen)

    with step("It computes on the device"):
        record("device", seen.name)
        expect_squares(seen, numbers)

    with step("A pod on the same node that asks for none sees none"):
        if (count := pods.devices_seen_beside(pod)) is None:
            not_checked("Isolation", "The cluster allows no pod without an accelerator on such a node.")
        else:
            expect("The number of devices", count, 0)
