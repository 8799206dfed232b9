"""For `preview`: a measurement that submits its first pod to a client that cannot write, and goes no further."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness.kube.case.placeholder import PLACEHOLDER
from harness.kube.objects import name_of
from harness.nodes.hardware import Hardware
from harness.nodes.jobs.gang import Gang, Outcome
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.pods import NodeJob
from harness.nodes.jobs.results import Measure


class _Shown(Exception):
    pass


class _PreviewLauncher(Launcher):
    def _follow(self) -> None:
        listed = self.cluster.client.items(self.cluster.path("Node"), labelSelector=self._selector)
        self.nodes = {name_of(node): node for node in listed}

    def run(self, groups: Sequence[Sequence[str]], job: NodeJob) -> list[dict[str, Outcome]]:
        for group in groups[:1]:
            gang = Gang([self._member(node, job) for node in group], "each")
            self._launch(gang, gang.members[0], job)
        raise _Shown


class HardwarePreview(Hardware):
    def _check(self, check: type, measure: Measure, shared_with: Sequence[str] = ()) -> Any:
        with suppress(_Shown):
            launcher = _PreviewLauncher(self._cluster)
            measure(launcher, sorted(launcher.nodes))
        return PLACEHOLDER
