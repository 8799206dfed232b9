"""For `preview`: a measurement that submits its first pod to a client that cannot write, and goes no further."""

from collections.abc import Sequence
from contextlib import suppress

from harness.kube.objects import name_of
from harness.kube.pods.cluster import Cluster
from harness.nodes.fleet import selector_of
from harness.nodes.visits.party import Outcome, Party
from harness.nodes.visits.pods import NodeJob
from harness.nodes.visits.results import Measurement
from harness.nodes.visits.tour import NodeTour


class _Shown(Exception):
    pass


class _PreviewTour(NodeTour):
    def _follow(self) -> None:
        listed = self.cluster.client.items(
            self.cluster.path("Node"), labelSelector=selector_of(self.settings)
        )
        self.nodes = {name_of(node): node for node in listed}

    def run(self, groups: Sequence[Sequence[str]], job: NodeJob) -> list[dict[str, Outcome]]:
        for group in groups[:1]:
            party = Party([self._member(node, job) for node in group], "each")
            self._launch(party, party.members[0], job)
        raise _Shown


def preview_first_pod(cluster: Cluster, measure: Measurement) -> None:
    with suppress(_Shown):
        tour = _PreviewTour(cluster)
        measure(tour, sorted(tour.nodes))
