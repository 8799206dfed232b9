"""`--retry`, `--failed-in`, and cases that run alone."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from harness.core.cases.catalog import case
from harness.core.cases.selection import Execution
from harness.core.errors import UsageError
from harness.core.target import Target
from harness.core.verdicts import limits_on
from harness.plugin.request import Request, require_alone
from harness.plugin.rerun import Rerun
from harness.report.model import Report
from harness.report.store import write_report

CASES = """
from pathlib import Path
from harness.core import Failure, Missing, Skip, attach, case, step

def count(name):
    with Path(name).open("a") as file:
        file.write(".")
    attach("try.log", f"try {len(Path(name).read_text())}")
    return len(Path(name).read_text())

@case("T1", title="Passes")
def test_passes():
    count("T1")

@case("T2", title="Fails once")
def test_flaky():
    with step("It starts"):
        assert count("T2") > 1, "It did not start"

@case("T3", title="Fails always")
def test_fails():
    raise Failure(f"Failure {count('T3')}")

@case("T4", title="Fails, and then is not there")
def test_vanishes():
    raise Failure("It broke") if count("T4") == 1 else Skip(Missing.ABSENT, "It is gone", "Install it.")

@case("T5", title="Upgrades", alone=True)
def test_alone():
    count("T5")
"""
GATE = {"profiles": {"gate": {"required": ["T1", "T2"]}}}


def evidence(ran, result):
    return (ran.out / result["evidence"][0]).read_text()


@pytest.mark.parametrize("workers", ["1", pytest.param("2", marks=pytest.mark.full)])
def test_a_retry_keeps_every_try(run, tmp_path, workers):
    ran = run("T1-T4", "--retry", "2", "-n", workers)
    assert (ran.code, ran.verdicts) == (1, {"T1": "pass", "T2": "pass", "T3": "fail", "T4": "fail"}), (
        ran.output
    )
    assert [(len(case["earlier_tries"]), case["flaky"]) for case in ran.report["cases"]] == [
        (0, False),
        (1, True),
        (2, False),
        (2, False),
    ]
    tries = [*ran.case("T3")["earlier_tries"], ran.case("T3")]
    assert [(each["reason"], evidence(ran, each)) for each in tries] == [
        (f"Failure {n}", f"try {n}") for n in (1, 2, 3)
    ]
    assert ran.case("T4")["warnings"] == ["Its retry did not clear the failure: It is gone. Install it."]
    assert (tmp_path / "T1").read_text() == "."
    for view in ("summary.md", "report.html", "junit.xml"):
        assert "Try 1 failed at" in (ran.out / view).read_text()
    assert "FLAKY T2  Fails once" in ran.stdout
    assert 'mlconform_case_flaky{case="T2",target="mlconform"} 1.0' in (ran.out / "metrics.prom").read_text()
    allure = [json.loads(file.read_text()) for file in ran.out.glob("allure-results/*-result.json")]
    mine = sorted((each for each in allure if each["name"].startswith("T2")), key=lambda each: each["start"])
    assert [(each["status"], each["statusDetails"]["flaky"]) for each in mine] == [
        ("failed", False),
        ("passed", True),
    ]


def test_failed_in_with_a_profile_judges_the_whole_profile(run, tmp_path):
    first = run("--profile", "gate", "--out", tmp_path / "gate", **GATE)
    first_id = first.report["run_id"]
    again = run("--profile", "gate", "--failed-in", first.out, "--out", first.out, **GATE)
    assert (first.code, again.code, again.verdicts) == (1, 0, {"T1": "pass", "T2": "pass"}), again.output
    assert again.report["profiles"][0]["reasons"] == ["T2 is flaky: it passed only on a retry"]
    assert (again.case("T1")["from_run"], (tmp_path / "T1").read_text()) == (first_id, ".")
    results = [again.case("T1"), *again.case("T2")["earlier_tries"], again.case("T2")]
    assert [evidence(again, each) for each in results] == ["try 1", "try 1", "try 2"]

    (aside,) = (first.out / "earlier").iterdir()
    other = run("--profile", "gate", "--failed-in", aside, name="another", **GATE)
    assert (other.code, "its passes do not count" in other.stderr, other.out.exists()) == (2, True, False)


def test_a_run_and_its_rerun_merge(run, mlconform, tmp_path):
    first = run("--profile", "gate", "--strict", **GATE)
    again = run("--failed-in", first.out)
    assert (again.code, again.verdicts) == (0, {"T2": "pass"})
    merged = mlconform("report", again.out, first.out, "--out", tmp_path / "merged")
    assert (merged.verdicts, merged.case("T2")["flaky"]) == ({"T1": "pass", "T2": "pass"}, True)
    assert [evidence(merged, each) for each in merged.case("T2")["earlier_tries"]] == ["try 1"]
    assert merged.code == 1, "a flaky case fails --strict"
    assert "It passed only on a retry, and --strict is set" in (merged.out / "junit.xml").read_text()


def rerun_of(folder, verdicts, *, whole, target=None):
    cases = [{"id": name, "title": "t", "verdict": verdict} for name, verdict in verdicts.items()]
    write_report(
        Report(harness_version="1", run_id="r", started=0, target={"name": "t"}, cases=cases), folder
    )
    return Rerun(folder, target, whole=whole)


@pytest.mark.parametrize(("whole", "wanted"), [(False, "bc"), (True, "bce")])
def test_failed_in_reruns_only_the_variants_that_did_not_pass(tmp_path, whole, wanted):
    verdicts = {"C71[a]": "pass", "C71[b]": "fail", "C71[c]": "skip", "C71[d]": "error"}
    spec = case("C71", title="t", for_each="nodes")
    executions, gone = rerun_of(tmp_path, verdicts, whole=whole).executions(
        [Execution(spec, node) for node in "abce"]
    )
    assert ("".join(execution.variant for execution in executions), [execution.id for execution in gone]) == (
        wanted,
        ["C71[d]"],
    )


def test_a_pass_under_other_limits_is_not_taken_over(tmp_path):
    target = Target(limits={"C12": {"time_to_resume": {"max": 1}}})
    assert rerun_of(tmp_path, {"C2": "pass", "C12": "pass"}, whole=True, target=target).case_ids == {"C12"}


def test_a_variants_own_limit_wins():
    target = Target(
        limits={"c71": {"rate": {"min": 9}, "heat": {"max": 1}}, "c71[Node-3]": {"rate": {"min": 5}}}
    )
    assert [limits_on(target, name)["rate"].min for name in ("C71[Node-3]", "C71[node-4]")] == [5, 9]
    assert limits_on(target, "C71[Node-3]")["heat"].max == 1


@pytest.mark.parametrize(
    ("changes", "others", "fleet", "objection"),
    [
        ({}, 1, False, "other cases"),
        ({}, 0, True, "several targets"),
        ({"profiles": ["gate"]}, 0, False, "--profile"),
        ({"repeat": 2}, 0, False, "--repeat"),
        ({"retry": 1}, 0, False, "--retry"),
        ({"failed_in": Path("run")}, 0, False, "--failed-in"),
    ],
)
def test_a_case_that_runs_alone_refuses_company(changes, others, fleet, objection):
    cases = [case("T5", title="t", alone=True), *[case("T1", title="t")] * others]
    with pytest.raises(UsageError, match=f"T5 runs alone and once, never with {objection}"):
        require_alone(cases, replace(Request(["T5"]), **changes), in_a_fleet=fleet)


def test_it_runs_when_it_is_the_one_case_named(run, tmp_path):
    assert (run("T1", "T5").code, (tmp_path / "T5").exists()) == (2, False)
    assert run("T5").verdicts == {"T5": "pass"}
