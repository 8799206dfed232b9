"""The payload's reader on programs that answer as the vendors' tools do, and C73 on what it read."""

import json
import os
import tempfile

import pytest

from fixtures.payloads.nodes import health
from harness.lab.faults.registry import all_faults
from harness.lab.stand_ins import nvidia_smi
from harness.nodes.judgement.health import RULES, LinkNorms, examine
from tests.nodes.staged import NO_DRIVER, advice, judged, query, said, sample


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{nvidia_smi.__path__[0]}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("NODE_NAME", "a")

    def read(fault):
        monkeypatch.setenv("HOME", tempfile.mkdtemp(dir=tmp_path))  # where it notes that it has been asked
        monkeypatch.setenv("STAND_IN_FAULT", f"a:{fault}")
        return [health.read("before"), health.read("after")]

    return read


@pytest.mark.parametrize(
    ("fault", "rule", "words"),
    [
        ("none", None, ""),
        ("errors-under-load", "memory", "2 uncorrectable memory errors since the driver loaded (after)"),
        ("ecc-off", "memory", "ECC is off, which `nvidia-smi -e 1` and a reboot change (before)"),
        ("worn-sram", "memory", "5 uncorrectable SRAM errors in its life (before)"),
        ("remap-pending", "remaps", "a row remap is pending, which takes a reset (before)"),
        ("remap-failed", "remaps", "a row remap has failed (before)"),
        ("too-hot", "slowdowns", "its clocks are held down by hw_thermal_slowdown (after)"),
        ("power-brake", "slowdowns", "its clocks are held down by hw_power_brake_slowdown (before)"),
        ("narrow-pcie", "links", "its PCIe link has 8 lanes, and its peers have 16 (before)"),
        ("nvlink-down", "links", "it has 1 NVLinks up, and its peers have 2 (before)"),
    ],
)
def test_each_bad_reading_breaks_its_own_rule_and_names_its_device(stand_in, fault, rule, words):
    samples = stand_in(fault)
    expected = [[f"device 5 (a-5): {words}"] if one == rule else [] for one in RULES]
    found = [examine(one, samples, LinkNorms(usual={"width": 16}))[0] for one in RULES]
    assert [[problem.words for problem in problems] for problems in found] == expected


def test_a_slot_that_is_narrower_than_ordered_is_found(stand_in):
    assert len(examine("links", stand_in("none"), LinkNorms(ordered_width=32))[0]) == 8


def test_a_reading_that_cannot_be_had_is_unknown(stand_in, monkeypatch):
    lost = stand_in("fell-off-the-bus")
    assert lost[1]["certain"]
    assert "GPU is lost" in examine("memory", lost, LinkNorms())[1]
    monkeypatch.setenv("PATH", "/nowhere")
    problems, unknown = examine("memory", [health.read("now")], LinkNorms())
    assert problems == []
    assert unknown == "the pod has neither nvidia-smi nor amd-smi"


@pytest.mark.parametrize(
    "fault", [one for one in all_faults() if one.case == "C73"], ids=lambda one: one.name
)
def test_each_of_the_labs_faults_fails_its_own_step_and_no_other_node(stand_in, fault):
    sick, sound = said(*stand_in(fault.name)), said(*stand_in("none"))
    result = judged("C73", sick, sound, sound)
    assert result.verdict == "fail", result.reason
    assert result.failed_step == fault.step
    peer = judged("C73", sound, sick, sound)
    assert peer.verdict == "pass", peer.reason


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Reads a vendor's tool that gives these answers, by its first argument."""

    def read(name, answers, status=0):
        for first, text in answers.items():
            (tmp_path / f"answer{first}").write_text(text)
        (tmp_path / name).write_text(f"#!/bin/sh\n/bin/cat {tmp_path}/answer$1 2>/dev/null\nexit {status}\n")
        (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        return health.read("under load")

    return read


@pytest.mark.parametrize(
    ("status", "text", "action"),
    [
        (14, query({}) + "\nWARNING: infoROM is corrupted at gpu 0000:04:00.0", "return"),
        (255, "Unable to determine the device handle for GPU0000:04:00.0: Unknown Error", "return"),
        (255, "Failed to initialize NVML: Unknown Error", "retest"),
    ],
)
def test_the_tools_own_failure_fails(tool, status, text, action):
    result = judged("C73", said(sample({}), tool("nvidia-smi", {"-q": text}, status)))
    assert result.verdict == "fail"
    assert f"nvidia-smi exited with {status}: {text.splitlines()[-1]}" in result.reason
    assert advice(result) == action


def test_a_pod_that_reaches_neither_the_tool_nor_the_driver_is_untested(tool):
    reading = tool("nvidia-smi", {"-q": "Failed to initialize NVML: Unknown Error"}, 255)
    assert judged("C73", said(reading, unusable=NO_DRIVER)).verdict == "error"


def test_no_reading_at_all_is_no_pass(tool):
    device = {"name": "d", "rates": [1] * 12}
    result = judged("C73", said(tool("another-tool", {}), devices=[device]))
    assert result.verdict == "error"
    assert "neither nvidia-smi nor amd-smi. Set cluster.nodes.image" in result.reason


WARNING = "WARNING: User is missing the following required groups: render, video. Please add user to these groups.\n"
MI300X = {
    "gpu": 0,
    "asic": {"market_name": "AMD Instinct MI300X"},
    "bus": {"max_pcie_width": 16},
    "driver": "N/A",
}
SOUND_AMD = {
    "gpu": 0,
    "ecc": {"total_uncorrectable_count": 0, "total_deferred_count": 0},
    "pcie": {"width": 16},
    "xgmi_err": "AMDSMI_XGMI_STATUS_NO_ERRORS",
    "throttle": {
        "prochot_accumulated": 7,
        "ppt_violation_status": "ACTIVE",
        "prochot_violation_status": "NOT ACTIVE",
    },
}


@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: [one], lambda one: {"gpu_data": [one]}])
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, ""),
        ({"ecc": {"total_uncorrectable_count": 9}}, "9 uncorrectable memory errors"),
        ({"ecc": {"total_uncorrectable": 9}}, "9 uncorrectable memory errors"),
        ({"ecc": {"total_deferred_count": 2}}, "2 deferred uncorrectable errors"),
        ({"pcie": {"current_lanes": 8}}, "has 8 lanes, and 16 were ordered"),
        (
            {"xgmi_err": "AMDSMI_XGMI_STATUS_MULTIPLE_ERRORS"},
            "xgmi_err is AMDSMI_XGMI_STATUS_MULTIPLE_ERRORS",
        ),
        ({"throttle": {"hbm_thermal_violation_status": "ACTIVE"}}, "held down by hbm_thermal"),
        ({"throttle": {"prochot_accumulated": 8}}, "held down by prochot"),
    ],
)
def test_amd_is_read_behind_its_warning(tool, wrap, changes, words):
    def reading(metric):
        answers = {"static": MI300X, "metric": metric}
        return tool(
            "amd-smi", {name: WARNING + json.dumps(wrap(one), indent=4) for name, one in answers.items()}
        )

    log = said(reading(SOUND_AMD) | {"when": "before the load"}, reading(SOUND_AMD | changes))
    result = judged("C73", log, target={"cluster": {"order": {"pcie_width": 16}}})
    assert result.verdict == ("fail" if words else "pass")
    assert words in result.reason
