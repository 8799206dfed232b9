"""C74: an all-reduce among the devices of one node."""

from collections.abc import Mapping
from typing import Any

from harness.core import Failure
from harness.nodes.checks.figures import NodeCheck, device_job, judge_figures, kind_of, visit
from harness.nodes.judgement.outliers import Measurement
from harness.nodes.keys import NodeKeys
from harness.nodes.visits.results import NodeResult
from harness.nodes.visits.tour import NodeTour


def wrong_sums(facts: Mapping[str, Any]) -> int:
    return sum(device["wrong_sums"] for device in facts["devices"])


def measure_inside(tour: NodeTour, nodes: list[str]) -> dict[str, NodeResult]:
    settings = tour.settings.of(NodeKeys).nodes
    assert settings
    seconds = settings.load.measure
    job = device_job(tour, "reduce", seconds, 3 * seconds)

    def read(facts: Mapping[str, Any]) -> Measurement:
        devices = facts["devices"]
        return Measurement(
            f"{len(devices)} of {kind_of(facts, job)}", {"busbw_gb_s": [devices[0]["busbw_gb_s"]]}
        )

    lone = ("It has one accelerator", "There is nothing to reduce inside it.")
    results = {node: NodeResult(skipped=lone) for node in nodes if tour.devices(node) == 1}
    results |= visit(tour, [node for node in nodes if node not in results], job)
    judge_figures(tour, results, job, "C74", read)
    return results


class InsideCheck(NodeCheck):
    def expect_right_sums(self) -> None:
        if wrong := sum(map(wrong_sums, self.result.runs)):
            raise Failure(f"The ranks on {self.node} got {wrong} wrong sums", expected=0, observed=wrong)

    def _devices(self) -> list[Any]:
        return []  # the figure is the whole node's
