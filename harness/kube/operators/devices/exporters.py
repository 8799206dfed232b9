"""A pod's accelerator as the exporter reports it, at rest and under a load that the harness turns on and off."""

from collections.abc import Callable

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive
from harness.core.support.nested import dig
from harness.core.waiting import Overdue
from harness.kube.case.placeholder import observation
from harness.kube.objects import condition, name_of
from harness.kube.operators.devices import readings
from harness.kube.operators.devices.facts import DeviceFacts
from harness.kube.operators.devices.readings import EVERY_METRIC, DeviceReading
from harness.kube.operators.prometheus.queries import Series
from harness.kube.operators.prometheus.scraping import poll_metrics, query_api
from harness.kube.pods.cluster import Cluster, ClusterFixture
from harness.kube.pods.pod_helper import PodHelper
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program

Readings = list[DeviceReading]


@declares(
    needs=[Need.PODS, Need.ACCELERATOR, Need.DEVICE_METRICS],
    prefers=[Need.DEVICE],
    creates=["ConfigMap", "Pod"],
)
class DeviceMetrics(ClusterFixture):
    """Starts a pod on an accelerator whose metrics are then followed."""

    def hold_one(self) -> "MeteredDevice":
        """Start a pod that holds one accelerator, and can put it under load."""
        return MeteredDevice(self._cluster)


class MeteredDevice:
    """A pod's accelerator, as the exporter or the monitoring system reports it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        nvidia = next(iter(cluster.accelerator)).startswith("nvidia.com/")
        self._means = "cpu" if not cluster.case.has(Need.DEVICE) else "cuda" if nvidia else "torch"
        program = Program(torch=self._means == "torch", helpers=["strain"])
        self._pod = Pods(cluster).start("holder", program, accelerator=True)
        self._load = PodHelper(cluster, self._pod, "strain")
        self._exporter = cluster.facts.of(DeviceFacts).exporter
        self._absent: str | None = None

    @observation
    def wait_exported(self) -> int:
        """How many devices the source tells of, once each has both figures."""

        def describe(seen: Readings) -> str:
            lacking = [str(reading) for reading in seen if not readings.is_whole(reading)]
            nothing = f"no device has any of {', '.join([*readings.USE, *readings.MEMORY])}"
            return "; ".join(lacking[:4]) or self._absent or nothing

        def whole(seen: Readings) -> bool:
            return bool(seen) and all(map(readings.is_whole, seen))

        return len(poll_metrics(self._cluster, "each device's use and memory", self._read, whole, describe))

    def wait_named(self) -> DeviceReading:
        """The pod's device, once it also reads as idle: an exporter's sample may be of the pod before."""
        self._wait("a device's metrics to name the pod", readings.is_whole)
        try:
            return self._wait("the device to be idle", readings.is_idle)
        except Overdue as overdue:
            raise Inconclusive(f"Other work may share the device. {overdue}", code="busy") from None

    def wait_risen(self, idle: DeviceReading) -> DeviceReading:
        """Put the device under load. Returns its reading, once use and memory have risen from `idle`."""

        def load() -> None:
            # Asked again each time, since a cut `exec` ends the load.
            if why := self._load.call("load", self._means, readings.LOAD_BYTES):
                advice = " Set cluster.images.torch to a torch for this device." * (self._means == "torch")
                raise Inconclusive(f"The pod could not load its device: {why}.{advice}")

        points, mebibytes = readings.LEAST_RISE, readings.LOAD_BYTES // 2 // 2**20
        what = f"use to rise by {points} points and memory by {mebibytes} MiB ({idle} at rest)"
        return self._wait(what, lambda now: readings.has_risen(idle, now), load)

    def wait_fallen(self, idle: DeviceReading, loaded: DeviceReading) -> DeviceReading:
        """End the load. Returns its reading, once both have fallen back by half of their rise."""
        self._load.call("rest")
        what = f"both to fall back by half of their rise ({loaded} under load)"
        return self._wait(what, lambda now: readings.has_fallen(idle, loaded, now))

    def _wait(
        self, what: str, holds: Callable[[DeviceReading], bool], first: Callable[[], None] = lambda: None
    ) -> DeviceReading:
        pod = f"{self._cluster.namespace}/{self._pod.name}"

        def read() -> Readings:
            first()
            return [reading for reading in self._read(self._pod.name) if pod in reading.pods]

        def describe(seen: Readings) -> str:
            advice = "DCGM's exporter needs DCGM_EXPORTER_KUBERNETES, and with DRA also KUBERNETES_ENABLE_DRA"
            return "; ".join(map(str, seen)) or self._absent or f"no device names pod {pod}. {advice}"

        seen = poll_metrics(self._cluster, what, read, lambda seen: any(map(holds, seen)), describe)
        return next(filter(holds, seen))

    def _read(self, pod: str | None = None) -> Readings:
        return readings.readings_of(self._from_exporter() if self._exporter else self._from_monitoring(pod))

    def _from_monitoring(self, pod: str | None) -> list[Series]:
        api = query_api(self._cluster)
        narrowed = [f',{label}="{pod}"' for label in ("pod", "exported_pod")] if pod else [""]
        return [series for matcher in narrowed for series in api.query(f"{{{EVERY_METRIC}{matcher}}}")]

    def _from_exporter(self) -> list[Series]:
        """An exporter sees only its own node."""
        assert self._exporter
        exporter, client, node = self._exporter, self._cluster.client, self._pod.node
        path = f"/api/v1/namespaces/{exporter.namespace}/pods"
        there = list(
            client.items(path, labelSelector=exporter.selector, fieldSelector=f"spec.nodeName={node}")
        )
        ready = [pod for pod in there if condition(pod, "Ready")]
        if not ready:
            state = dig(there, 0, "status", "containerStatuses", 0, "state", default="no pod")
            self._absent = f"the exporter {exporter.name} is not ready on node {node}: {state}"
            return []
        self._absent = None
        page = client.impatient().text(f"{path}/{name_of(ready[0])}:{exporter.port}/proxy/metrics")
        return readings.parse_exposition(page)
