"""The `hardware` fixture."""

from collections.abc import Sequence
from typing import TypeVar

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.kube.pods.cluster import Cluster
from harness.nodes.checks.across import AcrossCheck, measure_across
from harness.nodes.checks.burn import BurnCheck, measure_burn
from harness.nodes.checks.figures import NodeCheck
from harness.nodes.checks.health import HealthCheck
from harness.nodes.checks.inside import InsideCheck, measure_inside
from harness.nodes.checks.order import OrderCheck, measure_order
from harness.nodes.checks.speed import measure_speed
from harness.nodes.checks.storage import StorageCheck, measure_storage
from harness.nodes.jobs.results import Measure, result_of
from harness.nodes.keys import FAST_NETWORK, STORAGE_TEST, WHOLE_NODES, NodeKeys, Order

C = TypeVar("C", bound=NodeCheck)
_ONE_BURN = ("C72", "C73")


@declares(creates=["ConfigMap", "Pod"])
@declares(when=["delivery", "speed", "burn", "health", "reduce_inside"], needs=[WHOLE_NODES])
@declares(when=["reduce_across"], needs=[WHOLE_NODES, FAST_NETWORK])
@declares(when=["storage"], needs=[STORAGE_TEST, Need.RWX_STORAGE], creates=["PersistentVolumeClaim"])
class Hardware:
    """Measures the case's node beside its peers. The case has `for_each="whole nodes"` unless a method says
    otherwise. Each method ends the case if the node could not be tested, or its job crashed or hung."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._order = cluster.settings.of(NodeKeys).order or Order()

    def delivery(self) -> OrderCheck:
        """Open every device. For `for_each="ordered nodes"`, which adds the result `ALL`."""
        return self._check(OrderCheck, measure_order)

    def speed(self) -> NodeCheck:
        """Load all devices at once, for the figures `matmul_tflops` and `memory_gb_s`."""
        return self._check(NodeCheck, measure_speed)

    def burn(self) -> BurnCheck:
        """Multiply the same matrices on every device for `cluster.nodes.load.burn`."""
        return self._check(BurnCheck, measure_burn, _ONE_BURN)

    def health(self) -> HealthCheck:
        """Read the vendor's tool before, during and after that load."""
        return self._check(HealthCheck, measure_burn, _ONE_BURN)

    def reduce_inside(self) -> InsideCheck:
        """All-reduce among the node's devices. A node with one device skips."""
        return self._check(InsideCheck, measure_inside)

    def reduce_across(self) -> AcrossCheck:
        """All-reduce with other nodes of the same instance type."""
        return self._check(AcrossCheck, measure_across)

    def storage(self) -> StorageCheck:
        """Write a file to the shared volume and read it back. For `for_each="nodes on the volume"`."""
        return self._check(StorageCheck, measure_storage)

    def _check(self, check: type[C], measure: Measure, shared_with: Sequence[str] = ()) -> C:
        return check(self._cluster.case, result_of(self._cluster, measure, shared_with), self._order)
