"""The `hardware` fixture."""

from collections.abc import Sequence
from typing import TypeVar, cast

from harness.core.cases.footprint import declares
from harness.core.hardware import WHOLE_ORDER
from harness.kube.case.placeholder import PLACEHOLDER
from harness.kube.pods.cluster import Cluster
from harness.nodes.checks.across import AcrossCheck, measure_across
from harness.nodes.checks.burn import BurnCheck, measure_burn
from harness.nodes.checks.figures import NodeCheck
from harness.nodes.checks.health import HealthCheck
from harness.nodes.checks.inside import InsideCheck, measure_inside
from harness.nodes.checks.order import OrderCheck, measure_order
from harness.nodes.checks.speed import measure_speed
from harness.nodes.checks.storage import StorageCheck, measure_storage
from harness.nodes.visits.preview import preview_first_pod
from harness.nodes.visits.results import Measurement, result_of

C = TypeVar("C", bound=NodeCheck)
_ONE_BURN = ("C72", "C73")


@declares(creates=["ConfigMap", "Pod"])
class Hardware:
    """What is measured on the case's node. Each method ends the case if the node could not be tested."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.is_whole_order = cluster.case.variant == WHOLE_ORDER

    def delivery(self) -> OrderCheck:
        return self._check(OrderCheck, measure_order)

    def speed(self) -> NodeCheck:
        return self._check(NodeCheck, measure_speed)

    def burn(self) -> BurnCheck:
        return self._check(BurnCheck, measure_burn, _ONE_BURN)

    def health(self) -> HealthCheck:
        return self._check(HealthCheck, measure_burn, _ONE_BURN)

    def reduce_inside(self) -> InsideCheck:
        return self._check(InsideCheck, measure_inside)

    def reduce_across(self) -> AcrossCheck:
        return self._check(AcrossCheck, measure_across)

    def storage(self) -> StorageCheck:
        return self._check(StorageCheck, measure_storage)

    def _check(self, check: type[C], measure: Measurement, shared_with: Sequence[str] = ()) -> C:
        if self._cluster.previewing:
            preview_first_pod(self._cluster, measure)
            return cast(C, PLACEHOLDER)
        return check(self._cluster.case, result_of(self._cluster, measure, shared_with))
