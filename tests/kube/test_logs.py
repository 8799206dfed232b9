"""A real pod's log through floods and silence."""

import json
import re

import pytest

from benchmarks.measure import OURS, measure
from harness.kube.api.logs import HEAD_BYTES, TAIL_BYTES
from harness.lab.selfcheck import write_variant
from tests.front import front, reply
from tests.kube.helpers import QUICK, write_kubeconfig

CASE = """
from harness.core import Need, case, step
from harness.kube import Program

@case("LOG1", title="Its log is followed", needs=[Need.PODS], creates=["ConfigMap", "Pod"])
def test_log(pods):
    pod = pods.start("talker", Program("talker"))
    with step("The log shows what is awaited"):
        {wait}
    with step("The evidence is kept"):
        assert False
"""


def talking(folder, script, wait='pod.wait_event("done", "its last line")'):
    """Target changes that add LOG1, whose pod runs this script and then stays."""
    files = {
        "cases/own/test_log1.py": CASE.format(wait=wait),
        "payloads/talker.py": f"import os, signal, time\nfrom . import events\n{script}\n"
        "signal.signal(signal.SIGTERM, lambda *_: events.stop())\nsignal.pause()\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return QUICK | {"extensions": str(folder)}


@pytest.mark.lab
@pytest.mark.full
def test_a_gibibyte_from_a_real_pod_is_cut_without_being_held(lab, tmp_path):
    # The kubelet itself drops lines as it rotates, so the pod goes on until a gibibyte has arrived.
    flood = "for _ in range(3072):\n    os.write(1, (b'x' * 8191 + b'\\n') * 128)\n    time.sleep(0.01)"
    wait = 'pod.wait_in_log("a flood", lambda: pod.log.excerpt.size > 2**30 + 2**20)'
    target = write_variant(lab, talking(tmp_path / "own", flood, wait), tmp_path)
    ran = measure([*OURS, "run", "LOG1", "--target", target, "--out", tmp_path / "out"])
    (case,) = json.loads((tmp_path / "out/report.json").read_text())["cases"]
    assert case["failed_step"] == "The evidence is kept", case["reason"]
    (kept,) = (tmp_path / "out/evidence/LOG1").glob("*.log")
    cut = re.search(r"\[\.\.\. ([\d,]+) bytes cut", kept.read_text())
    assert int(cut[1].replace(",", "")) > 2**30
    assert kept.stat().st_size <= HEAD_BYTES + TAIL_BYTES
    assert ran.peak_mib < 200


@pytest.mark.lab
@pytest.mark.parametrize(("size", "verdict"), [(10, "fail"), (2 * 2**20, "error")])
def test_a_missing_line_is_a_failure_only_in_a_whole_log(mlconform, tmp_path, size, verdict):
    changes = talking(tmp_path / "own", f"print('x' * {size})\nraise SystemExit(1)")
    case = mlconform("run", "LOG1", target=changes).case("LOG1")
    assert case["verdict"] == verdict, case["reason"]
    assert "exited with 1" in case["reason"]


@pytest.mark.lab
def test_a_silent_log_stream_cannot_fail_a_wait(mlconform, lab, tmp_path):
    changes = talking(tmp_path / "own", "events.emit('done')") | {"timeouts": {"cluster": {"payload": 5}}}
    with front(lab, lambda head: "follow=true" in head and reply(200, "")) as url:
        changes["cluster"] = changes["cluster"] | write_kubeconfig(lab, tmp_path / "config", {"server": url})
        case = mlconform("run", "LOG1", target=changes).case("LOG1")
    assert case["failed_step"] == "The evidence is kept", case["reason"]
