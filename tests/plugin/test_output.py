"""The run's folder: an earlier run in it, a live one, and a disk that fills."""

import json
import subprocess
import sys

import pytest

CASES = """
import os, resource, threading
from pathlib import Path
from harness.core import Failure, attach, case, step
from harness.core.driver import Driver
from harness.core.target.policy import Deadline
from harness.core.waiting import poll

class Folders(Driver):
    probe = find = None
    def scopes(self):
        return {"here"}
    def remove(self, thing):
        poll("leave to go on", Path("hold").exists, lambda held: not held, Deadline("test", 120))
        Path(thing.name).rmdir()

def create(case_run, drivers, name):
    drivers["folders"] = Folders(case_run.target)
    case_run.own("folders", "here", "Folder", name)
    Path(name).mkdir()

def fill():
    if disk := os.environ.get("DISK"):
        try:
            Path(disk, "filler").write_bytes(bytes(2**22))
        except OSError:
            return
    # No file may grow any more, which takes no root.
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

@case("T1", title="Passes")
def test_passes(case_run, drivers):
    create(case_run, drivers, "thing-1")

@case("T2", title="Fails")
def test_fails():
    attach("pod.log", "the cause")
    raise Failure("It broke")

@case("T3", title="Fills the disk")
def test_fills(case_run, drivers):
    create(case_run, drivers, "thing-1")
    create(case_run, drivers, "thing-2")
    fill()
    with step("It goes on"):
        attach("pod.log", "text")

@case("T4", title="Creates on a full disk")
def test_creates(case_run, drivers):
    create(case_run, drivers, "thing-3" + "x" * 200)
    case_run.own("folders", "here", "Folder", "thing-4", {"padding": "x" * 9000})
    Path("thing-4").mkdir()
"""


def test_an_earlier_run_is_moved_aside(run, tmp_path):
    out = tmp_path / "nightly"
    out.mkdir()
    (out / "mine.txt").touch()
    run("T2", "--out", out)
    ran = run("T1", "--out", out)
    (aside,) = (out / "earlier").iterdir()
    assert f"is now in {aside}" in ran.stdout
    assert json.loads((aside / "report.json").read_text())["cases"][0]["reason"] == "It broke"
    assert "the cause" in (aside / "report.html").read_text() + (aside / "evidence/T2/pod.log").read_text()
    files = {"report.json", "report.html", "summary.md", "junit.xml", "metrics.prom", "allure-results"}
    assert {file.name for file in out.iterdir()} == {*files, "earlier", "mine.txt"}


def test_the_verdict_comes_before_teardown_and_a_live_run_is_not_disturbed(run, mlconform, tmp_path):
    (tmp_path / "hold").touch()
    first = run("T1", "--out", tmp_path / "out", call=mlconform.start)
    first.until("PASS  T1")
    first.until("T1: Removing Folder thing-1")
    second = run("T2", "--out", tmp_path / "out")
    assert second.code == 2, second.output
    assert "another run is writing there" in second.stderr
    assert second.verdicts == {"T1": "pass"}
    assert second.report["exit_code"] == 3
    (tmp_path / "hold").unlink()
    ran = first.wait()
    assert ran.code == 0, ran.output
    assert ran.stdout.count("PASS") == 1
    assert not (ran.out / "earlier").exists()


def judged_on_a_full_disk(code, output, folder):
    assert code == 3, output
    assert "Traceback" not in output
    assert "PASS  T3" in output
    assert "The runner's own disk is full" in output
    assert "1 could not be judged, 1 passed: the runner could not write to its disk" in output
    assert list(folder.glob("thing-*")) == []


def test_a_disk_that_fills_exits_3_after_teardown(run, tmp_path):
    ran = run("T3", "T4")
    judged_on_a_full_disk(ran.code, ran.output, tmp_path)
    assert ran.report["exit_code"] == 3
    assert [file.name for file in ran.out.glob(".*")] == []


@pytest.mark.lab
@pytest.mark.full
def test_the_same_on_a_real_file_system(run, tmp_path):
    run(command="list")
    script = 'mkdir disk && mount -t tmpfs -o size=1m none disk && DISK=disk MLCONFORM_STATE=disk/state "$@"'
    command = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        script,
        "-",
        sys.executable,
        "-m",
        "harness",
        "run",
        "T3",
        "T4",
    ]
    ended = subprocess.run([*command, "--out", "disk/out"], cwd=tmp_path, capture_output=True, text=True)
    judged_on_a_full_disk(ended.returncode, ended.stdout + ended.stderr, tmp_path)
