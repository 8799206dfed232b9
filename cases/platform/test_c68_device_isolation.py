from harness.core import Need, case, record, step
from harness.kube.operators.devices.holders import DeviceHolders


@case(
    "C68",
    title="Two pods on one node see only their own devices",
    needs=[Need.TWO_DEVICES],
    accelerators=2,
    required_in=["ai-conformance"],
    opt_in="cluster.platform_services",
)
def test_device_isolation(device_holders: DeviceHolders) -> None:
    """Each pod lists the device files that it can open, and the devices that the driver gives it once
    CUDA_VISIBLE_DEVICES is unset."""
    with step("Two pods on one node each hold an accelerator"):
        pods = device_holders.start_two_on_one_node()

    with step("Each sees one device"):
        record("devices_seen", device_holders.confirm_each_sees_one(pods))

    with step("They are not the same one"):
        device_holders.confirm_different(pods)
