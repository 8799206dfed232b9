"""Real runs' report.json, against today's schema and the first release's."""

import json
from pathlib import Path

import jsonschema
import pytest

from tests.stored.releases import FIRST

SCHEMA = Path(__file__).parents[2] / "docs" / "report.schema.json"
STORED = FIRST / "report.json"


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
