"""`mlconform report RUN... --out DIR`, on made-up reports."""

import json
from pathlib import Path

import pytest

from harness.core.errors import UsageError
from harness.report.merge import Source, merge_reports, write_merged
from harness.report.store import write_report


def allure_statuses(ran):
    results = (json.loads(file.read_text()) for file in ran.out.glob("allure-results/*-result.json"))
    return sorted((result["name"], result["status"], len(result.get("steps", []))) for result in results)


def test_a_missing_shard_does_not_look_like_a_pass(make_report, mlconform, tmp_path):
    write_report(
        make_report("C1 pass", shard="1/2", profiles=[{"name": "p", "required": ["C1"]}]), tmp_path / "a"
    )
    merged = mlconform("report", tmp_path / "a", "--out", tmp_path / "merged")
    assert merged.code == 3, merged.output
    assert merged.report["profiles"][0]["verdict"] == "failure"
    for view in ("junit.xml", "summary.md", "report.html"):
        assert "shard 2/2 missing" in (merged.out / view).read_text()
    assert sorted(status for _, status, _ in allure_statuses(merged)) == ["broken", "passed"]


@pytest.mark.parametrize(
    ("case", "fields", "message"),
    [
        ("C2 pass", {"shard": "1/2"}, "Give each shard once"),
        ("C2 pass", {"shard": "2/3"}, "shard count: is 3, and 2 in"),
        ("C2 pass", {}, "shard count: is none"),
        ("C2 pass", {"shard": "3/2"}, "must be K/N"),
        ("C2 pass", {"shard": "2/2", "target": {"name": "other"}}, "target.name: is other"),
        ("C1 fail", {"shard": "2/2"}, "holds C1"),
    ],
)
def test_sources_of_different_runs_are_refused(make_report, case, fields, message):
    sources = [
        Source(Path("a"), make_report("C1 pass", shard="1/2")),
        Source(Path("b"), make_report(case, **fields)),
    ]
    with pytest.raises(UsageError, match=message):
        merge_reports(sources)


def test_a_merge_keeps_each_sources_troubles(make_report):
    leftover = {"kind": "Namespace", "name": "n", "scope": "s", "reason": "stuck"}
    reports = [
        make_report("C10 pass", target={"name": "t", "versions": {"kueue": "1"}}, leftovers=[leftover]),
        make_report("C9 pass", target={"name": "t", "versions": {"kueue": "2"}}, finished=False),
    ]
    merged = merge_reports([Source(Path(), report) for report in reports])
    assert [case.id for case in merged.cases] == ["C9", "C10"]
    assert merged.exit_code == 3
    assert merged.finished is False
    assert len(merged.leftovers) == 1
    assert merged.target.versions == {"kueue": "1, 2"}


def test_a_runs_own_folder_is_never_overwritten(make_report, tmp_path):
    write_report(make_report("C1 fail"), tmp_path)
    before = (tmp_path / "report.json").read_text()
    sources = [Source(tmp_path / "elsewhere" / "report.json", make_report("C2 pass"))]
    with pytest.raises(UsageError, match="would be lost"):
        write_merged(merge_reports(sources), sources, tmp_path)
    assert (tmp_path / "report.json").read_text() == before
