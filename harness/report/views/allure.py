"""A case as Allure's result, and a folder of such results that says what the report says."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.core.results import CaseResult, Verdict
from harness.core.support.files import write_atomically
from harness.report import wording
from harness.report.evidence import evidence_file
from harness.report.left_out import left_out
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.text import markdown, one_line, printable

RESULTS = "allure-results"
# This label ties a result to one execution of one case.
KEY_LABEL = "mlconform_case"
_STATUS = {
    Verdict.PASS: "passed",
    Verdict.FAIL: "failed",
    Verdict.ERROR: "broken",
    Verdict.SKIP: "skipped",
    Verdict.KNOWN: "skipped",
}

Json = dict[str, Any]


def key_of(run_id: str, case_id: str, repeat: int) -> str:
    return f"{run_id}/{case_id}/{repeat}"


def _pairs(items: Iterable[tuple[str, str]], **extra: bool) -> list[Json]:
    return [{"name": one_line(name), "value": one_line(value), **extra} for name, value in items]


def _identity(name: str) -> Json:
    """Allure shows results that share a history id as retries, and only the last one's status."""
    digest = hashlib.sha256(ascii(name).encode()).hexdigest()[:32]
    return {"fullName": f"mlconform.{one_line(name)}", "historyId": digest, "testCaseId": digest}


def _describe(case: CaseResult, key: str, notices: Iterable[str] = (), tags: Iterable[str] = ()) -> Json:
    """The fields of a result that the case's verdict decides, whatever pytest made of it."""
    left_out = [f"Not checked: {entry.check}: {entry.reason}" for entry in case.not_checked]
    remarks = [*left_out, *case.warnings, wording.flakiness(case), *wording.tries(case)]
    known = case.verdict is Verdict.KNOWN
    message = "Known failure: " * known + wording.explanation(case)
    labels = [(KEY_LABEL, key), ("verdict", case.verdict), ("suite", case.area or "cases")]
    marks = {"known": known, "flaky": case.flaky, "not checked": left_out}
    labels += [("tag", tag) for tag in (*tags, *filter(marks.get, marks))]
    link = case.waiver_link or ""
    return _identity(wording.label(case)) | {
        "name": one_line(f"{wording.label(case)} {case.title}"),
        "titlePath": [one_line(case.area or "cases")],
        "status": _STATUS[case.verdict],
        "statusDetails": {
            "message": printable(message or "\n".join(left_out)),
            "known": known,
            "flaky": case.flaky,
        },
        "description": "\n\n".join(
            markdown(text, 2000) for text in (case.summary, *notices, *remarks) if text
        ),
        "labels": _pairs(labels),
        "links": [{"name": "Waiver", "url": link}] if link.startswith(("https://", "http://")) else [],
        "parameters": _pairs(((each.label, each.value) for each in wording.readings(case)), excluded=True),
    }


def _attachments(case: CaseResult, folder: Path, results: Path) -> list[Json]:
    """Always as plain text: Allure would run a log that it took for HTML."""
    attachments = []
    for relative in case.evidence:
        if file := evidence_file(folder, relative):
            source = f"{uuid.uuid4()}-attachment.txt"
            write_atomically(results / source, printable(file.read_text("utf-8", "backslashreplace")))
            attachments.append({"name": one_line(file.name), "source": source, "type": "text/plain"})
    return attachments


def result_of(case: CaseResult, key: str, started: float, folder: Path, results: Path) -> Json:
    """A case that began at `started` as Allure's result. Its evidence is copied from `folder` to `results`."""

    def span(at: float, seconds: float) -> Json:
        return {"start": round(1000 * (started + at)), "stop": round(1000 * (started + at + seconds))}

    steps = [
        {"name": one_line(step.name), "status": "passed" if step.ok else _STATUS[case.verdict]}
        | span(step.at, step.seconds)
        for step in case.steps
    ]
    attachments = _attachments(case, folder, results)
    return _describe(case, key) | span(0, case.seconds) | {"steps": steps, "attachments": attachments}


def write_result(file: Path, result: Json) -> None:
    write_atomically(file, json.dumps(result))


def _written(results: Path) -> dict[str, tuple[Path, Json]]:
    found: dict[str, tuple[Path, Json]] = {}
    for file in results.glob("*-result.json"):
        try:
            result = json.loads(file.read_bytes())
            keys = [label["value"] for label in result["labels"] if label["name"] == KEY_LABEL]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue  # not one of ours
        found |= {str(key): (file, result) for key in keys}
    return found


def set_aside(results: Path, run_id: str, cases: Sequence[CaseResult]) -> None:
    """Unties these results from their cases, so that Allure shows them as the retries of the next ones."""
    written = _written(results) if cases else {}
    for case in cases:
        if found := written.get(key_of(run_id, case.id, case.repeat)):
            file, result = found
            labels = [each for each in result["labels"] if each["name"] != KEY_LABEL]
            write_result(file, result | {"labels": labels})


def _properties(values: dict[str, str]) -> str:
    """Java's format, in which a key ends at a space, a colon or an equals sign."""

    def escaped(text: str) -> str:
        return json.dumps(one_line(text))[1:-1].replace(" ", "\\ ").replace(":", "\\:").replace("=", "\\=")

    return "".join(f"{escaped(name)}={escaped(value)}\n" for name, value in values.items())


def reconcile(report: Report, folder: Path, results: Path) -> None:
    """Give each case one result with its verdict. A case that wrote none, as on a dead worker, gets one."""
    written, cases = _written(results), list(report.cases)
    notices = list(wording.notices(report))
    tags = ["lab"] * report.target.lab + ["stand-ins"] * bool(report.target.stand_ins)
    blocking = [wording.in_a_line(entry) for entry in left_out(report) if entry.blocking]
    problems = [*blocking, *wording.left_behind(report), *wording.troubles(report)]
    if problems or report.missing_shards:
        why = "\n".join([headline(report), *problems])
        cases += [
            CaseResult(id="run", title=wording.RUN_CHECK, area="run", verdict=Verdict.ERROR, reason=why)
        ]
    for case in cases:
        # Each merged run's own trouble keeps its result.
        run_ids = [report.run_id] if case.id == "run" else [report.run_id, *report.merged_from]
        keys = [key_of(run_id, case.id, case.repeat) for run_id in run_ids]
        if found := next((written[key] for key in keys if key in written), None):
            file, result = found
        else:
            file = results / f"{(name := uuid.uuid4())}-result.json"
            result = result_of(case, keys[0], report.started.timestamp(), folder, results) | {
                "uuid": str(name)
            }
        write_result(file, result | _describe(case, keys[0], notices, tags))
    outcome = {"outcome": headline(report)}
    write_atomically(results / "environment.properties", _properties(outcome | wording.environment(report)))


def copy_results(source: Path, results: Path) -> None:
    results.mkdir(parents=True, exist_ok=True)
    for file in source.glob("*"):
        if file.is_file() and not file.is_symlink() and not source.is_symlink():
            shutil.copyfile(file, results / file.name)
