"""The one list of what a report did not judge. Every view shows it, and the exit code follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from harness.core.results import CaseResult, Verdict
from harness.report.model import Report
from harness.report.text import shared_id

MOST_LISTED = 16
NOTHING_TESTED = "nothing was tested"


@dataclass(frozen=True)
class LeftOut:
    state: Literal["skipped", "not judged", "not checked", "not selected", "missing", "not tested"]
    what: str
    why: str
    case: CaseResult | None = None
    # This alone makes the exit code 3.
    blocking: bool = False

    @property
    def is_a_verdict(self) -> bool:
        """A whole case that was skipped or could not be judged, which a view may show among the cases."""
        return self.case is not None and self.state != "not checked" and not self.blocking

    @property
    def sentence(self) -> str:
        return f"{self.what.rstrip('.')}. {self.why}".strip()


def tested_nothing(report: Report) -> bool:
    return all(case.verdict is Verdict.SKIP for case in report.cases)


def _of_cases(report: Report) -> Iterator[LeftOut]:
    """A check that a crowd of results left out, as with one result for each node, is listed once."""
    alike: dict[tuple[str, str, str], list[CaseResult]] = {}
    for case in report.cases:
        for entry in case.not_checked:
            alike.setdefault((shared_id(case), entry.check, entry.reason), []).append(case)
    for case in report.cases:
        if case.verdict is Verdict.SKIP:
            yield LeftOut("skipped", case.title, case.reason, case)
        if case.verdict is Verdict.ERROR:
            yield LeftOut("not judged", case.title, case.reason, case)
        if case.verdict is Verdict.KNOWN and case.steps and case.steps[-1].name == case.failed_step:
            after = f"Any step after '{case.failed_step}'"
            yield LeftOut("not checked", after, "The case ended at that waived failure.", case)
        for entry in case.not_checked:
            sharing = alike[shared_id(case), entry.check, entry.reason]
            if entry.blocking:
                yield LeftOut("not judged", entry.check, entry.reason, case, blocking=True)
            elif len(sharing) <= MOST_LISTED:
                yield LeftOut("not checked", entry.check, entry.reason, case)
            elif case is sharing[0]:
                what = f"{entry.check} (and in {len(sharing) - 1} more results)"
                yield LeftOut("not checked", what, entry.reason, case)


def _of_the_run(report: Report) -> Iterator[LeftOut]:
    if report.gate and report.cases and not report.shard and tested_nothing(report):
        why = "Every case was skipped, and for a gate that is no pass."
        yield LeftOut("not tested", NOTHING_TESTED.capitalize(), why, blocking=True)
    for shard in report.missing_shards:
        yield LeftOut("missing", f"Every case of shard {shard}", "Its report was not among those merged.")
    by_key: dict[str | None, list[str]] = {}
    for case_id, key in report.not_selected.items():
        by_key.setdefault(key, []).append(case_id)
    for key, ids in by_key.items():
        them = "them" if ids[1:] else "it"
        how = f"The target key `{key}` adds {them}." if key else f"Only naming {them} by id runs {them}."
        yield LeftOut("not selected", ", ".join(ids), how)


def left_out(report: Report) -> list[LeftOut]:
    """What blocks comes first."""
    return sorted([*_of_cases(report), *_of_the_run(report)], key=lambda entry: not entry.blocking)
