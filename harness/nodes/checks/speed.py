"""C71: each device's matmul rate and memory bandwidth."""

from collections.abc import Mapping
from typing import Any

from harness.nodes.checks.figures import device_job, judge_figures, kind_of, visit
from harness.nodes.judgement.outliers import Measurement
from harness.nodes.keys import NodeKeys
from harness.nodes.visits.results import NodeResult
from harness.nodes.visits.tour import NodeTour


def measure_speed(tour: NodeTour, nodes: list[str]) -> dict[str, NodeResult]:
    keys = tour.settings.of(NodeKeys)
    assert keys.nodes
    seconds = keys.nodes.load.measure
    job = device_job(tour, "speed", seconds, 3 * seconds)

    def read(facts: Mapping[str, Any]) -> Measurement:
        names = ("matmul_tflops", "memory_gb_s")
        return Measurement(
            kind_of(facts, job), {name: [one[name] for one in facts["devices"]] for name in names}
        )

    results = visit(tour, nodes, job)
    judge_figures(tour, results, job, "C71", read)
    return results
