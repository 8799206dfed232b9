"""Reading report.json: as people save it, from a later release, and broken."""

import json
import shutil

import pytest

from harness.core.errors import UsageError
from harness.report.store import load_report
from tests.stored.releases import FIRST

STORED = FIRST / "report.json"


def test_a_stored_format_1_report_opens(mlconform, tmp_path):
    shutil.copy(STORED, tmp_path / "report.json")
    ran = mlconform("report", tmp_path)
    assert ran.code == 0, ran.output
    assert "Training stopped at step" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.json").read_bytes() == STORED.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_saved_on_windows(tmp_path, encoding):
    (tmp_path / "report.json").write_text(STORED.read_text(), encoding, newline="\r\n")
    assert load_report(tmp_path) == load_report(STORED)


def test_fields_of_a_later_release_are_passed_over(tmp_path):
    data = json.loads(STORED.read_text())
    for holder in (data, data["target"], data["cases"][0], data["capabilities"][0]):
        holder["added_later"] = {"a": 1}
    (tmp_path / "report.json").write_text(json.dumps(data))
    assert load_report(tmp_path) == load_report(STORED)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "report.json: is not valid JSON: .* line 1"),
        (lambda text: text[:-20], "is not valid JSON"),
        (lambda text: "[]", "format_version: is missing"),
        (lambda text: "[" * 100_000, "is not valid JSON"),
        (lambda text: text.replace("{", '{"x": ' + "9" * 5000 + ",", 1), "is not valid JSON"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade mlconform"),
        (lambda text: text.replace('"verdict": "pass"', '"verdict": "ok"'), r"cases\[0\].verdict"),
        (lambda text: text.replace('"at": ', '"at": NaN, "was": '), "it holds NaN"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, change, message):
    (tmp_path / "report.json").write_text(change(STORED.read_text()))
    with pytest.raises(UsageError, match=message):
        load_report(tmp_path)


def test_a_missing_report_is_a_usage_error(mlconform, tmp_path):
    ran = mlconform("report", tmp_path)
    assert ran.code == 2
    assert "report.json: cannot be read" in ran.stderr


def test_times_are_shown_in_utc(make_report):
    assert make_report(started="2030-01-01T14:35:00+05:30").started.isoformat() == "2030-01-01T09:05:00+00:00"
