import json

import pytest
from typer.testing import CliRunner

from harness.cli import build_app
from harness.queues.reading.from_files import read_setup
from harness.queues.rules.judgement import by_the_rules
from harness.report import manifest_check


@pytest.fixture
def static():
    """What `check --static --json` prints, without a process of its own."""

    def judged(*paths, **options):
        result = by_the_rules(*read_setup([str(path) for path in paths], **options)).as_json()
        return json.loads(manifest_check.as_json(result, manifest_check.report_of(result)))

    return judged


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs `mlconform check` in this process."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def run(*args, env=None):
        words = ["check", *map(str, args)]
        return CliRunner().invoke(build_app("check"), words, env=env, catch_exceptions=False)

    return run
