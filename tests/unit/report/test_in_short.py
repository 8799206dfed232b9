"""The sentences with which a report opens, and what stays out of it."""

import pytest
import yaml

from harness.core import paths
from harness.report.in_short import in_short
from harness.report.sections import sections_of
from tests.report.helpers import on_kind


def said(report):
    return {each.heading: each.text for each in in_short(report)}


def test_one_case_is_told_by_its_title(make_report):
    report = make_report({"title": "Training resumes"})
    assert said(report) == {"Promised": "Training resumes.", "Held": "It held."}


def test_a_failure_is_told_with_its_step_and_its_cause(make_report):
    failure = {"failed_step": "It resumes", "reason": "It began at step 0.\nA long log", "area": "queueing"}
    limited = {"area": "jobs", "metrics": {"time_to_start": 3}, "limits": {"time_to_start": {"max": 5}}}
    report = make_report(
        on_kind("C2", "trainjob", **limited),
        on_kind("C12", "trainjob", area="queueing"),
        on_kind("C12", "rayjob", "fail", **failure),
        "C13 fail",
        {"id": "C14", "verdict": "skip", "reason": "KServe is absent"},
        profiles=[{"name": "gate", "required": ["C2"]}],
        contract={},
    )
    assert said(report) == {
        "Promised": "4 claims about jobs and queueing, on trainjob and rayjob, within 1 limit, for the profile gate.",
        "Held": "1 of the 4 claims held, and 1 more in some of its results; 1 of 1 limit was kept.",
        "Failed": "C12[rayjob] (“A title”) failed at “It resumes”: It began at step 0. Also: C13.",
        "Skipped": "C14 (“A title”) was skipped: KServe is absent.",
    }


@pytest.mark.parametrize(
    ("fields", "held"),
    [
        ({"verdict": "error"}, "Nothing was seen to hold."),
        ({"verdict": "known"}, "Nothing was seen to hold."),
        ({"not_checked": [{"check": "a", "reason": "b"}]}, "It held, with 1 check left out."),
        ({"flaky": True}, "It held; C1 passed only on a retry."),
    ],
)
def test_only_a_whole_pass_is_said_to_hold_without_reserve(make_report, fields, held):
    assert said(make_report(fields))["Held"] == held


def test_a_thousand_failures_take_one_line(make_report):
    report = make_report(*(f"C71[node-{number}] fail" for number in range(1000)))
    assert said(report)["Failed"].endswith("C71[node-5] and 994 more.")


@pytest.mark.parametrize(
    ("area", "profile", "shown"),
    [
        ("queueing", None, False),
        ("platform", None, True),
        ("platform", "acceptance", False),
        ("queueing", "ai-conformance", True),
    ],
)
def test_ai_conformance_is_shown_only_to_those_who_asked(make_report, area, profile, shown):
    profiles = [{"name": profile, "required": ["C9"]}] if profile else []
    report = make_report({"id": "C9", "area": area}, profiles=profiles)
    assert ("requirements" in [section.id for section in sections_of(report)]) is shown


def test_a_metric_has_one_label_in_every_area():
    labels = {}
    for file in (paths.DATA / "cases").glob("*/metrics.yaml"):
        for name, entry in yaml.safe_load(file.read_text()).items():
            labels.setdefault(name, set()).add(entry["label"])
    assert labels
    assert {name: found for name, found in labels.items() if len(found) > 1} == {}
