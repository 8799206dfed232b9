"""The parent's side of a run: it owns the lab, the probes, the retries and the ledger's last replay."""

import os
import signal
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from harness import __version__
from harness.core.blame import blame
from harness.core.capabilities import Capability
from harness.core.cases.selection import Execution
from harness.core.driver import Driver, Findings
from harness.core.errors import UsageError
from harness.core.ownership.ledger import Ledger, LedgerEntry, all_ledgers
from harness.core.ownership.names import new_run_id
from harness.core.ownership.sweep import dead_with_entries
from harness.core.ownership.teardown import Leftover, spare, tear_down
from harness.core.paths import state_dir
from harness.core.results import CaseResult
from harness.core.run import Run
from harness.core.support.files import is_out_of_room, noting_unwritten
from harness.core.target import Target
from harness.core.verdicts import blocker, without_result
from harness.drivers import executions_of, open_drivers, probe, sections_of
from harness.plugin.chosen_target import LAB_NOTICE, choose_target
from harness.plugin.contract import contract_of
from harness.plugin.display.console import Console
from harness.plugin.display.progress import kinds_in_words, progress_file
from harness.plugin.gate import under_ci
from harness.plugin.mistakes import mistakes_in
from harness.plugin.request import Request, choose, not_selected, require_alone
from harness.plugin.rerun import Rerun
from harness.plugin.results import RunResults
from harness.plugin.signals import Interruption
from harness.report.folder import OutputFolder
from harness.report.model import LeftBehind, Report, TargetInfo, unknown_leftovers
from harness.report.outcome import counted
from harness.report.retries import BROKEN

# Cases mostly wait, so the default for `-n auto` does not depend on the runner's cores.
DEFAULT_CAPACITY = 6
# A run of more cases than this shows only the figures that have a limit.
FEW_CASES = 3


def default_folder(started: datetime, run_id: str) -> Path:
    return Path("reports", f"{started:%Y%m%d-%H%M%S}-{run_id}")


