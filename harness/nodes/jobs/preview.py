"""For `preview`: a measurement that submits its first pod to a client that cannot write, and goes no further."""

from collections.abc import Sequence
from contextlib import suppress

from harness.kube.objects import name_of
from harness.kube.pods.cluster import Cluster
from harness.nodes.jobs.gang import Gang, Outcome
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.pods import NodeJob
from harness.nodes.jobs.results import Measure
from harness.nodes.node_state import selector_of


class _Shown(Exception):
    pass


class _PreviewLauncher(Launcher):
    def _follow(self) -> None:
        listed = self.cluster.client.items(
            self.cluster.path("Node"), labelSelector=selector_of(self.settings)
        )
        self.nodes = {name_of(node): node for node in listed}

    def run(self, groups: Sequence[Sequence[str]], job: NodeJob) -> list[dict[str, Outcome]]:
        for group in groups[:1]:
            gang = Gang([self._member(node, job) for node in group], "each")
            self._launch(gang, gang.members[0], job)
        raise _Shown


def preview_first_pod(cluster: Cluster, measure: Measure) -> None:
    with suppress(_Shown):
        launcher = _PreviewLauncher(cluster)
        measure(launcher, sorted(launcher.nodes))
