"""A ResourceClaim on one device of the target's class."""

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.support.nested import dig
from harness.kube.objects import Object, name_of
from harness.kube.operators.dra.operator import DraKeys
from harness.kube.pods.cluster import Cluster, ClusterFixture
from harness.kube.pods.pod import Pod


class DeviceClaim:
    """A ResourceClaim. A pod uses it with `Program(device_claim=claim.name)`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        device_class = cluster.settings.of(DraKeys).device_class
        self._obj = cluster.apply("resource-claim", "device", device_class=device_class)
        self.name = name_of(self._obj)

    def wait_allocated(self, pod: str) -> str:
        """The device, as `driver/pool/name`, once it is reserved for the pod of this name."""
        cluster = self._cluster
        cluster.watch_ours("ResourceClaim")
        cluster.wait_ungated(pod)

        def device() -> Object | None:
            status = dig(cluster.current("ResourceClaim", self.name), "status", default={})
            reserved = any(user["name"] == pod for user in status.get("reservedFor", []))
            return dig(status, "allocation", "devices", "results", 0) if reserved else None

        def last_seen() -> str:
            return "; ".join(["the claim is not allocated", *map(Pod.describe, cluster.pods_of(pod))])

        deadline = "provision" if cluster.settings.autoscaled else "admit"
        found = cluster.wait("a device to be allocated", device, deadline, last_seen)
        return f"{found['driver']}/{found['pool']}/{found['device']}"

    def wait_released(self) -> None:
        """Wait until it holds no device and is reserved for no pod."""

        def released(claim: Object) -> bool:
            return not dig(claim, "status", "allocation") and not dig(claim, "status", "reservedFor")

        self._cluster.wait_for(self._obj, "the claim to be released", released, "evict")


@declares(needs=[Need.DRA], creates=["ResourceClaim"])
class DeviceClaims(ClusterFixture):
    """Claims devices through dynamic resource allocation."""

    def claim(self) -> DeviceClaim:
        """A ResourceClaim on one device of `cluster.device_class`."""
        return DeviceClaim(self._cluster)
