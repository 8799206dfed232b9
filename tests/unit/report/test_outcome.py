"""Profiles' verdicts, exit codes and the headline."""

import pytest

from harness.report.outcome import headline
from harness.report.views.junit import render_junit

PARTLY = {"not_checked": [{"check": "The bill stops", "reason": "No meter"}]}
LEFTOVER = [{"kind": "Namespace", "name": "n", "scope": "s", "reason": "stuck"}]
PROFILE = [{"name": "p", "required": ["C1"], "optional": ["C2"]}]


@pytest.mark.parametrize(
    ("cases", "fields", "code", "line"),
    [
        (["C1 pass"], {}, 0, "1 passed"),
        (["C1 pass", "C2 skip"], {}, 0, "1 passed, 1 skipped: not everything was tested"),
        (["C1 skip"], {}, 0, "1 skipped: nothing was tested"),
        (["C1 known"], {}, 0, "1 failed under a waiver"),
        ([PARTLY], {}, 0, "1 passed, 1 check left out: not everything was tested"),
        (["C1 skip"], {"strict": True}, 1, "1 skipped: nothing was tested"),
        (["C1 known"], {"strict": True}, 1, "1 failed under a waiver"),
        ([PARTLY], {"strict": True}, 1, "1 passed, 1 check left out: not everything was tested"),
        (["C1 error", "C2 fail"], {}, 1, "1 failed, 1 could not be judged"),
        (["C1 error"], {"strict": True}, 3, "1 could not be judged"),
        (["C1 skip"], {"profiles": PROFILE}, 1, "1 skipped: a required case did not run"),
        (["C2 pass"], {"profiles": PROFILE}, 1, "1 passed: a required case did not run"),
        (["C1 pass"], {"leftovers": LEFTOVER}, 3, "1 passed: 1 thing left behind"),
        (["C1 pass"], {"kept": LEFTOVER}, 0, "1 passed"),
        (["C1 pass"], {"finished": False}, 3, "1 passed: the run did not finish"),
        (["C1 fail"], {"interrupted": 15}, 143, "1 failed: the run was interrupted"),
        ([], {}, 3, "No case ran"),
    ],
)
def test_exit_code_headline_and_junit_agree(make_report, cases, fields, code, line):
    report = make_report(*cases, **fields)
    assert report.exit_code == code
    assert headline(report) == line
    junit = render_junit(report)
    assert ("<failure" in junit or "<error" in junit) == bool(code)


@pytest.mark.parametrize(
    ("cases", "verdict", "reasons"),
    [
        (["C1 pass", "C2 pass", "C10 fail"], "success", []),
        (["C1 pass", "C2 skip"], "partial", ["C2 was skipped"]),
        (["C1 pass"], "partial", ["C2 did not run"]),
        (["C1 known", "C2 pass"], "partial", ["C1 failed under a waiver"]),
        ([PARTLY, "C2 pass"], "partial", ["C1 left out 1 check"]),
        (["C1 pass", "C2 fail"], "failure", ["C2 failed"]),
        (["C1 pass", "C2 error"], "failure", ["C2 could not be judged"]),
        (["C1[a] pass", "C1[b] skip", "C2 pass"], "failure", ["C1[b] is required and was skipped"]),
        (["C2 pass"], "failure", ["C1 is required and did not run"]),
    ],
)
def test_a_profile_gets_its_own_verdict(make_report, cases, verdict, reasons):
    (profile,) = make_report(*cases, profiles=PROFILE).profiles
    assert profile.verdict == verdict
    assert profile.reasons == reasons


def test_a_shard_judges_only_its_own_cases(make_report):
    report = make_report("C2 pass", profiles=PROFILE, shard="2/2")
    assert report.exit_code == 0
    assert report.profiles[0].verdict == "success"
    assert make_report("C3 pass", profiles=PROFILE, shard="2/2").profiles[0].verdict == "partial"


def test_requirements_name_only_the_cases_in_the_report(make_report):
    found = make_report("C9 pass", "C4 fail", "C40 pass").requirements
    assert {each.id: each.cases for each in found} == {
        "gang_scheduling": ["C9"],
        "robust_controller": ["C4"],
    }
    assert all(each.tested and each.not_tested for each in found)
