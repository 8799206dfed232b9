"""`--retry`, `--failed-in`, and cases that run alone."""

import json

import pytest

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
    assert ran.code == 1, ran.output
    assert ran.verdicts == {"T1": "pass", "T2": "pass", "T3": "fail", "T4": "fail"}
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
    assert first.code == 1, first.output
    assert again.code == 0, again.output
    assert again.verdicts == {"T1": "pass", "T2": "pass"}
    assert again.report["profiles"][0]["reasons"] == ["T2 is flaky: it passed only on a retry"]
    assert again.case("T1")["from_run"] == first_id
    assert (tmp_path / "T1").read_text() == "."
    results = [again.case("T1"), *again.case("T2")["earlier_tries"], again.case("T2")]
    assert [evidence(again, each) for each in results] == ["try 1", "try 1", "try 2"]

    (aside,) = (first.out / "earlier").iterdir()
    other = run("--profile", "gate", "--failed-in", aside, name="another", **GATE)
    assert other.code == 2, other.output
    assert "its passes do not count" in other.stderr
    assert not other.out.exists()


def test_a_run_and_its_rerun_merge(run, mlconform, tmp_path):
    first = run("--profile", "gate", "--strict", **GATE)
    again = run("--failed-in", first.out)
    assert again.code == 0, again.output
    assert again.verdicts == {"T2": "pass"}
    merged = mlconform("report", again.out, first.out, "--out", tmp_path / "merged")
    assert merged.verdicts == {"T1": "pass", "T2": "pass"}
    assert merged.case("T2")["flaky"] is True
    assert [evidence(merged, each) for each in merged.case("T2")["earlier_tries"]] == ["try 1"]
    assert merged.code == 1, "a flaky case fails --strict"
    assert "It passed only on a retry, and --strict is set" in (merged.out / "junit.xml").read_text()


def test_it_runs_when_it_is_the_one_case_named(run, tmp_path):
    assert run("T1", "T5").code == 2
    assert not (tmp_path / "T5").exists()
    assert run("T5").verdicts == {"T5": "pass"}
