"""The `hardware` fixture, over what the payload has already said."""

from collections.abc import Mapping, Sequence

from harness.core.run import CaseRun
from harness.kube.objects import Object
from harness.nodes.hardware import C, Hardware
from harness.nodes.visits.party import Outcome
from harness.nodes.visits.pods import NodeJob
from harness.nodes.visits.results import Measurement
from harness.nodes.visits.tour import NodeTour


class ReplayedTour(NodeTour):
    def __init__(
        self, case: CaseRun, nodes: Mapping[str, Object], outcomes: Mapping[str, Sequence[Outcome]]
    ) -> None:
        assert case.target.cluster
        self.case, self.settings, self.nodes = case, case.target.cluster, dict(nodes)
        self._outcomes = {node: iter(theirs) for node, theirs in outcomes.items()}

    def run(self, groups: Sequence[Sequence[str]], job: NodeJob) -> list[dict[str, Outcome]]:
        unmeasured = "it was not measured again"
        return [{n: next(self._outcomes[n], Outcome(untested=unmeasured)) for n in group} for group in groups]


class ReplayedHardware(Hardware):
    def __init__(self, tour: ReplayedTour) -> None:
        self._tour, self.is_whole_order = tour, False

    def _check(self, check: type[C], measure: Measurement, shared_with: Sequence[str] = ()) -> C:
        case = self._tour.case
        return check(case, measure(self._tour, sorted(self._tour.nodes))[case.variant or ""])
