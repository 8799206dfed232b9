from harness.core import case, expect, record, step
from harness.kube.operators.autoscaling.replicas import PodAutoscaler


@case(
    "C61",
    title="An HPA scales accelerator pods on the workload's own metric",
    accelerators=2,
    seconds=35,
    required_in=["ai-conformance"],
    opt_in="cluster.platform_services",
)
def test_pod_autoscaling(pod_autoscaler: PodAutoscaler) -> None:
    """A model server should have at most four requests waiting. Six bring a second replica, which goes
    when they do. The metric comes by the custom metrics API, the external one, or KEDA."""
    with step("At rest, the HPA reads the metric and wants one replica"):
        model = pod_autoscaler.deploy()
        record("metrics_api", model.api)
        expect("The number of replicas that it wants", model.wait_measured(), 1)

    with step("Waiting requests bring a second replica", metric="time_to_scale_up"):
        model.wait_scaled_up(waiting=6)

    with step("It goes when they do", metric="time_to_scale_down"):
        model.wait_scaled_down()
