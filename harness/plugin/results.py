"""A run's results as they come in, and the report that they make."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.core.blame import blame
from harness.core.cases.selection import Execution
from harness.core.results import CaseResult
from harness.core.secrets import redact, redact_all
from harness.core.support.files import noting_unwritten
from harness.core.target import Target
from harness.core.verdicts import limits_on, parts_of, stand_ins_among, without_result
from harness.plugin.contract import stand_ins_to_name
from harness.report.model import Report
from harness.report.outcome import conclude
from harness.report.retries import after_tries, as_tries, copy_evidence
from harness.report.store import write_report
from harness.report.text import case_order
from harness.report.views import VIEW_FILES, allure, write_views

# Above this, saving after every case would cost the square of their number.
ALWAYS_SAVED = 100


class RunResults:
    def __init__(self, report: Report, out: Path, executions: Sequence[Execution]) -> None:
        self.report = report
        self.out = out
        self.executions = list(executions)
        self.by_key: dict[str, CaseResult] = {}
        self.tries: dict[str, list[CaseResult]] = {}
        self.carried: list[CaseResult] = []
        # The reason and the code of each case that has no result.
        self.unfinished = ("The run ended before this case gave a result.", "no_result")
        self.target: Target | None = None  # the lab's exists only once it is up
        self._began = self._next_save = time.monotonic()

    def add(self, key: str, result: CaseResult) -> CaseResult:
        self.by_key[key] = after_tries(self.tries.get(key, []), result)
        self.report.unwritten += [text for text in result.unwritten if text not in self.report.unwritten]
        return self.by_key[key]

    def missing(self, execution: Execution) -> CaseResult:
        result = without_result(execution, *self.unfinished)
        if self.target:
            result.limits = limits_on(self.target, execution.id, result.kind)
            result.stand_ins = stand_ins_among(self.target, parts_of(execution.spec), execution.variant)
        return after_tries(self.tries.get(execution.key, []), result)

    def set_aside(self, executions: Sequence[Execution]) -> None:
        """Makes the results of these the earlier tries of the next ones."""
        results = [self.by_key.pop(execution.key) for execution in executions]
        with noting_unwritten(self.report.unwritten, self.out):
            for execution, result in zip(executions, results, strict=True):
                self.tries[execution.key] = as_tries([result], self.report.run_id)
            for result in results:
                copy_evidence(result, self.out, self.out, as_try_of=self.report.run_id)
                for folder in {(self.out / relative).parent for relative in result.evidence}:
                    shutil.rmtree(folder)
            allure.set_aside(self.out / allure.RESULTS, self.report.run_id, results)

    def save(self) -> None:
        began = time.monotonic()
        if len(self.executions) <= ALWAYS_SAVED or began >= self._next_save:
            # A result is cleaned of secrets where it is judged, so only the last save cleans them again.
            head = self._concluded().model_dump(mode="json", exclude={"cases"})
            report = Report.model_validate(redact_all(head) | {"cases": self.report.cases})
            write_report(report, self.out)
            self._next_save = time.monotonic() + 10 * (time.monotonic() - began)

    def publish(self, allure_results: Path | None) -> None:
        """Writes the finished report and its views. On a full disk, none is left that says too much."""
        for _ in range(2):
            self.report = Report.model_validate(redact_all(self._concluded().model_dump(mode="json")))
            known, troubles = len(self.report.unwritten), len(self.report.troubles)
            with noting_unwritten(self.report.unwritten, self.out):
                # The report has first call on scarce room, and is otherwise last: it vouches for the rest.
                if known:
                    write_report(self.report, self.out)
                self._draw(allure_results or self.out / allure.RESULTS)
                if not known:
                    write_report(self.report, self.out)
            if len(self.report.unwritten) > known:
                for name in VIEW_FILES:
                    with suppress(OSError):
                        (self.out / name).unlink()
            elif len(self.report.troubles) == troubles:
                return

    def note_trouble(self, error: BaseException) -> None:
        if (words := redact(str(blame(error)))) not in self.report.troubles:
            self.report.troubles.append(words)

    def _draw(self, allure_results: Path) -> None:
        try:
            write_views(self.report, self.out)
            allure.reconcile(self.report, self.out, allure_results)
        except OSError:
            raise
        except Exception as error:
            self.note_trouble(error)

    def _concluded(self) -> Report:
        report = self.report
        report.cases = [self.by_key.get(each.key) or self.missing(each) for each in self.executions]
        if self.carried:
            report.cases = sorted(self.carried + report.cases, key=lambda case: case_order(case.id))
        report.seconds = round(time.monotonic() - self._began, 3)
        if self.target:
            self._name_stand_ins(self.target)
        conclude(report)
        return report

    def _name_stand_ins(self, target: Target) -> None:
        used = {name for case in self.report.cases for name in case.stand_ins}
        described = self.report.target
        described.stand_ins = stand_ins_to_name(target, used)
        if self.report.finished:  # unmarked, an unused stand-in's version would read as the real thing's
            unused = target.stand_ins.keys() - described.stand_ins.keys()
            described.versions = {
                name: text for name, text in described.versions.items() if name not in unused
            }
