"""Hosted APIs that answer every few calls with 429 and `Retry-After`."""

from contextlib import ExitStack

import pytest
import yaml

from tests.front import throttled


@pytest.mark.full
@pytest.mark.parametrize("area", ["hotload", "finetune", "provider"])
def test_a_rate_limit_changes_no_verdict(mlconform, lab, lab_with, area):
    lab_with(area)
    refusals = []

    def rerouted(section):
        for key, value in section.items():
            if key in ("url", "api_url", "queue_url"):
                section[key], refused = fronts.enter_context(throttled(value, every=4))
                refusals.append(refused)
            elif key in ("runpod", "vast"):
                rerouted(value)
        return section

    clean = mlconform("run", area, "-n", "auto", target={})
    with ExitStack() as fronts:
        section = rerouted(yaml.safe_load(lab.target_file.read_text())[area])
        ran = mlconform("run", area, "-n", "auto", target={area: section})
    assert all(refusals)
    assert (clean.code, ran.verdicts, ran.report["leftovers"]) == (0, clean.verdicts, []), ran.output
