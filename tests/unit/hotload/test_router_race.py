"""The real router misses a process's exit only by chance, so here its answers are played back."""

from types import SimpleNamespace

import pytest

from harness.core.target.policy import Deadline
from harness.core.waiting import Overdue
from harness.hotload.engines.engine import LoadRefused
from harness.hotload.llamacpp.router import LlamaCppRouter


class StuckRouter(LlamaCppRouter):
    _slow_api = SimpleNamespace(call=lambda *request: None)

    def __init__(self, exit_code):
        self.target = SimpleNamespace(deadline=lambda key: Deadline(key, 0.05))
        self.status, self.exit_code = {"value": "loading"}, exit_code

    def _statuses(self):
        return {"bad": self.status}

    def _unload(self, names):
        self.status = {"value": "unloaded", "exit_code": self.exit_code}


@pytest.mark.parametrize(("exit_code", "outcome"), [(1, LoadRefused), (0, Overdue), (None, Overdue)])
def test_a_model_that_stays_loading_was_refused_only_if_its_process_had_failed(exit_code, outcome):
    with pytest.raises(outcome):
        StuckRouter(exit_code)._load("bad")
