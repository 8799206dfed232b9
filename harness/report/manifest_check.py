"""The result of `mlconform check`, for a terminal, as GitHub's annotations, and as a report."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness import __version__
from harness.core.errors import UsageError
from harness.core.ownership.names import new_run_id
from harness.core.results import CaseResult, NotChecked, Verdict
from harness.core.support.files import write_atomically
from harness.report.model import Report, TargetInfo
from harness.report.outcome import conclude, counted
from harness.report.sections import Table, queues
from harness.report.sections.plain import aligned
from harness.report.text import one_line, wrapped

Found = Mapping[str, Any]
_HEADS = {"failure": "FAIL", "warning": "WARN"}
_COMMANDS = {"failure": "error", "warning": "warning"}


def _place(finding: Found) -> str:
    line = f"{finding['file']}:{finding['line']}" if finding["file"] else ""
    return ": ".join(filter(None, (line, finding["object"], finding["field"])))


def _sentences(finding: Found) -> list[str]:
    quote = f'Kueue {"says" if finding["observed"] else "would say"}: "{finding["kueue"]}"'
    return [
        finding["problem"],
        *[quote] * bool(finding["kueue"]),
        *[f"Fix: {finding['fix']}"] * bool(finding["fix"]),
    ]


def _of(result: Found, level: str) -> list[Found]:
    return [one for one in result["findings"] if one["level"] == level]


def _gap(finding: Found) -> NotChecked:
    where = f" ({finding['file']}:{finding['line']})" if finding["file"] else ""
    return NotChecked(check=finding["problem"] + where, reason=finding["fix"])


def _judge(result: Found) -> str:
    return f"Kueue {result['kueue']}" if result["kueue"] else "the rules alone"


def as_lines(result: Found) -> Iterator[str]:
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
    if gaps := _of(result, "not_checked"):
        yield from ("", "Not checked")
        for gap in map(_gap, gaps):
            yield from wrapped(f"{gap.check}. {gap.reason}", "  - ")
    for finding in (*_of(result, "warning"), *_of(result, "failure")):
        yield from ("", f"{_HEADS[finding['level']]} {one_line(_place(finding), 2000)}")
        for sentence in _sentences(finding):
            yield from wrapped(sentence, "  ")
    levels = Counter(one["level"] for one in result["findings"])
    ignored = ", ".join(f"{count} {kind}" for kind, count in result["ignored"].items())
    yield ""
    tally = f"{counted(levels['failure'], 'failure')}, {counted(levels['warning'], 'warning')}"
    read = f"{counted(result['objects'], 'object')}, judged by {_judge(result)}"
    yield f"{tally} and {levels['not_checked']} not checked in {read}."
    yield from wrapped(f"Ignored: {ignored}.") if ignored else ()


def annotations(result: Found) -> Iterator[str]:
    """Workflow commands, which GitHub shows on the lines of a pull request."""

    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(letter):02X}" if letter in f"%\r\n{more}" else letter for letter in text)

    for finding in (one for one in result["findings"] if one["level"] in _COMMANDS):
        title = ": ".join(filter(None, (finding["object"], finding["field"])))
        in_a_file = finding["file"] and not finding["file"].startswith("<")
        fields = {"file": finding["file"], "line": finding["line"]} if in_a_file else {}
        written = ",".join(
            f"{key}={escaped(str(value), ':,')}" for key, value in (fields | {"title": title}).items()
        )
        yield f"::{_COMMANDS[finding['level']]} {written}::{escaped(chr(10).join(_sentences(finding)))}"


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"--out {folder}: cannot be made: {error.strerror}.") from None
    if (folder / "report.json").exists() and not (folder / "check.json").exists():
        raise UsageError(f"--out {folder}: holds the report of a run. Name another folder.")


def write(result: Found, folder: Path, seconds: float) -> None:
    from harness.report.store import write_report
    from harness.report.views import write_views

    def said(finding: Found) -> str:
        return "\n".join([_place(finding), *_sentences(finding)])

    failures = _of(result, "failure")
    case = CaseResult(
        id="CHECK1",
        title="The queues in the manifests do what they are for",
        area="queueing",
        verdict=Verdict.FAIL if failures else Verdict.PASS,
        reason="\n\n".join(map(said, failures)),
        seconds=round(seconds, 3),
        not_checked=list(map(_gap, _of(result, "not_checked"))),
        warnings=list(map(said, _of(result, "warning"))),
        data={queues.DATA: {key: result[key] for key in ("queues", "cohorts")}},
    )
    versions = {"kueue": result["kueue"]} if result["kueue"] else {}
    target = TargetInfo(
        name="manifests",
        versions=versions,
        notes=[f"Files were judged by {_judge(result)}. No cluster was asked."],
    )
    report = Report(
        harness_version=__version__,
        run_id=new_run_id(),
        started=datetime.now(UTC),
        seconds=case.seconds,
        finished=True,
        target=target,
        cases=[case],
    )
    conclude(report)
    write_atomically(folder / "check.json", json.dumps(result, indent=1) + "\n")
    write_report(report, folder)
    write_views(report, folder)
