"""The harness's own trouble is exit 3 in words, and a user's mistake is named by its line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CASES = """
import os, signal
from harness.core import case, record

@case("T1", title="Mistypes a method")
def test_typo(case_run):
    case_run.atach("a", "b")

@case("T2", title="Misuses a library")
def test_library():
    import json
    json.loads("{")

@case("T3", title="Owns a thing")
def test_owns(case_run):
    case_run.own("nobody", "here", "Folder", "thing-1")

@case("T4", title="Is killed")
def test_killed(case_run):
    case_run.own("nobody", "here", "Folder", "thing-2")
    os.kill(os.getpid(), signal.SIGKILL)

@case("T5", title="Passes")
def test_passes():
    record("figure", 1)

@case("T6", title="Mistypes a fixture")
def test_fixture(case_rnu):
    pass
"""
BREAKING = """
import sys
from unittest.mock import patch

name, error, program, *sys.argv[1:] = sys.argv[1:]
patch(name, side_effect=eval(error)("planted")).start()
__import__("runpy").run_module(program, run_name="__main__")
"""
VIEWS = ("report.html", "summary.md", "junit.xml", "metrics.prom")
PYTEST = ("-p", "harness.plugin.hooks", "own/cases", "--target=mlconform.yaml", "--mlconform-out=out")


@pytest.fixture(autouse=True)
def _own_ledgers(monkeypatch, tmp_path):
    monkeypatch.setenv("MLCONFORM_STATE", str(tmp_path / "state"))


@pytest.fixture
def broken(run, tmp_path):
    """Runs a command in which the function of this name raises."""

    def call(name, *args, program="harness", error="NameError"):
        def start(*_, env):
            command = [sys.executable, "-c", BREAKING, name, error, program, *args]
            return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

        ended = run(call=start)
        assert ended.returncode == 3, ended.stdout + ended.stderr
        assert "Traceback" not in ended.stdout + ended.stderr
        assert "planted" in ended.stdout + ended.stderr

    return call


def missing_views(folder):
    return [name for name in VIEWS if not (folder / name).exists()]


def line_of(text):
    return next(number for number, line in enumerate(CASES.splitlines(), 1) if text in line)


def test_an_exception_in_a_users_case_names_their_line(run):
    ran = run("T1", "T2", "T6")
    assert ran.code == 3
    assert f"test_mine.py:{line_of('atach')}: AttributeError" in ran.case("T1")["reason"]
    assert f"test_mine.py:{line_of('json.loads')}: JSONDecodeError" in ran.case("T2")["reason"]
    assert "test_mine.py: test_fixture asks for the unknown fixture" in ran.case("T6")["reason"]
    assert "harness broke" not in ran.stdout


def test_a_users_file_that_cannot_be_imported_names_its_line(run, tmp_path):
    (tmp_path / "own/cases/mine/test_mine.py").write_text(f"import no_such_module\n{CASES}")
    assert "test_mine.py:1 could not be loaded" in run("T5").case("T5")["reason"]


@pytest.mark.parametrize("error", ["NameError", "EOFError", pytest.param("OSError", marks=pytest.mark.full)])
def test_any_command_that_breaks_exits_3(broken, error):
    broken("harness.plugin.chosen_target.choose_target", "list", error=error)


@pytest.mark.parametrize(
    "name",
    [
        "harness.plugin.runner.probe",
        "harness.plugin.session.launch.run_cases",
        "harness.plugin.runner.Runner.record",
        "harness.core.ownership.ledger.Ledger.close",
        "harness.report.views.allure.reconcile",
    ],
)
def test_a_run_that_breaks_still_writes_every_view(broken, tmp_path, name):
    broken(name, "run", "T5", "--out", "out")
    assert missing_views(tmp_path / "out") == []
    assert json.loads((tmp_path / "out/report.json").read_text())["exit_code"] == 3
    assert "planted" in (tmp_path / "out/report.html").read_text()


def test_a_view_that_breaks_costs_no_other(broken, tmp_path):
    broken("harness.report.views.junit.render_junit", "run", "T5", "--out", "out")
    assert missing_views(tmp_path / "out") == ["junit.xml"]
    assert "<h1>Inconclusive" in (tmp_path / "out/report.html").read_text()


def test_a_replay_that_breaks_lists_all_that_the_ledger_has_outstanding(broken, tmp_path):
    broken("harness.plugin.runner.tear_down", "run", "T3", "--out", "out")
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert [thing["name"] for thing in report["leftovers"]] == ["thing-1"]
    assert missing_views(tmp_path / "out") == []


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["runner.choose", "runner.probe", "runner.Runner.record", "results.RunResults.publish"]
)
def test_under_plain_pytest_too(broken, name):
    broken(f"harness.plugin.{name}", *PYTEST, "-k", "T5", program="pytest")


def test_a_killed_run_does_not_claim_that_nothing_is_left(run, mlconform):
    killed = run("T4")
    assert [thing["kind"] for thing in killed.report["leftovers"]] == ["unknown"]

    (killed.out / "report.json").write_text(json.dumps(killed.report | {"leftovers": []}))  # as once stored
    assert "what was left behind is not known" in mlconform("report", killed.out).stdout
    assert "mlconform sweep" in (killed.out / "report.html").read_text()


def test_output_that_cannot_be_written_is_exit_3_and_a_reader_that_left_changes_nothing(tmp_path):
    def listing(stdout):
        command = [sys.executable, "-m", "harness", "list"]
        return subprocess.run(command, cwd=tmp_path, stdout=stdout, stderr=subprocess.PIPE, text=True)

    with Path("/dev/full").open("w") as full:
        ended = listing(full)
    assert ended.returncode == 3
    assert ended.stderr == "mlconform: The runner could not write: No space left on device.\n"

    reading, writing = os.pipe()
    os.close(reading)
    assert listing(writing).returncode == 0
    os.close(writing)
