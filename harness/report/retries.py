"""Joins the tries of one case into one result, in which none of them is hidden."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from harness.core.results import CaseResult, Verdict
from harness.report.evidence import evidence_file

BROKEN = (Verdict.FAIL, Verdict.ERROR)
# The case never got to try.
_NO_TRY = ("interrupted", "no_result")


def _set_aside(relative: str, result: CaseResult, run_id: str) -> str:
    folder, _, name = relative.rpartition("/")
    return f"{folder}.{result.from_run or run_id}-try{len(result.earlier_tries) + 1}/{name}"


def as_tries(results: Sequence[CaseResult], run_id: str) -> list[CaseResult]:
    """Results of that run as the earlier tries of a later one. Their evidence gets a folder of its own."""
    tries = []
    for result in results:
        evidence = [_set_aside(relative, result, run_id) for relative in result.evidence]
        changes = {"earlier_tries": [], "evidence": evidence, "from_run": result.from_run or run_id}
        tries += [*result.earlier_tries, result.model_copy(update=changes)]
    return tries


def copy_evidence(result: CaseResult, source: Path, out: Path, *, as_try_of: str | None = None) -> None:
    """With a run's id, the result's own files go where `as_tries` names them."""
    names = {relative: relative for earlier in result.earlier_tries for relative in earlier.evidence}
    names |= {name: _set_aside(name, result, as_try_of) if as_try_of else name for name in result.evidence}
    for old, new in names.items():
        file, copy = evidence_file(source, old), (out / new).resolve()
        if file and file != copy and copy.is_relative_to(out.resolve() / "evidence"):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def after_tries(earlier: Sequence[CaseResult], last: CaseResult) -> CaseResult:
    """Only a pass or a waiver clears a failure: a retry that skips or cannot be judged leaves it standing."""
    tried = [each for each in earlier if each.verdict in BROKEN and each.reason_code not in _NO_TRY]
    changes = {
        "earlier_tries": [*earlier, *last.earlier_tries],
        "flaky": last.flaky or (last.verdict is Verdict.PASS and bool(tried)),
    }
    failed = next((each for each in reversed(earlier) if each.verdict is Verdict.FAIL), None)
    if failed and last.verdict in (Verdict.SKIP, Verdict.ERROR):
        kept = ("verdict", "reason", "reason_code", "failed_step", "expected", "observed", "upstream_fault")
        changes |= {name: getattr(failed, name) for name in kept}
        changes["warnings"] = [*last.warnings, f"Its retry did not clear the failure: {last.reason}"]
    return last.model_copy(update=changes)
