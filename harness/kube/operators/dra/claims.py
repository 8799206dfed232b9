"""A ResourceClaim on one device of the target's class."""

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.support.nested import dig
from harness.kube.objects import Object, name_of
from harness.kube.operators.dra.operator import DraKeys
from harness.kube.pods.cluster import Cluster


class DeviceClaim:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._obj = cluster.apply(
            "resource-claim", "device", device_class=cluster.settings.of(DraKeys).device_class
        )
        self.name = name_of(self._obj)

    def wait_allocated(self, pod: str) -> str:
        """The device, as driver/pool/name, once it is reserved for the pod."""
        cluster = self._cluster
        cluster.watch_ours("ResourceClaim")
        cluster.wait_ungated(pod, lambda: cluster.pods_of(pod))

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


@declares(needs=[Need.DRA], creates=["ResourceClaim"])
class DeviceClaims:
    """Claims devices through dynamic resource allocation."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def claim(self) -> DeviceClaim:
        """A ResourceClaim on one device of `cluster.device_class`."""
        return DeviceClaim(self._cluster)
