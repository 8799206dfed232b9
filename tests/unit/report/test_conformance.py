"""A requirement's verdict reaches every view."""

import pytest

from harness.report.requirements import REQUIREMENTS
from harness.report.sections.conformance import section
from harness.report.sections.plain import as_lines
from harness.report.views import write_views
from harness.report.wording import environment

PROFILE = [{"name": "ai-conformance", "required": ["C9"]}]


@pytest.mark.parametrize(
    ("cases", "verdict"),
    [
        (["C1 pass", "C68 pass"], "met"),
        (["C1 pass"], "not shown"),
        (["C1 pass", "C68 skip"], "not shown"),
        (["C1 error", "C68 pass"], "not shown"),
        (["C1 skip", "C68 fail"], "not met"),
        (["C1 pass", "C68 known"], "not met"),
        (["C1 pass", "C68 pass", {"id": "C68", "repeat": 2, "verdict": "fail"}], "not met"),
        (["C1 pass", {"id": "C68", "not_checked": [{"check": "a", "reason": "b"}]}], "not shown"),
    ],
)
def test_only_a_whole_pass_of_every_case_meets_a_requirement(make_report, cases, verdict):
    [requirement] = make_report(*cases).requirements
    assert requirement.id == "secure_accelerator_access"
    assert requirement.verdict == verdict
    assert bool(requirement.reasons) == (verdict != "met")


def test_the_profile_lists_the_whole_checklist_in_every_view(make_report, tmp_path):
    report = make_report(
        "C9 pass", "C60 fail", {"id": "C63", "stand_ins": ["device_metrics"]}, profiles=PROFILE
    )
    assert len(report.requirements) == len(REQUIREMENTS) - 1 == 15
    write_views(report, tmp_path)
    pages = [(tmp_path / name).read_text() for name in ("report.html", "summary.md")]
    for text in (*pages, "\n".join(as_lines(section(report)))):
        for words in ("not met", "C60 failed", "C9 passed", "C61 did not run", "C63 ran against a stand-in"):
            assert words in text
    assert environment(report)["requirement.ai_inference"] == "not met (C60)"
    assert 'name="requirement.gang_scheduling" value="met (C9)"' in (tmp_path / "junit.xml").read_text()
