import random

from harness.core import case, record, step
from harness.kube.operators.prometheus.scraping import Monitoring


@case(
    "C64",
    title="A workload's counter reaches the monitoring system",
    seconds=15,
    required_in=["ai-conformance"],
    opt_in="cluster.platform_services",
)
def test_workload_metrics(monitoring: Monitoring) -> None:
    """The monitoring system finds a new workload by itself, and then reports exactly the number of
    requests that the harness sent to it."""
    with step("A workload exposes a counter"):
        workload = monitoring.start_workload()
        record("asks_by", workload.asks_by)

    with step("The monitoring system finds it", metric="time_to_discover"):
        workload.wait_found()

    with step("It reports the value that the counter was driven to", metric="time_to_report"):
        requests = record("requests_sent", random.randrange(20, 100))
        workload.drive(requests)
        workload.wait_reported(requests)
