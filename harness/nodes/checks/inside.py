"""C74: an all-reduce among the devices of one node."""

from collections.abc import Mapping
from typing import Any

from harness.core import Failure
from harness.nodes.checks.figures import NodeCheck, device_job, judge_figures, kind_of, measure_each
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.results import NodeResult
from harness.nodes.judgement.outliers import Measurement


def wrong_sums(measured: Mapping[str, Any]) -> int:
    return sum(device["wrong_sums"] for device in measured["devices"])


def measure_inside(launcher: Launcher, nodes: list[str]) -> dict[str, NodeResult]:
    job = device_job(launcher, "reduce")

    def read(measured: Mapping[str, Any]) -> Measurement:
        kind = f"{len(measured['devices'])} of {kind_of(measured, job)}"
        return Measurement(kind, {"busbw_gb_s": [measured["devices"][0]["busbw_gb_s"]]})

    lone = ("It has one accelerator", "There is nothing to reduce inside it.")
    results = {node: NodeResult(skipped=lone) for node in nodes if launcher.devices(node) == 1}
    results |= measure_each(launcher, [node for node in nodes if node not in results], job)
    judge_figures(launcher, results, job, "C74", read)
    return results


class InsideCheck(NodeCheck):
    """An all-reduce among the node's own devices. Its figure is `busbw_gb_s`."""

    def expect_right_sums(self) -> None:
        """Fail if any rank got a wrong sum."""
        if wrong := sum(map(wrong_sums, self.result.runs)):
            raise Failure(f"The ranks on {self.node} got {wrong} wrong sums", expected=0, observed=wrong)

    def _devices(self) -> list[Any]:
        return []  # the figure is the whole node's
