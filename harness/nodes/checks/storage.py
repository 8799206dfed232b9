"""C76: each node's speed on the shared volume, alone and then with all the others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

from harness.core import Failure, not_checked
from harness.core.support.nested import merged
from harness.core.support.units import number
from harness.kube.objects import name_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.volume import SharedVolume
from harness.nodes.checks.figures import NodeCheck, judge_figures, limit_on, measure_each
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.pods import NodeJob
from harness.nodes.jobs.results import NodeResult
from harness.nodes.judgement.outliers import Measurement
from harness.nodes.keys import StorageTest

_HEADROOM = 1.25  # so that the test never fills a volume that others use
Way = Literal["write", "read"]


def _job(cluster: Cluster, test: StorageTest, nodes: int) -> NodeJob:
    volume, room = SharedVolume(cluster), int(test.size * nodes * _HEADROOM)
    if cluster.settings.claim:
        claim = volume.claim
    else:
        manifest = cluster.render("claim", cluster.name("data"), storage_class=cluster.settings.storage_class)
        size = {"resources": {"requests": {"storage": f"{math.ceil(room * _HEADROOM / 2**30)}Gi"}}}
        claim = name_of(cluster.create(merged(manifest, {"spec": size})))
    sizes = {"bytes": test.size, "streams": test.streams, "room": room}
    return NodeJob({"task": "storage", "folder": volume.path, **sizes}, test.timeout, claim=claim)


def _rate(runs: Sequence[Mapping[str, Any]], way: Way) -> float:
    """All the bytes, from the first start to the last end."""
    seconds = max(run[way][1] for run in runs) - min(run[way][0] for run in runs)
    return float(sum(run["bytes"] for run in runs) / seconds / 1e9)


def measure_storage(launcher: Launcher, nodes: list[str]) -> dict[str, NodeResult]:
    assert launcher.keys.storage_test
    # A rerun has only the suspects, and the volume's total is still that of every node.
    crowd = [node for node in sorted(launcher.nodes) if launcher.keys.nodes or launcher.is_open(node)]
    job = _job(launcher.cluster, launcher.keys.storage_test, len(crowd))

    def read(measured: Mapping[str, Any]) -> Measurement:
        kind = f"{measured['bytes']} bytes in {job.settings['streams']} streams"
        return Measurement(kind, {f"{way}_gb_s": [_rate([measured], way)] for way in get_args(Way)})

    results = measure_each(launcher, nodes, job)
    judge_figures(launcher, results, job, "C76", read)
    failed = {node for node, result in results.items() if result.untested or result.broken}
    crowd = [node for node in crowd if node not in failed and launcher.is_open(node)]
    gang = launcher.run([crowd], job)[0] if crowd else {}
    runs = [outcome.measured for outcome in gang.values() if outcome.measured]
    totals = {way: _rate(runs, way) for way in get_args(Way)} if runs and len(runs) == len(gang) else None
    for node, result in results.items():
        result.finding.advice = "retest"  # the volume is as likely at fault as the node
        if outcome := gang.get(node):
            result.add(replace(outcome, broken=outcome.broken and f"with all at once, {outcome.broken}"))
        result.notes["totals"] = totals
        if not (totals or result.untested or result.broken):
            result.untested = "another node dropped out when all used the volume at once"
    return results


class StorageCheck(NodeCheck):
    """The node on the shared volume. Its figures, of the node alone, are `write_gb_s` and `read_gb_s`."""

    @property
    def past_the_cache(self) -> str:
        """How the page cache was avoided."""
        return "direct I/O" if self.result.runs[0]["direct"] else "fsync, then the cache dropped"

    def total(self, way: Way) -> float:
        """The rate of all nodes at once, in GB/s."""
        return float(f"{self.result.notes['totals'][way]:.4g}")

    def expect_same_bytes(self) -> None:
        """Fail if the node read back other bytes than it wrote."""
        if wrong := sum(measured["wrong_blocks"] for measured in self.result.runs):
            message = f"{self.node} read back {wrong} blocks of 4 MiB that are not what it wrote"
            raise Failure(message, expected=0, observed=wrong)

    def expect_total(self, way: Way) -> None:
        """Fail if the rate of all nodes at once is below its limit. With none it is listed as not checked."""
        name, seen = f"total_{way}_gb_s", self.total(way)
        if not (limit := limit_on(self._case.target, "C76", self.node, name)):
            not_checked(f"Whether {name} is high enough", f"Set limits.C76.{name}.min")
        elif seen < limit[0]:
            message = f"All nodes at once {way} {number(seen)} GB/s, below {limit[1]}"
            raise Failure(
                message, expected=f"at least {number(limit[0])} GB/s", observed=f"{number(seen)} GB/s"
            )
