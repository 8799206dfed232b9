"""The `hardware` fixture, over what the payload has already said."""

from collections.abc import Mapping, Sequence

from harness.core.run import CaseRun
from harness.kube.objects import Object
from harness.nodes.hardware import C, Hardware
from harness.nodes.jobs.gang import Outcome
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.pods import NodeJob
from harness.nodes.jobs.results import Measure
from harness.nodes.keys import Order


class ReplayedLauncher(Launcher):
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
    def __init__(self, launcher: ReplayedLauncher) -> None:
        self._launcher, self._order = launcher, launcher.keys.order or Order()

    def _check(self, check: type[C], measure: Measure, shared_with: Sequence[str] = ()) -> C:
        case = self._launcher.case
        results = measure(self._launcher, sorted(self._launcher.nodes))
        return check(case, results[case.variant or ""], self._order)
