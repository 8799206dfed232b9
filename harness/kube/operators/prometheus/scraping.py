"""A workload that asks to be scraped, and what the monitoring system then says of it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive
from harness.core.waiting import Overdue
from harness.kube.operators.prometheus.facts import MonitoringFacts
from harness.kube.operators.prometheus.queries import PrometheusApi, Series
from harness.kube.pods.cluster import Cluster, ClusterFixture
from harness.kube.pods.model_server import Destination, expose, model_server_pod, wait_listening
from harness.kube.pods.pod_helper import PodHelper
from harness.kube.pods.spec import Program

T = TypeVar("T")
_COUNTER = "mlconform_requests_total"


def query_api(cluster: Cluster) -> PrometheusApi:
    return PrometheusApi(cluster.client, cluster.case.target, cluster.facts.of(MonitoringFacts).service)


def announce(cluster: Cluster, workload: str) -> str:
    """Prometheus's operator ignores the pod's annotations, so where it is installed it gets a ServiceMonitor.

    Returns how the workload asks to be scraped, in words.
    """
    if not cluster.routes.serves("ServiceMonitor"):
        return "prometheus.io annotations"
    labels = cluster.facts.of(MonitoringFacts).monitor_labels
    expose(cluster, workload)
    cluster.create(cluster.render("service-monitor", workload, extra_labels=labels, workload=workload))
    return f"prometheus.io annotations and a ServiceMonitor with the labels {labels}"


def poll_metrics(
    cluster: Cluster,
    what: str,
    read: Callable[[], T],
    until: Callable[[T], object],
    describe: Callable[[T], str],
) -> T:
    """A reading that cannot be had is tried again, and if it was the last one it is no evidence of failure."""
    trouble: list[Inconclusive] = []

    def reading() -> list[T]:
        cluster.observer.check()
        trouble.clear()
        try:
            return [read()]
        except Inconclusive as error:
            if error.code != "api":
                raise
            trouble.append(error)
            return []

    try:
        return cluster.observer.poll(
            what,
            reading,
            lambda seen: seen and until(seen[0]),
            cluster.deadline("scrape"),
            describe=lambda seen: describe(seen[0]) if seen else "",
        )[0]
    except Overdue:
        if trouble:
            raise trouble[0] from None
        raise


@declares(needs=[Need.PODS, Need.MONITORING], creates=["ConfigMap", "Pod", "Service", "ServiceMonitor"])
class Monitoring(ClusterFixture):
    """Starts workloads with metrics, and reads those from the monitoring system."""

    def start_workload(self) -> "CountingWorkload":
        """Start a model server that counts its requests, and asks to be scraped."""
        return CountingWorkload(self._cluster)


class CountingWorkload:
    """A model server with a counter. `asks_by` says in words how it asks to be scraped."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._name = cluster, cluster.name("workload")
        self._api, self._query = query_api(cluster), f'{_COUNTER}{{workload="{self._name}"}}'
        cluster.create(model_server_pod(cluster, self._name, Program(), scraped=True))
        self.asks_by = announce(cluster, self._name)
        self._caller = PodHelper(cluster, wait_listening(cluster, self._name), "caller")

    def wait_found(self) -> None:
        """Wait until the monitoring system has a series of its counter."""

        def describe(seen: Sequence[Series]) -> str:
            return f"it has no series {self._query}. The workload asks to be scraped by {self.asks_by}"

        poll_metrics(self._cluster, "the monitoring system to find the workload", self._read, bool, describe)

    def drive(self, count: int) -> None:
        """Send it so many requests."""
        answers = self._caller.call("send", Destination().for_caller(self._cluster), count, {})
        if answers != [self._name] * count:
            answered = answers.count(self._name)
            raise Inconclusive(f"The workload answered {answered} of its {count} requests in time.")

    def wait_reported(self, value: int) -> None:
        """Wait until the counter reads this value. It may be scraped in two ways at once, and then every
        series must agree.
        """

        def agree(seen: Sequence[Series]) -> bool:
            return {series.value for series in seen} == {value}

        def describe(seen: Sequence[Series]) -> str:
            return f"{self._query} is {' and '.join(f'{series.value:g}' for series in seen) or 'gone'}"

        poll_metrics(self._cluster, f"the counter to read {value}", self._read, agree, describe)

    def _read(self) -> Sequence[Series]:
        return self._api.query(self._query)
