"""Verdicts and exit codes, through the real command line, on cases that need no platform."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

CASES = """
import os, signal, threading
from harness.core import Failure, Need, assumed, case, expect, not_checked, record, step
from harness.core.secrets import protect

TITLE = "A title from a constant"

@case("T1", title=TITLE)
def test_passes():
    with step("It holds"):
        record("figure", 3)

@case("T2", title="fails")
def test_fails():
    with step("It adds up"):
        expect("The sum", 1 + 1, 3)

@case("T3", title="skips", needs=[Need.KUEUE])
def test_skips():
    pass

@case("T4", title="breaks")
def test_breaks():
    with step("The harness trips"):
        raise KeyError(protect("marker" + "-secret-1"))

@case("T5", title="partly checked")
def test_partly():
    not_checked("The meter", "It cannot be seen.")

@case("T6", title="assumes")
def test_assumes():
    with assumed("ids are sorted"):
        assert [2, 1] == [1, 2]

@case("T7", title="dies")
def test_dies():
    os.kill(os.getpid(), signal.SIGKILL)

@case("T8", title="hangs")
def test_hangs():
    with step("It waits"):
        threading.Event().wait(300)

@case("T9", title="trips an assert that is not its own")
def test_foreign_assert():
    threading.Thread(group=1)
"""


@pytest.mark.parametrize("workers", ["1", "2"])
def test_each_ending_has_its_verdict(run, workers):
    ran = run("T1-T6", "T9", "-n", workers)
    assert ran.verdicts == {
        "T1": "pass",
        "T2": "fail",
        "T3": "skip",
        "T4": "error",
        "T5": "pass",
        "T6": "error",
        "T9": "error",
    }
    assert ran.code == 1
    assert [ran.case("T2")[key] for key in ("failed_step", "expected", "observed")] == [
        "It adds up",
        "3",
        "2",
    ]
    assert ran.case("T3")["reason_code"] == "not_configured"
    assert "does not document" in ran.case("T6")["reason"]
    written = "".join(file.read_text() for file in ran.out.rglob("*") if file.is_file())
    assert "KeyError" in written
    assert "marker-secret-1" not in written + ran.output


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["T1", "T3", "T5"], 0),
        (["T3", "--strict"], 1),
        pytest.param(["T5", "--strict"], 1, marks=pytest.mark.full),
        (["T1", "T4"], 3),
        (["T99"], 2),
    ],
)
def test_exit_codes(run, args, code):
    assert run(*args).code == code


def test_a_declared_capability_that_is_absent_fails(run):
    assert run("T3", capabilities=["kueue"]).verdicts == {"T3": "fail"}


def test_a_required_case_may_not_skip(run):
    profiles = {"gate": {"required": ["T1", "T3"]}, "loose": {"required": ["T1"], "optional": ["T3"]}}
    gate, loose = (run("--profile", name, profiles=profiles) for name in profiles)
    assert gate.code == 1, gate.output
    assert gate.report["profiles"][0]["verdict"] == "failure"
    assert loose.code == 0, loose.output
    assert loose.report["profiles"][0]["verdict"] == "partial"


def test_policy_on_a_misspelt_case_is_refused(run):
    ran = run("T1", limits={"T11": {"figure": {"max": 1}}})
    assert ran.code == 2, ran.output
    assert "limits.T11" in ran.stderr
    assert "Did you mean" in ran.stderr


def test_a_dead_worker_is_an_error_and_the_rest_still_run(run):
    ran = run("T1", "T5", "T7", "-n", "2")
    assert ran.verdicts == {"T1": "pass", "T5": "pass", "T7": "error"}
    assert ran.code == 3, ran.output


def test_a_killed_run_leaves_a_report_in_which_nothing_unseen_passed(run):
    ran = run("T1", "T7", "T9")
    assert ran.verdicts == {"T1": "pass", "T7": "error", "T9": "error"}
    assert ran.report["finished"] is False
    assert ran.report["exit_code"] == 3


def test_a_case_that_cannot_be_imported_is_an_error(run, tmp_path):
    broken = (
        'import no_such_module\nfrom harness.core import case\n@case("T20", title="x")\ndef test_x(): pass\n'
    )
    (tmp_path / "own/cases/mine/test_broken.py").write_text(broken)
    ran = run("T1", "T20")
    assert ran.verdicts == {"T1": "pass", "T20": "error"}
    assert ran.code == 3, ran.output
    assert "no_such_module" in ran.case("T20")["reason"]


@pytest.mark.parametrize(
    ("number", "workers"),
    [(signal.SIGINT, "1"), pytest.param(signal.SIGTERM, "1", marks=pytest.mark.full), (signal.SIGTERM, "2")],
)
def test_an_interruption_is_reported(run, mlconform, number, workers):
    running = run("T8", "-n", workers, call=mlconform.start)
    running.until("T8: It waits")
    running.process.send_signal(number)
    ran = running.wait()
    assert ran.code == 128 + number, ran.output
    assert ran.case("T8")["reason_code"] == "interrupted"


def test_failed_in_repeats_what_did_not_pass(run):
    assert list(run("--failed-in", run("T1-T4").out).verdicts) == ["T2", "T3", "T4"]


def test_plain_pytest_gives_the_same_verdicts_for_what_it_selects(run, tmp_path):
    run(command="list")
    options = [
        "-p",
        "harness.plugin.hooks",
        "--target",
        "mlconform.yaml",
        "--mlconform-out",
        "out",
        "--showlocals",
    ]
    command = [sys.executable, "-m", "pytest", *options, "own/cases", "-k", "T1 or T2 or T3 or T4"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    cases = json.loads((tmp_path / "out/report.json").read_text())["cases"]
    assert [case["verdict"] for case in cases] == ["pass", "fail", "skip", "error"]
    assert ended.returncode == 1
    assert "marker-secret-1" not in ended.stdout


@pytest.mark.parametrize(("args", "env"), [(["--strict"], {}), ([], {"CI": "true"})])
def test_a_gate_never_falls_back_to_the_lab(mlconform, args, env):
    ran = mlconform("run", "C12", *args, env=env)
    assert ran.code == 2, ran.output
    assert "--target lab" in ran.stderr
    assert not ran.out.exists()


def test_a_bad_target_exits_2_without_a_traceback(run):
    ran = run("T1", clustr={})
    assert ran.code == 2, ran.output
    assert "Did you mean cluster?" in ran.stderr
    assert "Traceback" not in ran.stderr


def test_a_terminal_gets_a_live_view_of_the_step(run, tmp_path):
    run(command="list")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "harness", "run", "T8"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        while shown.count(b"It waits") < 2:
            shown += os.read(screen, 4096)
        process.terminate()
    os.close(screen)
    assert b"\x1b[2K" in shown  # the line is redrawn in place
