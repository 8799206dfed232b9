"""`python -m fixtures.on_device` on a CPU, in a Python that has PyTorch and no harness, and then its judge."""

import json
import re
import subprocess

import pytest

from fixtures.on_device.machine import Machine
from fixtures.on_device.trials import TRIALS
from fixtures.payloads.driver import vendor
from harness.core import paths
from tests.hotload.environments import transformers_python
from tests.nodes.staged import said, sample

CASES = ["C1", "C3", "C20", "C52", "C63", "C65", "C70", "C71", "C72", "C73", "C74"]
NUMBERS = [2, 3]
SEEN = {"event": "devices", "count": 1, "name": "NVIDIA L4", "why": "", "squares": [4, 9]}


def verdicts(ran):
    return {case: verdict for verdict, case in re.findall(r"^([A-Z]+) +(C\d+)", ran.stdout, re.MULTILINE)}


def judged(mlconform, tmp_path, cases):
    (tmp_path / "saved.json").write_text(json.dumps({"on_device": 1, "vendor": "NVIDIA", "cases": cases}))
    return mlconform("judge", "saved.json")


@pytest.mark.parametrize(
    ("chosen", "passing"),
    [
        (["C3", "C71"], ["C3", "C71"]),
        pytest.param([], ["C3", "C20", "C52", "C71", "C72", "C74"], marks=pytest.mark.full),
    ],
    ids=["two", "all"],
)
def test_the_cpu_paths_run_bare_and_are_judged_elsewhere(mlconform, tmp_path, chosen, passing):
    command = [transformers_python(), "-m", "fixtures.on_device", "--cpu", "--out", tmp_path / "saved.json"]
    bare = subprocess.run([*command, *chosen], cwd=paths.FIXTURES.parent, capture_output=True, text=True)
    assert bare.returncode == 3, bare.stderr
    assert f"mlconform judge {tmp_path}/saved.json" in bare.stdout

    ran = mlconform("judge", "saved.json")
    assert verdicts(ran) == dict.fromkeys(CASES, "SKIP") | dict.fromkeys(passing, "PASS"), ran.output
    assert "No CUDA, ROCm or NCCL path was tried" in ran.stdout
    assert ran.code == 0


def test_a_recording_with_a_long_log_is_judged(mlconform, tmp_path):
    run = run_of(SEEN)
    run["log"] = "NCCL INFO Channel 00 : 0 -> 1 via P2P\n" * 60_000 + run["log"]
    cases = {"C1": {"runs": [run], "given": {"numbers": NUMBERS}}}
    ran = judged(mlconform, tmp_path, cases)
    assert verdicts(ran)["C1"] == "PASS", ran.output


def run_of(*events, trouble=""):
    return {"log": "".join(f"MLCONFORM {json.dumps(event)}\n" for event in events), "trouble": trouble}


def test_what_a_device_said_is_judged_by_the_cases_own_judges(mlconform, tmp_path):
    load = {"devices": 1}
    sick = sample({"ecc_errors/volatile/dram_uncorrectable": "3"})
    saved = {"event": "stopped", "saved": 10}
    resumed = {"event": "resumed", "step": 10, "optimizer_step": 0, "scheduler_step": 10}
    cases = {
        "C1": {"runs": [run_of(SEEN | {"squares": [4, 8]})], "given": {"numbers": NUMBERS}},
        "C3": {"runs": [run_of({"event": "unusable", "why": "the driver is too old"}, trouble="it exited")]},
        "C20": {"runs": [run_of(saved), run_of(resumed)]},
        "C65": {
            "runs": [run_of({"event": "versions", "driver": "580.65.06"})],
            "given": {"tool": "nvidia-smi", "driver": "580.65.06"},
        },
        "C70": {"runs": [{"log": said(sick)}], "given": load},
        "C71": {"runs": [{"log": said(sick, matmul_tflops=90, memory_gb_s=2900)}] * 2, "given": load},
        "C72": {"runs": [{"log": "Segmentation fault\n", "trouble": "it exited"}], "given": load},
        "C73": {"runs": [{"log": said(sick)}], "given": load},
        "C74": {"runs": [{"log": said(sick, wrong_sums=0)}], "given": load},
    }
    ran = judged(mlconform, tmp_path, cases)
    failed = dict.fromkeys(["C1", "C20", "C71", "C72", "C73"], "FAIL")
    others = {"C3": "ERROR", "C52": "SKIP", "C63": "SKIP", "C65": "PASS", "C70": "PASS", "C74": "PASS"}
    assert verdicts(ran) == failed | others, ran.output
    assert "That takes two devices" in ran.stdout
    assert ran.code == 1


IDLE, LOADED = {"use": 0, "memory": 0}, {"use": 100, "memory": 780 * 2**20}


@pytest.mark.parametrize(
    ("changes", "verdict", "words"),
    [
        ({}, "PASS", "An exporter's metrics"),
        ({"loaded": LOADED | {"use": 3}}, "FAIL", "did not both rise"),
        ({"loaded": LOADED | {"memory": 2**20}}, "FAIL", "did not both rise"),
        ({"after": LOADED | {"use": 0}}, "FAIL", "did not both fall back"),
        ({"idle": LOADED}, "ERROR", "Other work may share the device"),
        ({"after": {}}, "ERROR", "nvidia-smi stopped giving"),
    ],
)
def test_a_devices_use_and_memory_must_follow_the_load(mlconform, tmp_path, changes, verdict, words):
    cases = {"C63": {"runs": [run_of()], "given": {"idle": IDLE, "loaded": LOADED, "after": IDLE} | changes}}
    ran = judged(mlconform, tmp_path, cases)
    assert verdicts(ran)["C63"] == verdict, ran.output
    assert words in ran.stdout


@pytest.mark.skipif(vendor() == "NVIDIA", reason="The load would run")
def test_a_load_that_cannot_reach_the_driver_says_why(mlconform, tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho '0, 4'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with Machine(cpu=True) as machine:
        machine.vendor = "NVIDIA"
        cases = {"C63": vars(TRIALS["C63"](machine))}
    assert cases["C63"]["given"]["idle"] == {"use": 0, "memory": 4 * 2**20}
    ran = judged(mlconform, tmp_path, cases)
    assert verdicts(ran)["C63"] == "ERROR", ran.output
    assert "libcuda.so.1" in ran.stdout


@pytest.mark.parametrize(
    ("text", "code"),
    [("{", 2), ('{"format_version": 1}', 2), ('{"on_device": 1, "vendor": null, "cases": {}}', 3)],
)
def test_a_file_with_nothing_to_judge_is_no_pass(mlconform, tmp_path, text, code):
    (tmp_path / "saved.json").write_text(text)
    ran = mlconform("judge", "saved.json")
    assert ran.code == code
    assert "Traceback" not in ran.output