class Runner:
    """Building one checks the request and creates nothing. After `start`, `finish` must be called."""

    def __init__(self, request: Request, console: Console) -> None:
        self.request = request
        self.console = console
        gate = request.strict or under_ci()
        self.chosen_target = choose_target(request.target, request.context, gate=gate).on_site(request.site)
        target, whole = self.chosen_target.target, bool(request.profiles)
        self._rerun = rerun = Rerun(request.failed_in, target, whole=whole) if request.failed_in else None
        self._selected, profiles = choose(
            replace(request, variants=rerun.variants) if rerun else request,
            self.chosen_target,
            rerun.case_ids if rerun and not whole else None,
        )
        self.cases = rerun.narrowed(self._selected) if rerun else self._selected
        require_alone(self.cases, request)
        # What the next pytest session runs.
        self.pending = executions_of(self.cases, {}, request.repeat)
        self.drivers: dict[str, Driver] = {}
        self.findings = Findings()
        self.run: Run | None = None
        self.interruption = Interruption(self._interrupt_workers)
        run_id, described = new_run_id(), _describe(target)
        report = Report(
            harness_version=__version__,
            run_id=run_id,
            started=datetime.now(UTC),
            strict=request.strict,
            gate=gate,
            not_selected=not_selected(request, self.chosen_target),
            shard=request.shard,
            retry_of=[*rerun.earlier.retry_of, rerun.earlier.run_id] if rerun else [],
            target=described,
            profiles=profiles,
            cases=[],
            leftovers=unknown_leftovers(run_id, described.name),
        )
        self.out = (request.out or default_folder(report.started, report.run_id)).absolute()
        self._folder = OutputFolder(self.out)
        self._folder_is_ours = False
        self._results = RunResults(report, self.out, self.pending)
        self._begun: set[str] = set()
        self._retries = 0
        self._stack = ExitStack()

    @property
    def report(self) -> Report:
        return self._results.report

    @property
    def capacity(self) -> int:
        return min(len(self.pending), self.findings.capacity or DEFAULT_CAPACITY)

    def start(self) -> bool:
        """Bring the target up and probe it. False means that no case can run; `finish` reports why."""
        self._folder.claim()
        self.interruption.install()
        if self.chosen_target.by_default:
            self.console.say(LAB_NOTICE)
        try:
            self._prepare(self._stack.enter_context(self.chosen_target.ready(self.cases, self.console.say)))
        except UsageError:
            self._stack.close()
            self._folder.release()
            raise
        except (Exception, KeyboardInterrupt) as error:  # whatever was made so far must still be removed
            self._explain(error)
            return False
        return bool(self.pending)

    def retry(self) -> bool:
        """Make what failed or erred pending again, if a try is left."""
        results = self._results.by_key
        again = [each for each in self.pending if each.key in results and results[each.key].verdict in BROKEN]
        if not (self.run and again) or self._retries >= self.request.retry or self.interruption.signal:
            return False
        self._retries += 1
        self.pending = again
        self.console.say(f"Retry {self._retries} of {self.request.retry}: {len(again)} to run again")
        try:
            if any(self._blocked(self.run, execution) for execution in again):
                self._probe()
                self.run.capabilities, self.run.facts = self._capabilities(), self.findings.facts
            self._begin(self.run, [*self._results.carried, *results.values()])
        except (Exception, KeyboardInterrupt) as error:
            self.report.warnings.append(f"The retry could not start: {str(error) or 'it was interrupted'}")
            return False
        self._results.set_aside(again)
        return True

    def narrow(self, keys: Collection[str]) -> None:
        """Keep only the cases that pytest's own options left selected."""
        kept = [each for each in self.pending if each.key in keys or each.key in self._results.by_key]
        self.pending = self._results.executions = kept

    def record(self, key: str, result: CaseResult, *, final: bool = True) -> None:
        """One that is not `final` has its teardown still to come."""
        brief = len(self._results.executions) > FEW_CASES
        known = self._results.by_key.get(key)
        self.console.show(key, added := self._results.add(key, result), self.out, final=final, brief=brief)
        if added != known:  # teardown seldom adds anything
            with noting_unwritten(self.report.unwritten, self.out):
                self._results.save()

    def explain_missing(self, reason: str, code: str = "harness") -> None:
        self._results.unfinished = (reason, code)

    def broke(self, error: BaseException) -> None:
        """The harness's own trouble, outside any case. `finish` must still be called."""
        self._explain(error)
        self._results.note_trouble(error)

    def finish(self, allure_results: Path | None = None) -> Report:
        self.interruption.cleaning_up = True
        if self.interruption.signal:
            self.explain_missing("The run was interrupted.", "interrupted")
            self.console.say("Interrupted. Removing what the run created.")
        # Whatever one of these meets, the next still runs.
        for stage in (self._show_missing, self.console.close, self._replay_ledger, self._stack.close):
            try:
                with noting_unwritten(self.report.unwritten, state_dir()):
                    stage()
            except Exception as error:
                self._results.note_trouble(error)
        try:
            self._take_folder()
            self.report.finished, self.report.interrupted = True, self.interruption.signal
            self._results.publish(allure_results)
        finally:
            self._folder.release()
        return self.report

    def give_up(self, reason: str) -> Report:
        """Instead of `start` and `finish`: report that no case could run."""
        self._folder.claim()
        self.explain_missing(reason, "not_started")
        return self.finish()

    def _explain(self, error: BaseException) -> None:
        if is_out_of_room(error):
            self.explain_missing(f"The runner's own disk is full: {error}", "runner_disk")
        elif not isinstance(error, KeyboardInterrupt):
            trouble = blame(error)
            self.explain_missing(str(trouble), trouble.code)

    def _show_missing(self) -> None:
        for each in self._results.executions:
            if each.key not in self._results.by_key:
                self.console.show(each.key, self._results.missing(each), self.out, final=True, brief=True)

    def _prepare(self, target: Target) -> None:
        report, catalog = self.report, self.chosen_target.catalog
        report.target, report.contract = _describe(target), contract_of(target, catalog)
        if self.chosen_target.by_default:
            report.target.notes.insert(0, LAB_NOTICE)
        self._results.target = target
        self.drivers = open_drivers(target, sections_of(self.cases))
        for driver in self.drivers.values():
            self._stack.callback(driver.end)
        repeat = self.request.repeat
        # If a probe breaks, the report still names the variants that the target itself gives.
        self.pending = self._results.executions = executions_of(self.cases, self.drivers, repeat)
        found = self._probe()
        self.pending = self._results.executions = executions_of(self.cases, self.drivers, repeat, found)
        mistakes = mistakes_in(target, catalog, self.pending, only_those_run=True)
        report.warnings = [*(mistake.text for mistake in mistakes), *found.warnings, *_dead_runs()]
        if self._rerun:
            self._rerun.require_same_platform(report)
        self._take_folder()
        ledger = Ledger(report.run_id)
        self._stack.callback(ledger.close)
        ledger.begin(target.file)
        self.run = Run(report.run_id, target, ledger, self.out, self._capabilities(), found.facts)
        if self._rerun:
            self._go_on_from(self._rerun)
        self._results.save()
        self.console.say(f"Run {report.run_id}: {len(self.pending)} to run on {target.name}")
        for warning in report.warnings:
            self.console.say_wrapped(warning, "Warning: ")
        self._begin(self.run, self._rerun.earlier.cases if self._rerun else [])
        self.console.follow(progress_file(self.run))

    def _probe(self) -> Findings:
        self.findings = found = probe(self.cases, self.drivers)
        self.report.target.identity, self.report.target.versions = found.identity, found.versions
        self.report.capabilities = list(found.capabilities)
        if self._rerun and self._rerun.whole:
            earlier, probed = self._rerun.earlier, self._capabilities()
            self.report.capabilities += [each for each in earlier.capabilities if each.name not in probed]
            self.report.target.versions = earlier.target.versions | found.versions
        return found

    def _capabilities(self) -> dict[str, Capability]:
        return {capability.name: capability for capability in self.findings.capabilities}

    def _take_folder(self) -> None:
        """Not before the probes, since a run that ends in a usage error must change nothing."""
        if self._folder_is_ours:
            return
        try:
            aside = self._folder.move_earlier_aside()
            self._results.save()
        except OSError as error:
            raise self._folder.unwritable(error) from None
        self._folder_is_ours = True
        if aside:
            self.console.say(f"The earlier run in {self.out} is now in {aside}")
            if self._rerun and self._rerun.folder.resolve() == self.out.resolve():
                self._rerun.folder = aside

    def _go_on_from(self, rerun: Rerun) -> None:
        results = self._results
        self.pending, gone = rerun.executions(self.pending)
        results.executions = [*self.pending, *gone]
        results.carried = rerun.carry_over(self._selected, self.out)
        results.tries = {execution.key: rerun.tries(execution, self.out) for execution in results.executions}
        for execution in gone:
            reason = f"It did not pass in run {rerun.earlier.run_id}, and the target no longer has {execution.variant}."
            self.record(execution.key, without_result(execution, reason, "variant_gone"))

    def _blocked(self, run: Run, execution: Execution) -> bool:
        return bool(blocker(execution, run.target, run.capabilities, self.findings.blockers))

    def _begin(self, run: Run, earlier: Sequence[CaseResult]) -> None:
        run.earlier, run.variants = list(earlier), {}
        for case_id, variant in dict.fromkeys((each.spec.id, each.variant) for each in self.pending):
            if variant:
                run.variants.setdefault(case_id, []).append(variant)
        runnable = [execution for execution in self.pending if not self._blocked(run, execution)]
        costs = [
            self.drivers[name].estimate(execution.spec, execution.variant)
            for execution in runnable
            for name in execution.spec.sections
        ]
        usd, hours = sum(cost.usd for cost in costs), sum(cost.gpu_hours for cost in costs)
        if (usd or hours) and (cap := run.target.spending):
            caps = ", ".join(f"{key} {value:g}" for key, value in cap.model_dump(exclude_none=True).items())
            self.console.say(f"Estimate: ${usd:.2f} and {hours:.2f} GPU-hours. The run stops at {caps}.")
        for name in sections_of(execution.spec for execution in runnable):
            if name not in self._begun:
                self._begun.add(name)
                self.drivers[name].begin(run)

    def _replay_ledger(self) -> None:
        report = self.report
        if (run := self.run) is None:
            report.leftovers = []
            return
        report.leftovers = unknown_leftovers(run.id, report.target.name, "The ledger could not be read")
        entries = run.ledger.outstanding()
        kept = spare(entries) if self.request.keep else []
        report.kept = [_left_behind(entry, "kept by --keep") for entry in kept]
        try:
            if doomed := [entry for entry in entries if entry not in kept]:
                self.console.say_wrapped(f"Removing {kinds_in_words(doomed)}")
            left = tear_down(doomed, self.drivers, run.ledger)
        except Exception as error:
            self._results.note_trouble(error)
            outstanding = run.ledger.outstanding()
            left = [Leftover(entry, "teardown broke off") for entry in outstanding if entry not in kept]
        # A resource whose rate has changed has several entries.
        distinct = {(item.entry.scope, str(item.entry), item.reason): item for item in left}
        report.leftovers = [_left_behind(item.entry, item.reason) for item in distinct.values()]
        report.unwritten += [text for text in run.ledger.unwritten if text not in report.unwritten]

    def _interrupt_workers(self) -> None:
        for case in list(self.console.running.values()):
            if case.pid != os.getpid() and not self.interruption.cleaning_up:
                with suppress(ProcessLookupError):
                    os.kill(case.pid, signal.SIGINT)


def _describe(target: Target | None) -> TargetInfo:
    if target is None:
        return TargetInfo(name="lab", lab=True)
    return TargetInfo(name=target.name, lab=target.lab, stand_ins=target.stand_ins, notes=list(target.notes))


def _left_behind(entry: LedgerEntry, reason: str) -> LeftBehind:
    return LeftBehind(kind=entry.kind, name=entry.name, scope=entry.scope, reason=reason)


def _dead_runs() -> list[str]:
    return [
        f"The dead run {ledger.run_id} may have left {counted(len(ledger.outstanding()), 'thing')}. "
        "See `mlconform sweep`."
        for ledger in dead_with_entries(all_ledgers())
    ]
