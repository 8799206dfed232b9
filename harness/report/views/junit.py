"""`junit.xml`. It is red exactly when the exit code is not 0, for CI systems that read nothing else."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.core.results import CaseResult, Verdict
from harness.report import facts
from harness.report.left_out import LeftOut, left_out
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.text import one_line, printable

_TAGS = {Verdict.FAIL: "failure", Verdict.ERROR: "error", Verdict.SKIP: "skipped", Verdict.KNOWN: "skipped"}


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: one_line(value, 1000) for name, value in attributes.items()})
    element.text = printable(text) or None
    return element


def _add_case(suite: Element, report: Report, case: CaseResult, notices: list[str]) -> None:
    name, area = f"{facts.label(case)} {case.title}", f"mlconform.{case.area or 'cases'}"
    element = _add(suite, "testcase", name=name, classname=area, time=f"{case.seconds:.3f}")
    tag, message = _TAGS.get(case.verdict), case.reason
    if case.verdict is Verdict.KNOWN:
        message = f"Known failure: {message}"
    if objection := facts.gate_objection(report, case):
        checks = "; ".join(f"Not checked: {entry.check}" for entry in case.not_checked)
        what = "It passed only on a retry" if case.flaky else "Not fully tested"
        tag, message = "failure", f"{what}, and {objection}. {message or checks}"
    if tag:
        _add(element, tag, facts.explanation(case), message=message, type=case.reason_code or case.verdict)
    attachments = [f"[[ATTACHMENT|{one_line(file)}]]" for file in case.evidence]
    _add(element, "system-out", "\n".join([*notices, *facts.account(case), *attachments]))


def _add_left_out(suite: Element, entry: LeftOut) -> None:
    """Most CI systems show no output of a test that passed, so what it left out is a test of its own."""
    where = f" in {facts.label(entry.case)}" if entry.case else ""
    name = f"{entry.state.capitalize()}{where}: {entry.what}"
    element = _add(suite, "testcase", name=name, classname="mlconform.left_out", time="0")
    _add(element, "error" if entry.blocking else "skipped", entry.why, message=entry.why, type=entry.state)


def _add_run_problem(suite: Element, report: Report) -> None:
    """What went wrong outside any case would otherwise leave the file all green."""
    leftovers = facts.left_behind(report) + facts.troubles(report)
    no_case_is_red = suite.find("testcase/failure") is None and suite.find("testcase/error") is None
    if leftovers or report.missing_shards or (report.exit_code and no_case_is_red):
        element = _add(suite, "testcase", name=facts.RUN_CHECK, classname="mlconform.run", time="0")
        _add(element, "error", "\n".join(leftovers), message=headline(report), type="run")


def render_junit(report: Report) -> str:
    root = Element("testsuites", name="mlconform")
    suite = _add(root, "testsuite", name=f"mlconform on {report.target.name}")
    suite.set("timestamp", report.started.isoformat(timespec="seconds"))
    properties = _add(suite, "properties")
    for name, value in facts.environment(report).items():
        _add(properties, "property", name=name, value=value)
    notices = list(facts.notices(report))
    for case in report.cases:
        _add_case(suite, report, case, notices)
    for entry in left_out(report):
        if not entry.is_a_verdict:
            _add_left_out(suite, entry)
    _add_run_problem(suite, report)
    _add(
        suite,
        "system-out",
        "\n".join([headline(report), *report.target.notes, *notices, *report.warnings]),
    )
    paths = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}
    totals = {name: str(len(suite.findall(f"testcase{path}"))) for name, path in paths.items()}
    for element in (root, suite):
        element.attrib.update(totals, time=f"{report.seconds:.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
