"""An xdist worker's side of a run. It probes nothing: the parent briefs it."""

import pickle
from typing import Any

from harness.core import secrets
from harness.core.ownership.clock import HOSTED
from harness.core.ownership.ledger import Ledger
from harness.core.run import Run
from harness.core.user_values import conceal_values
from harness.drivers import open_drivers, sections_of
from harness.plugin.session.executor import Executor
from harness.plugin.signals import Interruption

BRIEF_KEY = "mlconform"


def brief_of(parent: Executor) -> bytes:
    """The parent's executor, without the ledger and the drivers, which each process opens for itself."""
    run = {name: value for name, value in vars(parent.run).items() if name != "ledger"}
    plan = {name: getattr(parent, name) for name in ("executions", "blockers", "keep", "strict")}
    # A worker may name its first object before any API has told it the time.
    return pickle.dumps((run, plan, HOSTED.skew, secrets.known()))


def debrief(output: dict[str, Any]) -> None:
    """Takes in what a worker left when it ended. One that died left nothing."""
    if BRIEF_KEY in output:
        secrets.learn(pickle.loads(output[BRIEF_KEY]))


class XdistWorker:
    def __init__(self, brief: bytes, workers: int) -> None:
        fields, plan, HOSTED.skew, to_mask = pickle.loads(brief)
        run = Run(**fields, ledger=Ledger(fields["id"]))
        secrets.learn(to_mask)
        conceal_values(run.target.given())
        # A worker that outlives a killed parent may still create objects, so it too keeps the run live.
        run.ledger.hold()
        Interruption().install()
        drivers = open_drivers(run.target, sections_of(each.spec for each in plan["executions"]))
        self.executor = Executor(run, drivers, **plan, workers=workers)

    def pytest_keyboard_interrupt(self) -> None:
        self.executor.abandon()

    def pytest_sessionfinish(self, session: Any) -> None:
        """The parent's teardown may quote what only this process has seen."""
        session.config.workeroutput[BRIEF_KEY] = pickle.dumps(secrets.known())

    def pytest_unconfigure(self) -> None:
        for driver in self.executor.drivers.values():
            driver.end()
        self.executor.run.ledger.release()
