"""`junit.xml`. It is red exactly when the exit code is not 0, for CI systems that read nothing else."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.core.results import CaseResult, Verdict
from harness.report import wording
from harness.report.left_out import LeftOut, left_out
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.text import one_line, printable

_TAGS = {Verdict.FAIL: "failure", Verdict.ERROR: "error", Verdict.SKIP: "skipped", Verdict.KNOWN: "skipped"}


def add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: one_line(value, 1000) for name, value in attributes.items()})
    element.text = printable(text) or None
    return element


def _add_case(suite: Element, report: Report, case: CaseResult, notices: list[str]) -> None:
    name, area = f"{wording.label(case)} {case.title}", f"mlconform.{case.area or 'cases'}"
    element = add(suite, "testcase", name=name, classname=area, time=f"{case.seconds:.3f}")
    tag, message = _TAGS.get(case.verdict), case.reason
    if case.verdict is Verdict.KNOWN:
        message = f"Known failure: {message}"
    if objection := wording.gate_objection(report, case):
        checks = "; ".join(f"Not checked: {entry.check}" for entry in case.not_checked)
        what = "It passed only on a retry" if case.flaky else "Not fully tested"
        tag, message = "failure", f"{what}, and {objection}. {message or checks}"
    if tag:
        add(element, tag, wording.explanation(case), message=message, type=case.reason_code or case.verdict)
    attachments = [f"[[ATTACHMENT|{one_line(file)}]]" for file in case.evidence]
    add(element, "system-out", "\n".join([*notices, *wording.account(case), *attachments]))


def _add_left_out(suite: Element, entry: LeftOut) -> None:
    """Most CI systems show no output of a test that passed, so what it left out is a test of its own."""
    where = f" in {wording.label(entry.case)}" if entry.case else ""
    name = f"{entry.state.capitalize()}{where}: {entry.what}"
    element = add(suite, "testcase", name=name, classname="mlconform.left_out", time="0")
    add(element, "error" if entry.blocking else "skipped", entry.why, message=entry.why, type=entry.state)


def _add_run_problem(suite: Element, report: Report) -> None:
    """What went wrong outside any case would otherwise leave the file all green."""
    leftovers = wording.left_behind(report) + wording.troubles(report)
    no_case_is_red = suite.find("testcase/failure") is None and suite.find("testcase/error") is None
    if leftovers or report.missing_shards or (report.exit_code and no_case_is_red):
        element = add(suite, "testcase", name=wording.RUN_CHECK, classname="mlconform.run", time="0")
        add(element, "error", "\n".join(leftovers), message=headline(report), type="run")


def new_suite(report: Report) -> Element:
    name, started = (
        one_line(f"mlconform on {report.target.name}"),
        report.started.isoformat(timespec="seconds"),
    )
    return Element("testsuite", name=name, timestamp=started, time=f"{report.seconds:.3f}")


def as_xml(suite: Element) -> str:
    """The whole file, with the suite's totals."""
    paths = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}
    suite.attrib |= {name: str(len(suite.findall(f"testcase{path}"))) for name, path in paths.items()}
    root = Element("testsuites", {name: suite.attrib[name] for name in (*paths, "time")}, name="mlconform")
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def render_junit(report: Report) -> str:
    suite = new_suite(report)
    properties = add(suite, "properties")
    for name, value in wording.environment(report).items():
        add(properties, "property", name=name, value=value)
    notices = list(wording.notices(report))
    for case in report.cases:
        _add_case(suite, report, case, notices)
    for entry in left_out(report):
        if not entry.is_a_verdict:
            _add_left_out(suite, entry)
    _add_run_problem(suite, report)
    add(suite, "system-out", "\n".join([headline(report), *report.target.notes, *notices, *report.warnings]))
    return as_xml(suite)
