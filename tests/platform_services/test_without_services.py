"""A cluster that has none of the services."""

import pytest

from tests.kube.helpers import QUICK

REMEDIES = {
    "C60": "Install the Gateway API",
    "C61": "Install prometheus-adapter or KEDA",
    "C62": "Neither Karpenter nor Cluster Autoscaler",
    "C63": "Install NVIDIA's dcgm-exporter",
    "C64": "Install Prometheus",
    "C65": "real accelerators",
    "C66": "Install gVisor or Kata",
    "C68": "real accelerators",
}


@pytest.mark.lab
def test_each_case_skips_and_names_what_to_install_and_c67_passes(mlconform):
    ran = mlconform("run", "platform", target=QUICK)
    skipped = {
        case["id"].partition("[")[0]: case["reason"]
        for case in ran.report["cases"]
        if case["verdict"] == "skip"
    }
    assert skipped.keys() == REMEDIES.keys(), ran.output
    assert ran.verdicts["C67"] == "pass", ran.output
    assert ran.code == 0, ran.output
    for case, remedy in REMEDIES.items():
        assert remedy in skipped[case]
    assert {each["verdict"] for each in ran.report["requirements"]} == {"not shown"}
