"""The providers' stand-ins, and a case's rig built in this process."""

from contextlib import ExitStack

import pytest

from harness.core import case, timeline
from harness.core.ownership.ledger import Ledger
from harness.core.ownership.names import new_run_id
from harness.core.ownership.teardown import tear_down
from harness.core.run import CaseRun, Run
from harness.core.target import load_target
from harness.lab.selfcheck import write_variant
from harness.provider.driver import ProviderDriver
from harness.provider.jobs import Jobs


@pytest.fixture(scope="session")
def stand_ins(lab, lab_with):
    """Each stand-in's URLs and key."""
    lab_with("provider")
    return lab.started("provider").info


@pytest.fixture(scope="session")
def meters(lab, stand_ins):
    """The meter of everything that was ever rented under a run's id, or of everything."""
    return lambda run_id="": [row for row in lab.control("provider", "meter") if run_id in row["name"]]


@pytest.fixture
def rig(lab, stand_ins, meters, tmp_path):
    """Gives `Jobs` for a provider. Afterwards it tears down as a run does, and checks the meters."""

    def finish(run, driver):
        timeline.activate(None)
        assert tear_down(run.ledger.outstanding(), {"provider": driver}, run.ledger) == []
        run.ledger.close()
        assert [row for row in meters(run.id) if row["running"]] == []

    def build(variant, **changes):
        run_id = new_run_id()
        target = load_target(write_variant(lab, changes, tmp_path / run_id))
        run, driver = Run(run_id, target, Ledger(run_id), tmp_path / run_id), ProviderDriver(target)
        run.ledger.begin(target.file)
        cleanup.callback(finish, run, driver)
        case_run = CaseRun(run, case("T1", title="A test"), variant)
        timeline.activate(case_run.timeline)
        return Jobs(case_run, driver)

    with ExitStack() as cleanup:
        yield build


@pytest.fixture(params=["runpod", "vast"])
def variant(request):
    return request.param
