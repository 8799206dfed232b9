"""C71: each device's matmul rate and memory bandwidth."""

from collections.abc import Mapping
from typing import Any

from harness.nodes.checks.figures import device_job, judge_figures, kind_of, measure_each
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.results import NodeResult
from harness.nodes.judgement.outliers import Measurement


def measure_speed(launcher: Launcher, nodes: list[str]) -> dict[str, NodeResult]:
    job = device_job(launcher, "speed")

    def read(measured: Mapping[str, Any]) -> Measurement:
        names, devices = ("matmul_tflops", "memory_gb_s"), measured["devices"]
        return Measurement(kind_of(measured, job), {name: [one[name] for one in devices] for name in names})

    results = measure_each(launcher, nodes, job)
    judge_figures(launcher, results, job, "C71", read)
    return results
