"""The `hardware` fixture."""

from collections.abc import Sequence
from typing import TypeVar, cast

from harness.core.hardware import WHOLE_ORDER
from harness.kube.case.placeholder import PLACEHOLDER
from harness.kube.pods.cluster import Cluster
from harness.nodes.checks.across import AcrossCheck, survey_across
from harness.nodes.checks.burn import BurnCheck, HealthCheck, survey_burn
from harness.nodes.checks.figures import NodeCheck
from harness.nodes.checks.inside import InsideCheck, survey_inside
from harness.nodes.checks.order import OrderCheck, survey_order
from harness.nodes.checks.speed import survey_speed
from harness.nodes.checks.storage import StorageCheck, survey_storage
from harness.nodes.visits.rehearsal import rehearse
from harness.nodes.visits.results import Survey, surveyed

C = TypeVar("C", bound=NodeCheck)
_ONE_BURN = ("C72", "C73")


class Hardware:
    """What is measured on the case's node. Each method ends the case if the node could not be tested."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.is_whole_order = cluster.case.variant == WHOLE_ORDER

    def delivery(self) -> OrderCheck:
        return self._check(OrderCheck, survey_order)

    def speed(self) -> NodeCheck:
        return self._check(NodeCheck, survey_speed)

    def burn(self) -> BurnCheck:
        return self._check(BurnCheck, survey_burn, _ONE_BURN)

    def health(self) -> HealthCheck:
        return self._check(HealthCheck, survey_burn, _ONE_BURN)

    def reduce_inside(self) -> InsideCheck:
        return self._check(InsideCheck, survey_inside)

    def reduce_across(self) -> AcrossCheck:
        return self._check(AcrossCheck, survey_across)

    def storage(self) -> StorageCheck:
        return self._check(StorageCheck, survey_storage)

    def _check(self, check: type[C], survey: Survey, shared_with: Sequence[str] = ()) -> C:
        if self._cluster.previewing:
            rehearse(self._cluster, survey)
            return cast(C, PLACEHOLDER)
        return check(self._cluster.case, surveyed(self._cluster, survey, shared_with))
