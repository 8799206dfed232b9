from harness.core import case, record, step
from harness.kube.operators.devices.exporters import DeviceMetrics


@case(
    "C63",
    title="A device's metrics name its pod and follow its load",
    accelerators=1,
    seconds=15,
    required_in=["ai-conformance"],
    opt_in="cluster.platform_services",
)
def test_device_metrics(device_metrics: DeviceMetrics) -> None:
    """Under load, use must rise by 10 points and memory by half of the 256 MiB that the pod takes, and
    afterwards both must fall back by half. NVIDIA's old and new metric names count, and AMD's."""
    with step("Each device's use and memory are exported"):
        device = device_metrics.hold_one()
        record("devices_exported", device.wait_exported())

    with step("The metrics of the pod's device name the pod"):
        idle = device.wait_named()
        record("at_rest", str(idle))

    with step("They rise under load", metric="time_to_rise"):
        loaded = device.wait_risen(idle)
        record("under_load", str(loaded))

    with step("They fall after it", metric="time_to_fall"):
        record("after_load", str(device.wait_fallen(idle, loaded)))
