"""Hosted APIs that answer every few calls with 429 and `Retry-After`."""

from contextlib import ExitStack

import pytest
import yaml

from tests.front import throttled

VAST_LACKS = {"C58[vast]": "skip", "C59[vast]": "skip"}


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

    with ExitStack() as fronts:
        section = rerouted(yaml.safe_load(lab.target_file.read_text())[area])
        ran = mlconform("run", area, "-n", "auto", target={area: section})
    assert all(refusals)
    assert ran.code == 0, ran.output
    others = {name: verdict for name, verdict in ran.verdicts.items() if verdict != "pass"}
    assert others == (VAST_LACKS if area == "provider" else {}), ran.output
    assert ran.report["leftovers"] == [], ran.output
