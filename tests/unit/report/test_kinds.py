"""Every view of a run whose scenarios ran on several kinds."""

from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families

from harness.report.history.compare import compare_reports
from harness.report.merge import Source, merge_reports
from harness.report.sections import kinds, shown_in
from harness.report.sections.plain import as_lines, as_markdown
from harness.report.store import write_report
from harness.report.views import write_views
from harness.report.wording import folded
from tests.report.helpers import on_kind

UNCHECKED = [{"check": "Quota", "reason": "No Kueue."}]


def grid(report):
    [table, *_] = kinds.section(report).blocks
    return [list(table.heads), *([cell.text for cell in row] for row in table.cells)]


def test_the_grid_has_a_row_for_each_scenario_and_a_column_for_each_kind(make_report):
    report = make_report(
        "C1 pass",
        on_kind("C8", "job", not_checked=UNCHECKED),
        on_kind("C8", "trainjob"),
        on_kind("C12", "rayjob"),
        on_kind("C12", "rayjob", "fail", repeat=2),
        on_kind("C12", "trainjob", flaky=True),
        on_kind("C14", "deployment", "skip"),
        on_kind("C14", "inferenceservice", "known"),
        "C52[runpod] pass",
    )
    assert grid(report) == [
        ["Scenario", "trainjob", "job", "rayjob", "inferenceservice", "deployment"],
        ["C8 A title", "pass", "partly", "-", "", ""],
        ["C12 A title", "flaky", "-", "fail", "", ""],
        ["C14 A title", "", "", "", "known", "skip"],
    ]
    [terminal] = shown_in("terminal", [kinds.section(report)])
    assert list(as_lines(terminal))[3].split() == ["C12", "flaky", "-", "fail"]
    [summary] = shown_in("summary", [kinds.section(report)])
    assert MarkdownIt().enable("table").render(as_markdown(summary)).count("<td>") == 3 * 6


def test_a_run_without_variants_has_no_grid(make_report):
    assert kinds.section(make_report(on_kind("C12", "trainjob"), "C52[runpod] pass")) is None


def test_the_terminal_draws_no_grid_of_one_row(make_report):
    section = kinds.section(make_report(on_kind("C12", "trainjob"), on_kind("C12", "job")))
    assert shown_in("terminal", [section]) == []
    assert shown_in("page", [section])


@pytest.mark.parametrize(
    ("required", "verdict", "reason"),
    [
        ("C12", "failure", "C12[rayjob] is required and was skipped"),
        ("C12[trainjob]", "success", None),
        ("C12[rayjob]", "failure", "C12[rayjob] is required and was skipped"),
        ("C12[job]", "failure", "C12[job] is required and did not run"),
    ],
)
def test_a_profile_may_require_one_kind_or_all(make_report, required, verdict, reason):
    cases = on_kind("C12", "trainjob"), on_kind("C12", "rayjob", "skip")
    report = make_report(*cases, profiles=[{"name": "gate", "required": [required]}])
    assert report.profiles[0].verdict == verdict
    assert report.profiles[0].reasons[:1] == ([reason] if reason else [])
    assert report.exit_code == (verdict == "failure")


def test_a_waiver_for_the_default_kind_is_not_held_against_the_others(make_report):
    terms = {"case": "C12[trainjob]", "step": "s", "reason": "r"}
    cases = on_kind("C12", "trainjob"), on_kind("C12", "rayjob", "fail")
    report = make_report(*cases, contract={"waivers": [{"terms": terms}]})
    assert report.contract.waivers[0].state == "not needed"


def test_a_requirement_names_the_kinds_that_showed_it(make_report):
    [gang] = make_report(on_kind("C9", "job"), on_kind("C9", "rayjob")).requirements
    assert gang.verdict == "met"
    assert gang.cases == ["C9[job]", "C9[rayjob]"]
    [gang] = make_report(on_kind("C9", "trainjob"), on_kind("C9", "rayjob", "fail")).requirements
    assert gang.verdict == "not met"


def test_only_trainjobs_bear_on_the_requirement_about_their_operator(make_report):
    [operator] = make_report(on_kind("C2", "job"), on_kind("C4", "job"), "C67 pass").requirements
    assert operator.verdict == "not shown"
    assert operator.reasons[0] == "C2 did not run on the kind trainjob"
    passes = on_kind("C2", "trainjob"), on_kind("C4", "trainjob"), "C67 pass"
    [operator] = make_report(*passes, on_kind("C4", "job", "fail")).requirements
    assert operator.verdict == "met"
    assert operator.cases == ["C2", "C4", "C67"]


def test_many_repeats_fold_within_a_kind_and_never_across_kinds(make_report):
    cases = [on_kind("C12", kind, repeat=n) for kind in ("trainjob", "job") for n in range(1, 18)]
    assert [name for name, _ in folded(make_report(*cases).cases)] == [
        "C12 (17 results)",
        "C12[job] (17 results)",
    ]


def test_junit_and_prometheus_keep_each_kind_apart(make_report, tmp_path):
    write_views(make_report(on_kind("C12", "trainjob"), on_kind("C12", "rayjob", "fail")), tmp_path)
    tests = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    red = {test.get("name"): test.find("failure") is not None for test in tests}
    assert red == {"C12 A title": False, "C12[rayjob] A title": True}
    families = text_string_to_metric_families((tmp_path / "metrics.prom").read_text())
    [verdicts] = (family for family in families if family.name == "mlconform_case_verdict")
    found = {each.labels["case"]: each.labels["verdict"] for each in verdicts.samples if each.value}
    assert found == {"C12": "pass", "C12[rayjob]": "fail"}


def test_shards_of_one_scenario_merge_into_one_grid(make_report, tmp_path):
    shards = (
        make_report(on_kind("C12", "rayjob", "fail"), shard="1/2"),
        make_report(on_kind("C12", "trainjob"), shard="2/2"),
    )
    merged = merge_reports([Source(tmp_path / report.run_id, report) for report in shards])
    assert grid(merged) == [["Scenario", "trainjob", "rayjob"], ["C12 A title", "pass", "fail"]]


def test_a_kind_that_no_longer_runs_fails_the_comparison(make_report):
    old = make_report(on_kind("C12", "trainjob"), on_kind("C12", "rayjob"))
    found = compare_reports(old, make_report(on_kind("C12", "trainjob")))
    assert [change.id for change in found.vanished] == ["C12[rayjob]"]
    assert found.exit_code == 1


def test_the_nightly_page_has_a_row_for_each_kind(make_report, mlconform, tmp_path):
    for night, verdict in enumerate(("pass", "fail")):
        report = make_report(on_kind("C12", "trainjob"), on_kind("C12", "rayjob", verdict))
        write_report(report, tmp_path / "runs" / str(night))
    ran = mlconform("compare", "runs", "--html", "index.html")
    assert "C12[rayjob] A title: pass -> fail" in ran.stdout
    tonight = (tmp_path / "index.html").read_text().partition('id="tonight"')[2].partition("</table>")[0]
    assert '<strong>C12</strong> <span>A title</span></th><td class="pass"' in tonight
    assert '<strong>C12[rayjob]</strong> <span>A title</span></th><td class="fail"' in tonight
