"""report.json: its schema, older files, and files as people save them."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from harness.core.errors import UsageError
from harness.report.schema import schema_text
from harness.report.store import MAX_REPORT_BYTES, load_report

SCHEMA = Path(__file__).parents[2] / "docs" / "report.schema.json"
STORED = Path(__file__).with_name("data") / "format-1.json"


def test_the_published_schema_is_current():
    assert SCHEMA.read_text() == schema_text(), "python -m harness.report.schema > docs/report.schema.json"


def test_real_reports_follow_the_schema(passing, failing):
    schema = json.loads(SCHEMA.read_text())
    for ran in (passing, failing):
        jsonschema.validate(
            json.loads((ran.out / "report.json").read_text(), parse_constant=pytest.fail), schema
        )
    jsonschema.validate(json.loads(STORED.read_text()), schema)
    wrong = passing.report
    wrong["cases"][0]["verdict"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(wrong, schema)


def test_what_read_the_released_format_reads_ours(failing):
    jsonschema.validate(failing.report, json.loads(STORED.with_suffix(".schema.json").read_text()))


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
        (lambda text: "", "report.json:1: is not valid JSON"),
        (lambda text: text[:-20], "is not valid JSON"),
        (lambda text: "[]", "format_version: is missing"),
        (lambda text: "[" * 100_000, "more than 20 levels"),
        (lambda text: text.replace("{", '{"x": ' + "[" * 30 + "]" * 30 + ",", 1), "more than 20 levels"),
        (lambda text: text.replace("{", '{"x": ' + "9" * 5000 + ",", 1), "number too long"),
        (
            lambda text: text.replace('"verdict":', '"verdict": "fail", "verdict":'),
            "'verdict' is given twice",
        ),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade mlconform"),
        (lambda text: text.replace('"verdict": "pass"', '"verdict": "ok"'), r"cases\[0\].verdict"),
        (lambda text: text.replace('"at": ', '"at": NaN, "was": '), "steps: holds nan"),
        (lambda text: text + " " * MAX_REPORT_BYTES, "limit of 64 MiB"),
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
