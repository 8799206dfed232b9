from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from harness.lab import selfcheck
from harness.lab.faults.registry import Fault

NO_CLUSTER = SimpleNamespace(started=lambda part: None)
FAULT = Fault("C37", "drops", "No request was dropped", "Requests fail.", lambda lab: nullcontext({}))


@pytest.mark.parametrize(
    ("verdict", "failed_step", "outcome", "words"),
    [
        ("pass", None, "unproven", "This server takes no deltas."),
        ("fail", "It loads", "missed", "C37 fail at 'It loads': HTTP 500"),
        ("error", "It loads", "missed", "C37 error at 'It loads': HTTP 500"),
    ],
)
def test_what_a_case_left_unchecked_does_not_excuse_an_early_end(
    monkeypatch, tmp_path, verdict, failed_step, outcome, words
):
    result = {
        "id": "C37",
        "verdict": verdict,
        "failed_step": failed_step,
        "reason": "HTTP 500" if failed_step else "",
        "steps": [{"name": "It loads", "ok": not failed_step}],
        "not_checked": [{"check": "A delta", "reason": "This server takes no deltas."}],
    }
    monkeypatch.setattr(selfcheck, "_run", lambda *_: {"cases": [result], "leftovers": []})
    trial = selfcheck.try_fault(NO_CLUSTER, FAULT, tmp_path)
    assert trial.outcome == outcome
    assert words in trial.detail
