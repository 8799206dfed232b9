"""A cluster that has none of the services."""

import pytest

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
    ran = mlconform("run", "platform", target={})
    skipped = {
        case["id"].partition("[")[0]: case["reason"]
        for case in ran.report["cases"]
        if case["verdict"] == "skip"
    }
    assert (skipped.keys(), ran.verdicts["C67"], ran.code) == (REMEDIES.keys(), "pass", 0), ran.output
    for case, remedy in REMEDIES.items():
        assert remedy in skipped[case]
    assert {each["verdict"] for each in ran.report["requirements"]} == {"not shown"}
