"""`run` with several targets."""

import json
import signal

import pytest
import yaml

CASES = """
import threading
from pathlib import Path
from harness.core import case, step
from harness.core.target.policy import Deadline
from harness.core.waiting import poll

@case("T1", title="Meets the other target")
def test_meets(target):
    Path(target.name.replace("/", "") + ".here").touch()
    poll("both", lambda: len(list(Path().glob("*.here"))), lambda count: count == 2, Deadline("test", 120))
    assert not Path("broken").exists() or target.name == "eu", "It broke"

@case("T2", title="Hangs")
def test_hangs():
    with step("It waits"):
        threading.Event().wait(300)
"""


@pytest.fixture
def targets(run, tmp_path):
    def write(*names, **keys):
        for number, name in enumerate(names):
            text = yaml.safe_dump({"name": name, "extensions": "own", **keys.get(name, {})})
            (tmp_path / f"{number}.yaml").write_text(text)
        return [word for number in range(len(names)) for word in ("--target", f"{number}.yaml")]

    return write


def verdicts(out):
    reports = {file.parent.name: json.loads(file.read_text()) for file in out.glob("*/report.json")}
    return {name: [case["verdict"] for case in report["cases"]] for name, report in reports.items()}


def test_targets_run_side_by_side_and_the_worst_decides(run, targets, tmp_path):
    (tmp_path / "broken").touch()
    ran = run("T1", *targets("eu", "../us"))
    assert ran.code == 1, ran.output
    assert verdicts(ran.out) == {"eu": ["pass"], "us": ["fail"]}
    assert "[../us] FAIL  T1" in ran.stdout
    assert 'href="./us/report.html"' in (ran.out / "index.html").read_text()
    assert "Failed: ../us." in (ran.out / "summary.md").read_text()

    (tmp_path / "broken").unlink()
    again = run("--failed-in", ran.out, *targets("eu", "../us"))
    assert again.code == 0, again.output
    assert verdicts(again.out) == {"us": ["pass"]}
    assert "(not run again)" in again.stdout


def test_a_target_that_cannot_start_stops_no_other(run, targets, tmp_path):
    (tmp_path / "kubeconfig").write_text("{apiVersion: v1, kind: Config, contexts: []}")
    (tmp_path / "other.here").touch()
    down = {"cluster": {"kubeconfig": "kubeconfig", "context": "gone"}}
    ran = run("T1", "C2", *targets("eu", "us", us=down))
    assert ran.code == 3, ran.output
    assert verdicts(ran.out) == {"eu": ["skip", "pass"], "us": ["error", "error"]}
    assert "gone" in (ran.out / "us" / "summary.md").read_text()


@pytest.mark.parametrize(
    ("names", "options", "env", "cause"),
    [
        (["eu", "EU"], [], {}, "1.yaml: name: is EU, as in 0.yaml"),
        (["eu", "us"], ["--context", "prod"], {}, "--context would apply to every target"),
        (["eu", "us"], [], {"GPU_CONTEXT": "prod"}, "GPU_CONTEXT would apply to every target"),
    ],
)
def test_one_cluster_cannot_pass_as_several(run, targets, names, options, env, cause):
    ran = run("T1", *targets(*names), *options, env=env)
    assert ran.code == 2, ran.output
    assert cause in ran.stderr
    assert not ran.out.exists()


def test_a_signal_reaches_every_run(run, targets, mlconform):
    running = run("T2", *targets("eu", "us"), call=mlconform.start)
    for _ in range(2):
        running.until("T2: It waits")
    running.process.send_signal(signal.SIGTERM)
    ran = running.wait()
    assert ran.code == 143, ran.output
    assert ran.stdout.count("the run was interrupted") == 4
