"""Single pods, and devices claimed for them."""

from collections.abc import Mapping
from dataclasses import replace

from harness.core.nested import dig
from harness.kube.cluster import Cluster
from harness.kube.objects import Object, name_of
from harness.kube.pod import Pod
from harness.kube.pod_spec import Program
from harness.kube.queues import Queues


class Pods:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def submit(self, part: str, program: Program, labels: Mapping[str, str] | None = None, *more: str) -> str:
        """Create a pod, and return its name without waiting."""
        cluster, queue = self._cluster, Queues(self._cluster).if_required()
        labels = {**(labels or {}), **(queue.labels() if queue else {})}
        return name_of(cluster.create(cluster.pod_manifest(cluster.name(part), program, labels, *more)))

    def wait_started(self, name: str) -> Pod:
        return self._cluster.wait_started(name, lambda: self._cluster.pods_of(name))[0]

    def start(
        self,
        part: str,
        program: Program,
        *,
        accelerator: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> Pod:
        sized = replace(program, accelerator=self._cluster.accelerator) if accelerator else program
        return self.wait_started(self.submit(part, sized, labels))

    def remove(self, *pods: Pod) -> None:
        for pod in pods:
            self._cluster.delete("Pod", pod.name)
        for pod in pods:
            pod.wait_gone()

    def claim_device(self) -> "DeviceClaim":
        cluster = self._cluster
        return DeviceClaim(
            cluster, cluster.apply("resource-claim", "device", device_class=cluster.settings.device_class)
        )


class DeviceClaim:
    def __init__(self, cluster: Cluster, obj: Object) -> None:
        self.name = name_of(obj)
        self._cluster = cluster
        self._obj = obj

    def wait_allocated(self, pod: str) -> str:
        """The device, as driver/pool/name, once it is reserved for the pod."""
        cluster = self._cluster
        cluster.watch_ours("ResourceClaim")

        def device() -> Object | None:
            status = dig(cluster.current("ResourceClaim", self.name), "status", default={})
            reserved = any(user["name"] == pod for user in status.get("reservedFor", []))
            return dig(status, "allocation", "devices", "results", 0) if reserved else None

        def last_seen() -> str:
            return "; ".join(
                ["the claim is not allocated", *(seen.describe() for seen in cluster.pods_of(pod))]
            )

        deadline = cluster.deadline("provision" if cluster.settings.autoscaled else "admit")
        found = cluster.observer.wait("a device to be allocated", device, deadline, last_seen)
        return f"{found['driver']}/{found['pool']}/{found['device']}"

    def wait_released(self) -> None:
        def released(claim: Object) -> bool:
            return not dig(claim, "status", "allocation") and not dig(claim, "status", "reservedFor")

        self._cluster.wait_for(self._obj, "the claim to be released", released, "evict")
