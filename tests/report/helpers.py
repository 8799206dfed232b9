"""Made-up reports, and the command line without a process."""

import itertools
import sys
import tempfile
import threading
from datetime import UTC, datetime, timedelta

import pytest

from harness.cli import main
from harness.core.cases.kinds import JOB, SERVING
from harness.report.model import Report
from harness.report.outcome import conclude
from tests.conftest import Ran


@pytest.fixture
def make_report():
    """A concluded report, each a day later than the last. A case is `"C1 pass"` or a dict of its fields."""
    days = itertools.count()

    def make(*cases, **fields):
        day = next(days)
        given = [
            c if isinstance(c, dict) else dict(zip(("id", "verdict"), c.split(), strict=True)) for c in cases
        ]
        defaults = {
            "harness_version": "1",
            "run_id": f"run{day}",
            "started": datetime(2030, 1, 1, tzinfo=UTC) + timedelta(days=day),
            "finished": True,
            "target": {"name": "acme"},
            "cases": [{"id": "C1", "title": "A title", "verdict": "pass"} | case for case in given],
        }
        report = Report.model_validate(defaults | fields)
        conclude(report)
        return report

    return make


@pytest.fixture(name="mlconform")
def in_process(monkeypatch, capsys, tmp_path):
    """As the `mlconform` fixture, for a command that needs no process of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)  # `main` replaces it

    def call(*args):
        words = list(map(str, args))
        monkeypatch.setattr(sys, "argv", ["mlconform", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        out = tmp_path / (words[words.index("--out") + 1] if "--out" in words else "")
        return Ran(ended.value.code, *capsys.readouterr(), out)

    return call


def on_kind(scenario, kind, verdict="pass", **fields):
    """The fields of a scenario's result on a job kind or a serving kind."""
    family = SERVING if kind in ("inferenceservice", "deployment", "leaderworkerset") else JOB
    case_id = scenario if kind == family.default else f"{scenario}[{kind}]"
    return {"id": case_id, "kind": kind, "for_each_kind": family.name, "verdict": verdict} | fields
