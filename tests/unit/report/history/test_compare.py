"""`mlconform compare`: its rules, on made-up reports."""

from dataclasses import asdict

import pytest

from harness.report.history.compare import compare_reports
from harness.report.history.trend import trend_of
from harness.report.store import write_report


def headings(found):
    return [name for name, entries in asdict(found).items() if entries and name != "exit_code"]


def timed(seconds, **fields):
    return {"steps": [{"name": "It resumes", "at": 0, "seconds": seconds}], **fields}


@pytest.mark.parametrize(
    ("old", "new", "expected", "code"),
    [
        (["C1 pass", "C2 skip"], ["C1 pass", "C2 skip"], [], 0),
        (["C1 pass"], ["C1 fail"], ["regressions"], 1),
        (["C1 pass"], ["C1 error"], ["regressions"], 1),
        (["C1 pass"], ["C1 known"], ["regressions"], 1),
        (["C1 known"], ["C1 fail"], ["regressions"], 1),
        (["C1 skip"], ["C1 fail"], ["regressions"], 1),
        (["C1 pass"], ["C1 pass", {"verdict": "fail", "repeat": 2}], ["regressions"], 1),
        (["C1 pass"], ["C1 skip"], ["new_skips"], 1),
        (["C1 fail"], ["C1 skip"], ["new_skips"], 1),
        (["C1 pass"], [{"not_checked": [{"check": "c", "reason": "r"}]}], ["new_skips"], 1),
        (["C1 fail"], ["C1 pass"], ["fixes"], 0),
        (["C1 fail"], ["C1 known"], ["other_changes"], 0),
        (["C1 fail"], ["C1 fail"], ["still_failing"], 0),
        (["C52[a] pass"], ["C52[b] pass"], ["vanished", "added"], 1),
        ([timed(10)], [timed(16)], ["slower"], 0),
        ([timed(1)], [timed(5)], [], 0),
        ([timed(100)], [timed(140)], [], 0),
        ([timed(10), timed(14, repeat=2)], [timed(16), timed(30, repeat=2)], [], 0),
        ([timed(10)], [timed(300, verdict="fail")], ["regressions"], 1),
    ],
)
def test_each_change_has_one_heading(make_report, old, new, expected, code):
    found = compare_reports(make_report(*old), make_report(*new))
    assert headings(found) == expected
    assert found.exit_code == code


def test_an_incomplete_new_run_is_not_all_clear(make_report):
    old = make_report("C1 pass", "C2 pass")
    found = compare_reports(old, make_report("C1 pass", finished=False, missing_shards=["2/2"]))
    assert found.exit_code == 3
    assert found.warnings == ["The new run is incomplete: shard 2/2 missing."]


@pytest.mark.parametrize(
    ("runs", "flaky"),
    [
        ("pass fail pass", "passed 2 of 3 times"),
        ("pass pass+error", "passed 2 of 3 times"),
        ("pass fail fail", None),
        ("pass skip pass", None),
    ],
)
def test_flaky_means_back_and_forth(make_report, runs, flaky):
    reports = [make_report(*(f"C1 {verdict}" for verdict in run.split("+"))) for run in runs.split()]
    assert trend_of(reports)[0].flaky == flaky


def test_a_folder_gives_the_last_two_and_the_trend(make_report, mlconform, tmp_path):
    runs = tmp_path / "runs"
    for name, verdict, seconds in [("z", "pass", 4), ("y", "fail", 9), ("x", "pass", 8), ("w", "skip", 0)]:
        target = {"name": "acme", "versions": {"kueue": name}}
        write_report(make_report({"verdict": verdict, "seconds": seconds}, target=target), runs / name)
    (runs / "latest").symlink_to("w")
    ran = mlconform("compare", runs)
    assert ran.code == 1
    for text in (
        "New skips\n  C1 A title: pass -> skip",
        "kueue: x -> w",
        "C1  .F.s  ▅ █",
        "C1: passed 2 of 3",
    ):
        assert text in ran.stdout


def test_one_run_is_not_a_history(make_report, mlconform, tmp_path):
    write_report(make_report("C1 pass"), tmp_path / "only")
    ran = mlconform("compare", tmp_path)
    assert ran.code == 2, ran.output
    assert "needs two runs" in ran.stderr
