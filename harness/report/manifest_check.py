"""The result of `mlconform check`, for a terminal, as GitHub's annotations, and as a report."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from harness import __version__
from harness.core.errors import Inconclusive, Missing
from harness.core.ownership.names import new_run_id
from harness.core.results import CaseResult, NotChecked, Verdict
from harness.core.support.files import write_atomically
from harness.report import github
from harness.report.model import Report, TargetInfo
from harness.report.outcome import conclude, counted
from harness.report.sections import Table, queues
from harness.report.sections.plain import aligned
from harness.report.store import REPORT_FILE, write_report
from harness.report.text import one_line, wrapped
from harness.report.views import VIEW_FILES, write_views
from harness.report.views.terminal import left_out_lines

Found = Mapping[str, Any]
_HEADS = {"accepted": "ACCEPTED", "warning": "WARN", "failure": "FAIL"}


def _place(finding: Found) -> str:
    return " ".join(
        filter(None, (": ".join(filter(None, (_line(finding), _field(finding)))), _rule(finding)))
    )


def _line(finding: Found) -> str:
    """A chart's template has no line where it is not at hand."""
    return ":".join(str(part) for part in (finding["file"], finding["line"]) if part)


def _field(finding: Found) -> str:
    return ": ".join(filter(None, (finding["object"], finding["field"])))


def _rule(finding: Found) -> str:
    return f"[{finding['rule']}]" if "rule" in finding else ""


def _sentences(finding: Found) -> list[str]:
    quote = f'{finding.get("speaker", "Kueue")} {"says" if finding["observed"] else "would say"}: "{finding["kueue"]}"'
    reason = finding.get("accepted")
    ending = f"Accepted: {reason}" if reason else f"Fix: {finding['fix']}"
    return [
        finding["problem"],
        *[quote] * bool(finding["kueue"]),
        *[ending] * bool(reason or finding["fix"]),
    ]


def _of(result: Found, level: str) -> list[Found]:
    return [one for one in result["findings"] if one["level"] == level]


def _not_checked(result: Found) -> Iterator[NotChecked]:
    for one in _of(result, "not_checked"):
        where = f" ({_line(one)})" if one["file"] else ""
        yield NotChecked(check=one["problem"] + where, reason=one["fix"], blocking=one.get("blocking", False))
    if ignored := ", ".join(f"{count} {kind}" for kind, count in result["ignored"].items()):
        yield NotChecked(
            check=f"Ignored: {ignored}", reason="None of them is a queue, or work that waits in one."
        )


def _judge(result: Found) -> str:
    release = f", as Kueue {result['release']}" if "release" in result else ""
    return f"Kueue {result['kueue']}" if result["kueue"] else f"the rules alone{release}"


def _failing(result: Found) -> list[Found]:
    return _of(result, "failure") + (_of(result, "warning") if result.get("strict") else [])


def _said(finding: Found) -> str:
    """The cause comes first, since a report's headline has only the first line."""
    problem, *rest = _sentences(finding)
    named = finding["object"] and finding["object"] not in problem
    return "\n".join([f"{finding['object']}: {problem}" if named else problem, *rest, _place(finding)])


def _case(result: Found, seconds: float) -> CaseResult:
    warned = [] if result.get("strict") else _of(result, "warning")
    case = CaseResult(
        id="CHECK1",
        title="The queues in the manifests do what they are for",
        area="queueing",
        verdict=Verdict.PASS,
        seconds=round(seconds, 3),
        not_checked=list(_not_checked(result)),
        warnings=list(map(_said, warned + _of(result, "accepted"))),
        data={queues.DATA: {key: result[key] for key in ("queues", "cohorts")}},
    )
    if failures := _failing(result):
        case.verdict, case.reason = Verdict.FAIL, "\n\n".join(map(_said, failures))
    elif not result["queues"]:
        case.verdict, case.reason_code = Verdict.SKIP, Missing.ABSENT
        case.reason, case.data = "No ClusterQueue is among the files.", {}
    elif any(entry.blocking for entry in case.not_checked):
        case.verdict, case.reason_code = Verdict.ERROR, "inconclusive"
        case.reason = "Nothing failed, but some queued work was not judged."
    return case


def report_of(result: Found, seconds: float = 0) -> Report:
    """Its exit code is the command's, and every view takes from it what was left out."""
    target = TargetInfo(
        name="manifests",
        versions={"kueue": result["kueue"]} if result["kueue"] else {},
        notes=[f"Files were judged by {_judge(result)}. No cluster was asked."],
    )
    report = Report(
        harness_version=__version__,
        run_id=new_run_id(),
        started=datetime.now(UTC),
        seconds=round(seconds, 3),
        finished=True,
        gate=True,
        target=target,
        cases=[_case(result, seconds)],
    )
    conclude(report)
    return report


def as_json(result: Found, report: Report) -> str:
    return json.dumps({**result, "exit_code": report.exit_code}, indent=1)


def _shares(result: Found) -> Iterator[str]:
    section = queues.who_gets_what(result)
    yield section.title
    for block in section.blocks:
        if isinstance(block, Table):
            yield from (
                line.rstrip()
                for line in aligned([block.heads, *([cell.text for cell in row] for row in block.cells)])
            )
        elif text := getattr(block, "text", ""):
            yield f"  {text}"
    yield ""


def as_lines(result: Found, report: Report) -> Iterator[str]:
    yield from _shares(result) if result["queues"] else ()
    yield from left_out_lines(report, with_ids=False)
    for finding in (one for level in _HEADS for one in _of(result, level)):
        yield from ("", f"{_HEADS[finding['level']]} {one_line(_place(finding), 2000)}")
        for sentence in _sentences(finding):
            yield from wrapped(sentence, "  ")
    levels = Counter(one["level"] for one in result["findings"])
    yield ""
    tally = f"{counted(levels['failure'], 'failure')}, {counted(levels['warning'], 'warning')}"
    tally += f", {levels['accepted']} accepted" * bool(levels["accepted"])
    read = f"{counted(result['objects'], 'object')}, judged by {_judge(result)}"
    yield f"{tally} and {len(report.cases[0].not_checked)} not checked in {read}."
    if result.get("strict") and levels["warning"]:
        yield "With --strict, a warning fails."
    if report.exit_code == 3:
        yield f"This is no pass. {report.cases[0].reason}"


def annotations(result: Found, report: Report) -> Iterator[github.Annotation]:
    """GitHub shows each finding on its line of a pull request."""
    levels: dict[str, Literal["error", "warning", "notice"]] = {
        "failure": "error",
        "warning": "error" if result.get("strict") else "warning",
        "accepted": "notice",
    }
    for finding in (one for level in levels for one in _of(result, level)):
        in_a_file = finding["file"] and not finding["file"].startswith("<")
        yield github.Annotation(
            levels[finding["level"]],
            f"{_field(finding)} {_rule(finding)}".strip(),
            "\n".join(_sentences(finding)),
            *((finding["file"], finding["line"]) if in_a_file else ()),
        )
    yield from github.of_left_out(report)


def write(result: Found, report: Report, folder: Path) -> None:
    try:
        write_report(report, folder)
        write_atomically(folder / "check.json", as_json(result, report) + "\n")
        write_views(report, folder)
    except OSError as error:
        # Part of a report, or an earlier check's, must not pass for this one's.
        for name in (REPORT_FILE, "check.json", *VIEW_FILES):
            with suppress(OSError):
                (folder / name).unlink()
        raise Inconclusive(
            f"--out {folder}: the report cannot be written: {error.strerror}. Make room, or name another folder."
        ) from None
