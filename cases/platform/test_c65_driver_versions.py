from harness.core import CaseRun, Need, case, record, step
from harness.kube.operators.devices.holders import DeviceHolders


@case(
    "C65",
    title="A pod finds the driver that its node advertises",
    needs=[Need.DRIVER_VERSIONS],
    accelerators=1,
    for_each="accelerator_nodes",
    optional_in=["ai-conformance"],
    opt_in="cluster.platform_services",
)
def test_driver_versions(device_holders: DeviceHolders, case_run: CaseRun) -> None:
    """On each accelerator node, every label and DRA attribute that gives the version of the driver or of
    CUDA agrees with what the driver tells a pod."""
    with step("A pod holds one of the node's accelerators"):
        pod = device_holders.start_on(case_run.variant)

    with step("It finds the advertised versions"):
        record("versions_found", device_holders.confirm_versions(pod))
