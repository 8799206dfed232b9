"""`--failed-in`: what runs again, and with a profile, what is taken over from the earlier run."""

from collections.abc import Sequence
from pathlib import Path

from harness.core.cases.catalog import CaseSpec
from harness.core.cases.selection import Execution
from harness.core.errors import UsageError
from harness.core.results import CaseResult, Verdict
from harness.core.target import Target
from harness.core.verdicts import limits_on
from harness.report.model import Report
from harness.report.outcome import by_id
from harness.report.retries import as_tries, copy_evidence
from harness.report.store import load_report, report_file


class NothingToRerun(UsageError):
    def __init__(self, run: Path) -> None:
        super().__init__(f"{run}: every case passed, so --failed-in selects nothing.")


class Rerun:
    """With `whole`, the new report covers the whole selection, and also runs what the earlier one lacks."""

    def __init__(self, run: Path, target: Target | None, *, whole: bool) -> None:
        self.earlier = load_report(run)
        self.folder = report_file(run).parent
        self.whole = whole
        self._results = by_id(self.earlier)
        self._target = target
        self._again = {result.id for result in self.earlier.cases if not self._stands(result)}
        self.case_ids = {result_id.partition("[")[0] for result_id in self._again}
        # A kind that was only named runs again too, though the target does not list it.
        varied = (
            result for result in self.earlier.cases if result.for_each_kind and result.id in self._again
        )
        self.variants = [f"{result.case_id}[{result.kind}]" for result in varied]
        if not whole and not self._again:
            raise NothingToRerun(run)

    def narrowed(self, cases: Sequence[CaseSpec]) -> list[CaseSpec]:
        settled = {result.case_id for result in self.earlier.cases} - self.case_ids
        again = [
            spec for spec in cases if (self._is_due(spec) if spec.for_each_kind else spec.id not in settled)
        ]
        if not again:
            raise NothingToRerun(self.folder)
        return again

    def executions(self, executions: Sequence[Execution]) -> tuple[list[Execution], list[Execution]]:
        """Those to run, and the variants that did not pass and that the target no longer has."""
        wanted = [
            each
            for each in executions
            if each.variant is None
            or {each.id, each.spec.id} & self._again
            or (self.whole and each.id not in self._results)
        ]
        # A case that found no variants at all has a result of its own, which says why.
        specs = {execution.spec.id: execution.spec for execution in executions if execution.variant}
        gone = (name.partition("[") for name in sorted(self._again - {each.id for each in executions}))
        return wanted, [Execution(specs[name], rest[:-1]) for name, _, rest in gone if rest and name in specs]

    def require_same_platform(self, report: Report) -> None:
        """One platform's passes must not count for another."""
        was, now = self.earlier.target, report.target
        moved = [name for name, server in now.identity.items() if was.identity.get(name, server) != server]
        if self.whole and ((was.name, was.lab) != (now.name, now.lab) or (moved and not now.lab)):
            old, new = (each.identity[moved[0]] if moved else each.name for each in (was, now))
            raise UsageError(
                f"{self.folder}: tested {old}, and this run tests {new}, so its passes do not count. "
                "Drop --profile, or --failed-in."
            )

    def carry_over(self, selected: Sequence[CaseSpec], out: Path) -> list[CaseResult]:
        ids = {spec.id for spec in selected} if self.whole else set()
        passes = [each for each in self.earlier.cases if each.case_id in ids and each.id not in self._again]
        for result in passes:
            copy_evidence(result, self.folder, out)
        return [each.model_copy(update={"from_run": each.from_run or self.earlier.run_id}) for each in passes]

    def tries(self, execution: Execution, out: Path) -> list[CaseResult]:
        if not self.whole or execution.repeat > 1:
            return []
        of_its_case = [] if execution.spec.for_each_kind else self._results.get(execution.spec.id, [])
        results = self._results.get(execution.id) or of_its_case
        for result in results:
            copy_evidence(result, self.folder, out, as_try_of=self.earlier.run_id)
        return as_tries(results, self.earlier.run_id)

    def _is_due(self, spec: CaseSpec) -> bool:
        if spec.variant_id in self._results:
            return spec.variant_id in self._again
        # A result from before the target listed its kinds stands for all of them.
        return self.whole or (spec.id in self._again and not self._results[spec.id][0].for_each_kind)

    def _stands(self, result: CaseResult) -> bool:
        """A pass is taken over only if it was judged by the limits of today."""
        limits = limits_on(self._target, result.id, result.kind) if self._target and self.whole else {}
        return result.verdict is Verdict.PASS and (not limits or limits == result.limits)
