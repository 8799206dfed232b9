"""C76: each node's speed on the shared volume, alone and then with all the others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.core import Failure, not_checked
from harness.core.support.nested import merged
from harness.core.support.units import number
from harness.kube.objects import name_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.volume import SharedVolume
from harness.nodes.checks.figures import NodeCheck, judge_figures, limit_on, visit
from harness.nodes.judgement.outliers import Measurement
from harness.nodes.keys import NodeKeys
from harness.nodes.visits.pods import NodeJob
from harness.nodes.visits.results import NodeResult
from harness.nodes.visits.tour import NodeTour

_HEADROOM = 1.25  # so that the test never fills a volume that others use
_WAYS = ("write", "read")


def storage_job(cluster: Cluster, nodes: int) -> NodeJob:
    test, volume = cluster.settings.of(NodeKeys).storage_test, SharedVolume(cluster)
    assert test
    room = int(test.size * nodes * _HEADROOM)
    if cluster.settings.claim:
        claim = volume.claim
    else:
        manifest = cluster.render("claim", cluster.name("data"), storage_class=cluster.settings.storage_class)
        size = {"resources": {"requests": {"storage": f"{math.ceil(room * _HEADROOM / 2**30)}Gi"}}}
        claim = name_of(cluster.create(merged(manifest, {"spec": size})))
    settings = {
        "task": "storage",
        "folder": volume.path,
        "bytes": test.size,
        "streams": test.streams,
        "room": room,
    }
    return NodeJob(settings, test.timeout, claim=claim)


def _rate(runs: Sequence[Mapping[str, Any]], way: str) -> float:
    """All the bytes, from the first start to the last end."""
    seconds = max(run[way][1] for run in runs) - min(run[way][0] for run in runs)
    return float(sum(run["bytes"] for run in runs) / seconds / 1e9)


def measure_storage(tour: NodeTour, nodes: list[str]) -> dict[str, NodeResult]:
    # A rerun has only the suspects, and the volume's total is still that of every node.
    crowd = (
        sorted(tour.nodes)
        if tour.settings.of(NodeKeys).nodes
        else [node for node in sorted(tour.nodes) if tour.is_open(node)]
    )
    job = storage_job(tour.cluster, len(crowd))

    def read(facts: Mapping[str, Any]) -> Measurement:
        kind = f"{facts['bytes']} bytes in {job.settings['streams']} streams"
        return Measurement(kind, {f"{way}_gb_s": [_rate([facts], way)] for way in _WAYS})

    results = visit(tour, nodes, job)
    judge_figures(tour, results, job, "C76", read)
    failed = {node for node, result in results.items() if result.untested or result.broken}
    crowd = [node for node in crowd if node not in failed and tour.is_open(node)]
    party = tour.run([crowd], job)[0] if crowd else {}
    runs = [outcome.facts for outcome in party.values() if outcome.facts]
    totals = {way: _rate(runs, way) for way in _WAYS} if runs and len(runs) == len(party) else None
    for node, result in results.items():
        result.finding.advice = "retest"  # the volume is as likely at fault as the node
        if node in party:
            result.add(
                replace(party[node], broken=party[node].broken and f"with all at once, {party[node].broken}")
            )
        result.notes["totals"] = totals
        if not (totals or result.untested or result.broken):
            result.untested = "another node dropped out when all used the volume at once"
    return results


class StorageCheck(NodeCheck):
    @property
    def past_the_cache(self) -> str:
        return "direct I/O" if self.result.runs[0]["direct"] else "fsync, then the cache dropped"

    def total(self, way: str) -> float:
        return float(f"{self.result.notes['totals'][way]:.4g}")

    def expect_same_bytes(self) -> None:
        if wrong := sum(facts["wrong_blocks"] for facts in self.result.runs):
            message = f"{self.node} read back {wrong} blocks of 4 MiB that are not what it wrote"
            raise Failure(message, expected=0, observed=wrong)

    def expect_total(self, way: str) -> None:
        name, seen = f"total_{way}_gb_s", self.total(way)
        if not (limit := limit_on(self._case.target, "C76", self.node or "", name)):
            not_checked(f"Whether {name} is high enough", f"Set limits.C76.{name}.min")
        elif seen < limit[0]:
            message = f"All nodes at once {way} {number(seen)} GB/s, below {limit[1]}"
            raise Failure(
                message, expected=f"at least {number(limit[0])} GB/s", observed=f"{number(seen)} GB/s"
            )
