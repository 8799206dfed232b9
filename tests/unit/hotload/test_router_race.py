"""The real router meets these races only by chance, so here its answers are played back."""

from itertools import repeat
from types import SimpleNamespace

import pytest

from harness.core.target.policy import Deadline
from harness.core.waiting import Overdue
from harness.hotload.engines.engine import LoadRefused
from harness.hotload.errors import Code, Refused
from harness.hotload.llamacpp.router import LlamaCppRouter

FULL = "model limit reached, try again later"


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


class RefusingRouter(LlamaCppRouter):
    def __init__(self, refusals, seconds=60):
        self.target = SimpleNamespace(deadline=lambda key: Deadline(key, seconds))
        self._slow_api = SimpleNamespace(call=self.answer)
        self.refusals, self.status = iter(refusals), {"value": "unloaded"}

    def answer(self, *request):
        if words := next(self.refusals, None):
            raise Refused("POST /models/load", 500, Code.INTERNAL, words)
        self.status = {"value": "loaded"}

    def _statuses(self):
        return {"base": self.status}


def test_a_full_router_that_is_busy_gets_its_own_model_back():
    router = RefusingRouter([FULL, FULL])
    assert router.restore({"running": ["base"]})
    assert router.status == {"value": "loaded"}


def test_a_router_that_stays_full_is_an_error_in_its_own_words():
    with pytest.raises(Refused, match=FULL):
        RefusingRouter(repeat(FULL), seconds=0.05)._load("base")


def test_no_other_refusal_of_a_load_is_tried_again():
    with pytest.raises(Refused, match="failed to spawn"):
        RefusingRouter(["failed to spawn server instance"])._load("base")
