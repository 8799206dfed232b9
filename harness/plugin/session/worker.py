"""An xdist worker's side of a run. It probes nothing: the parent briefs it."""

import gc
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core import secrets
from harness.core.cases.selection import Execution
from harness.core.driver import Findings
from harness.core.ownership.clock import HOSTED
from harness.core.ownership.ledger import Ledger
from harness.core.results import CaseResult
from harness.core.run import Run
from harness.core.target import Target
from harness.core.user_values import conceal_values
from harness.drivers import open_drivers, sections_of
from harness.plugin.runner import Runner
from harness.plugin.session.executor import Executor
from harness.plugin.signals import Interruption

BRIEF_KEY = "mlconform"


@dataclass(frozen=True)
class _Brief:
    run_id: str
    target: Target
    out: Path
    findings: Findings
    executions: list[Execution]
    keep: bool
    strict: bool
    clock_skew: float  # a worker may name its first thing before any API has answered it
    variants: dict[str, list[str]]
    earlier: list[CaseResult]
    to_mask: secrets.Spellings


def brief_of(runner: Runner, *, strict: bool) -> bytes:
    run = runner.run
    assert run
    keep = runner.request.keep
    return pickle.dumps(
        _Brief(
            run.id,
            run.target,
            run.out,
            runner.findings,
            runner.pending,
            keep,
            strict,
            HOSTED.skew,
            run.variants,
            run.earlier,
            secrets.known(),
        )
    )


def debrief(output: dict[str, Any]) -> None:
    """Takes in what a worker left when it ended. One that died left nothing."""
    if BRIEF_KEY in output:
        secrets.learn(pickle.loads(output[BRIEF_KEY]))


class XdistWorker:
    def __init__(self, packed: bytes, workers: int) -> None:
        gc.freeze()  # what imports made is never garbage, so collections need not walk it
        gc.set_threshold(50_000)
        brief: _Brief = pickle.loads(packed)
        secrets.learn(brief.to_mask)
        conceal_values(brief.target.given())
        found, HOSTED.skew = brief.findings, brief.clock_skew
        capabilities = {capability.name: capability for capability in found.capabilities}
        run = Run(brief.run_id, brief.target, Ledger(brief.run_id), brief.out, capabilities, found.facts)
        run.variants, run.earlier = brief.variants, brief.earlier
        # A worker that outlives a killed parent may still create things, so it too keeps the run live.
        run.ledger.hold()
        Interruption().install()
        drivers = open_drivers(run.target, sections_of(execution.spec for execution in brief.executions))
        self.executor = Executor(
            run,
            drivers,
            brief.executions,
            found.blockers,
            keep=brief.keep,
            strict=brief.strict,
            workers=workers,
        )

    def pytest_keyboard_interrupt(self) -> None:
        self.executor.abandon()

    def pytest_sessionfinish(self, session: Any) -> None:
        """The parent's teardown may quote what only this process has seen."""
        session.config.workeroutput[BRIEF_KEY] = pickle.dumps(secrets.known())

    def pytest_unconfigure(self) -> None:
        for driver in self.executor.drivers.values():
            driver.end()
        self.executor.run.ledger.release()
