"""Makes a folder of Allure results say what the report says."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.core.results import CaseResult, Verdict
from harness.core.support.files import write_atomically
from harness.report import facts
from harness.report.evidence import evidence_file
from harness.report.left_out import left_out
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.text import markdown, one_line, printable

RESULTS = "allure-results"
# This label ties a result to one execution of one case.
KEY_LABEL = "mlconform_case"
STATUS = {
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


def describe(case: CaseResult, key: str, notices: Iterable[str] = (), tags: Iterable[str] = ()) -> Json:
    """The fields of a result that the case's verdict decides, whatever pytest made of it."""
    left_out = [f"Not checked: {entry.check}: {entry.reason}" for entry in case.not_checked]
    paragraphs = [
        case.summary,
        *notices,
        *left_out,
        *case.warnings,
        facts.flakiness(case),
        *facts.tries(case),
    ]
    known = case.verdict is Verdict.KNOWN
    message = "Known failure: " * known + facts.explanation(case)
    labels = [(KEY_LABEL, key), ("verdict", case.verdict), ("suite", case.area or "cases")]
    labels += [
        ("tag", tag)
        for tag in (*tags, *["known"] * known, *["flaky"] * case.flaky, *["not checked"] * bool(left_out))
    ]
    link = case.waiver_link or ""
    return _identity(facts.label(case)) | {
        "name": one_line(f"{facts.label(case)} {case.title}"),
        "titlePath": [one_line(case.area or "cases")],
        "status": STATUS[case.verdict],
        "statusDetails": {
            "message": printable(message or "\n".join(left_out)),
            "known": known,
            "flaky": case.flaky,
        },
        "description": "\n\n".join(markdown(text, 2000) for text in paragraphs if text),
        "labels": _pairs(labels),
        "links": [{"name": "Waiver", "url": link}] if link.startswith(("https://", "http://")) else [],
        "parameters": _pairs(((each.label, each.value) for each in facts.readings(case)), excluded=True),
    }


def attach_evidence(case: CaseResult, folder: Path, results: Path) -> list[Json]:
    """Always as plain text: Allure would run a log that it took for HTML."""
    attachments = []
    for relative in case.evidence:
        if file := evidence_file(folder, relative):
            source = f"{uuid.uuid4()}-attachment.txt"
            write_atomically(results / source, printable(file.read_text("utf-8", "backslashreplace")))
            attachments.append({"name": one_line(file.name), "source": source, "type": "text/plain"})
    return attachments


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
            write_result(
                file, result | {"labels": [each for each in result["labels"] if each["name"] != KEY_LABEL]}
            )


def _blank(report: Report, results: Path, seconds: float = 0) -> tuple[Path, Json]:
    start, name = round(report.started.timestamp() * 1000), str(uuid.uuid4())
    return results / f"{name}-result.json", {
        "uuid": name,
        "start": start,
        "stop": start + round(seconds * 1000),
    }


def _from_report_alone(report: Report, case: CaseResult, folder: Path, results: Path) -> tuple[Path, Json]:
    file, result = _blank(report, results, case.seconds)
    result["attachments"] = attach_evidence(case, folder, results)
    result["steps"] = [
        {
            "name": one_line(step.name),
            "status": "passed" if step.ok else STATUS[case.verdict],
            "start": result["start"] + round(step.at * 1000),
            "stop": result["start"] + round((step.at + step.seconds) * 1000),
        }
        for step in case.steps
    ]
    return file, result


def _properties(values: dict[str, str]) -> str:
    """Java's format, in which a key ends at a space, a colon or an equals sign."""

    def escaped(text: str) -> str:
        return json.dumps(one_line(text))[1:-1].replace(" ", "\\ ").replace(":", "\\:").replace("=", "\\=")

    return "".join(f"{escaped(name)}={escaped(value)}\n" for name, value in values.items())


def reconcile(report: Report, folder: Path, results: Path) -> None:
    """Give each case one result with its verdict. A case that wrote none, as on a dead worker, gets one."""
    written = _written(results)
    notices = list(facts.notices(report))
    tags = ["lab"] * report.target.lab + ["stand-ins"] * bool(report.target.stand_ins)
    for case in report.cases:
        keys = [key_of(run_id, case.id, case.repeat) for run_id in (report.run_id, *report.merged_from)]
        file, result = next((written[key] for key in keys if key in written), None) or _from_report_alone(
            report, case, folder, results
        )
        write_result(file, result | describe(case, keys[0], notices, tags))
    blocking = [facts.in_a_line(entry) for entry in left_out(report) if entry.blocking]
    problems = [*blocking, *facts.left_behind(report), *facts.troubles(report)]
    if problems or report.missing_shards:
        key = key_of(report.run_id, "run", 1)
        file, result = written.get(key) or _blank(report, results)
        message = "\n".join([headline(report), *problems])
        problem = CaseResult(
            id="run", title=facts.RUN_CHECK, area="run", verdict=Verdict.ERROR, reason=message
        )
        write_result(file, result | describe(problem, key, notices, tags))
    outcome = {"outcome": headline(report)}
    write_atomically(results / "environment.properties", _properties(outcome | facts.environment(report)))


def copy_results(source: Path, results: Path) -> None:
    results.mkdir(parents=True, exist_ok=True)
    for file in source.glob("*"):
        if file.is_file() and not file.is_symlink() and not source.is_symlink():
            shutil.copyfile(file, results / file.name)
