"""The parent's side of a run: it owns the lab, the probes, the ledger's last replay and the report."""

import os
import shutil
import signal
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from harness import __version__
from harness.core.driver import Driver, Findings
from harness.core.errors import Inconclusive, UsageError
from harness.core.ledger import Ledger, Thing, all_ledgers
from harness.core.names import new_run_id
from harness.core.results import CaseResult
from harness.core.run import Run
from harness.core.secrets import redact_all
from harness.core.sweep import dead_with_things
from harness.core.target import Target
from harness.core.teardown import spare, tear_down
from harness.core.verdicts import blocker, without_result
from harness.drivers import open_drivers, probe, sections_of, slots_for
from harness.plugin.chosen_target import LAB_NOTICE, choose_target
from harness.plugin.display.console import Console
from harness.plugin.display.progress import progress_file
from harness.plugin.request import Request, choose
from harness.plugin.signals import Interruption
from harness.report.model import LeftBehind, Report, TargetInfo
from harness.report.outcome import conclude, counted
from harness.report.store import write_report

# Cases mostly wait, so the default for `-n auto` does not depend on the runner's cores.
DEFAULT_CAPACITY = 6


class Runner:
    """Building one checks the request and creates nothing. After `start`, `finish` must be called."""

    def __init__(self, request: Request, console: Console) -> None:
        self.request = request
        self.console = console
        gate = request.strict or os.environ.get("CI", "").lower() in ("true", "1")
        self.chosen_target = choose_target(request.target, request.context, gate=gate)
        self.cases, profiles = choose(request, self.chosen_target)
        self.slots = slots_for(self.cases, {}, request.repeat)
        self.drivers: dict[str, Driver] = {}
        self.findings = Findings()
        self.run: Run | None = None
        self.interruption = Interruption(self._interrupt_workers)
        self.report = Report(
            harness_version=__version__,
            run_id=new_run_id(),
            started=datetime.now(UTC),
            strict=request.strict,
            shard=request.shard,
            target=_describe(self.chosen_target.target),
            profiles=profiles,
            cases=[],
        )
        self.out = (
            request.out or Path("reports", f"{self.report.started:%Y%m%d-%H%M%S}-{self.report.run_id}")
        ).absolute()
        self._results: dict[str, CaseResult] = {}
        self._unfinished = ("The run ended before this case gave a result.", "no_result")
        self._stack = ExitStack()
        self._began = time.monotonic()

    def start(self) -> bool:
        """Bring the target up and probe it. False means that no case can run; `finish` reports why."""
        self.interruption.install()
        if self.chosen_target.by_default:
            self.console.say(LAB_NOTICE)
        try:
            self._prepare(self._stack.enter_context(self.chosen_target.ready(self.cases, self.console.say)))
        except Inconclusive as error:
            self._unfinished = (str(error), error.code)
            return False
        except KeyboardInterrupt:
            return False
        except UsageError:
            self._stack.close()
            raise
        except Exception as error:  # whatever was made so far must still be removed
            self.explain_missing(
                f"The harness broke while preparing the run: {type(error).__name__}: {error}"
            )
            return False
        return True

    @property
    def capacity(self) -> int:
        return min(len(self.slots), self.findings.capacity or DEFAULT_CAPACITY)

    def narrow(self, keys: Collection[str]) -> None:
        """Keep only the cases that pytest's own options left selected."""
        self.slots = [slot for slot in self.slots if slot.key in keys or slot.key in self._results]

    def record(self, key: str, result: CaseResult) -> None:
        self._results[key] = result
        self.console.show(key, result, self.out)
        self._save()

    def explain_missing(self, reason: str) -> None:
        self._unfinished = (reason, "harness")

    def finish(self) -> Report:
        from harness.plugin.session import allure
        from harness.report.views import write_views

        self.interruption.cleaning_up = True
        if self.interruption.signal:
            self._unfinished = ("The run was interrupted.", "interrupted")
            self.console.say("Interrupted. Removing what the run created.")
        for slot in self.slots:
            if slot.key not in self._results:
                self._results[slot.key] = without_result(slot, *self._unfinished)
                self.console.show(slot.key, self._results[slot.key], self.out)
        self.console.close()
        if self.run is None:
            self._clear_output()
        with self._stack:
            if self.run:
                self._replay_ledger(self.run)
        self.report.finished, self.report.interrupted = True, self.interruption.signal
        self._save()
        write_views(self.report, self.out)
        allure.complete(self.report, self.out)
        return self.report

    def _prepare(self, target: Target) -> None:
        self.drivers = open_drivers(target, sections_of(self.cases))
        for driver in self.drivers.values():
            self._stack.callback(driver.end)
        self.slots = slots_for(self.cases, self.drivers, self.request.repeat)
        self.findings = found = probe(self.cases, self.drivers)
        self.slots = slots_for(self.cases, self.drivers, self.request.repeat, found)
        report = self.report
        report.target = _describe(target)
        report.target.identity, report.target.versions = found.identity, found.versions
        report.capabilities, report.warnings = found.capabilities, found.warnings + _dead_runs()
        if self.chosen_target.by_default:
            report.target.notes.insert(0, LAB_NOTICE)
        self._clear_output()
        ledger = Ledger(report.run_id)
        ledger.begin(target.file)
        self._stack.callback(ledger.close)
        self.run = Run(
            report.run_id, target, ledger, self.out, {c.name: c for c in found.capabilities}, found.facts
        )
        self._save()
        self.console.say(f"Run {report.run_id}: {len(self.slots)} to run on {target.name}")
        for warning in report.warnings:
            self.console.say(f"Warning: {warning}")
        self._begin_drivers(self.run)
        self.console.follow(progress_file(self.run))

    def _begin_drivers(self, run: Run) -> None:
        runnable = [
            s for s in self.slots if not blocker(s, run.target, run.capabilities, self.findings.blockers)
        ]
        costs = [
            self.drivers[name].estimate(slot.spec, slot.variant)
            for slot in runnable
            for name in slot.spec.sections
        ]
        usd, hours = sum(cost.usd for cost in costs), sum(cost.gpu_hours for cost in costs)
        if (usd or hours) and (cap := run.target.spending):
            caps = ", ".join(f"{key} {value:g}" for key, value in cap.model_dump(exclude_none=True).items())
            self.console.say(f"Estimate: ${usd:.2f} and {hours:.2f} GPU-hours. The run stops at {caps}.")
        for name in sections_of(slot.spec for slot in runnable):
            self.drivers[name].begin(run)

    def _clear_output(self) -> None:
        """An earlier run's evidence in the same folder would be taken for this run's."""
        try:
            if (self.out / "report.json").exists():
                for name in ("evidence", "allure-results"):
                    shutil.rmtree(self.out / name, ignore_errors=True)
                for name in ("junit.xml", "summary.md", "report.html"):
                    (self.out / name).unlink(missing_ok=True)
            self.out.mkdir(parents=True, exist_ok=True)
            self._save()
        except OSError as error:
            raise UsageError(
                f"{self.out}: cannot be written: {error.strerror}. Give another --out."
            ) from None

    def _replay_ledger(self, run: Run) -> None:
        things = run.ledger.outstanding()
        kept = spare(things) if self.request.keep else []
        left = tear_down([thing for thing in things if thing not in kept], self.drivers, run.ledger)
        self.report.kept = [_left_behind(thing, "kept by --keep") for thing in kept]
        self.report.leftovers = [_left_behind(item.thing, item.reason) for item in left]

    def _save(self) -> None:
        report = self.report
        report.cases = [
            self._results.get(slot.key) or without_result(slot, *self._unfinished) for slot in self.slots
        ]
        report.seconds = round(time.monotonic() - self._began, 3)
        conclude(report)
        self.report = Report.model_validate(redact_all(report.model_dump(mode="json")))
        write_report(self.report, self.out)

    def _interrupt_workers(self) -> None:
        for case in list(self.console.running.values()):
            if case.pid != os.getpid() and not self.interruption.cleaning_up:
                with suppress(ProcessLookupError):
                    os.kill(case.pid, signal.SIGINT)


def _describe(target: Target | None) -> TargetInfo:
    if target is None:
        return TargetInfo(name="lab", lab=True)
    return TargetInfo(name=target.name, lab=target.lab, stand_ins=target.stand_ins, notes=list(target.notes))


def _left_behind(thing: Thing, reason: str) -> LeftBehind:
    return LeftBehind(kind=thing.kind, name=thing.name, scope=thing.scope, reason=reason)


def _dead_runs() -> list[str]:
    return [
        f"The dead run {ledger.run_id} may have left {counted(len(ledger.outstanding()), 'thing')}. "
        "See `mlconform sweep`."
        for ledger in dead_with_things(all_ledgers())
    ]
