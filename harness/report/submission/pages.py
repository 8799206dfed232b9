"""What a reviewer reads: an index, and a Markdown page of evidence for each requirement."""

from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from harness.core.results import CaseResult
from harness.report import wording
from harness.report.requirements import NOT_A_CERTIFICATE
from harness.report.submission.filling import RequirementAnswer, Submission
from harness.report.text import duration, markdown

_LONG = 4000
_MOST_EVENTS = 60


def page_of(answer: RequirementAnswer) -> str:
    return f"evidence/{answer.item.id}.md"


def _text(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(heads: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """The cells are Markdown already."""
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(heads) + " |", "|---" * len(heads) + "|", *lines]) if lines else ""


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown(item, _LONG)}" for item in items)


def _the_run(submission: Submission) -> Iterator[str]:
    """The servers' addresses are left out, since a submission is public."""
    report = submission.report
    yield "## The run"
    yield (
        f"mlconform {markdown(report.harness_version)} tested {markdown(report.target.name)} on "
        f"{report.started:%Y-%m-%d at %H:%M} UTC, in run {markdown(report.run_id)}. {NOT_A_CERTIFICATE}"
    )
    yield _table(("Part", "Version"), (map(markdown, row) for row in wording.versions(report).items()))
    yield _list(f"Stand-in: {sentence}" for sentence in report.target.stand_ins.values())
    yield _list(report.target.notes)


def render_index(submission: Submission) -> str:
    name = submission.metadata["platformName"] or submission.report.target.name
    draft = ["**DRAFT: this is not fit to submit.**", _list(submission.objections)]
    rows = (
        (f"[{markdown(key)}]({page_of(one)})", one.item.level, one.status or "open", markdown(one.finding))
        for key, one in submission.answers.items()
    )
    return _text(
        [
            f"# Kubernetes AI conformance {submission.checklist.version}: {markdown(name)}",
            *(draft if submission.objections else []),
            _table(("Requirement", "Level", "Status", "What the run shows"), rows),
            "`junit.xml` holds only the cases of the requirements that were met. "
            "Each requirement's page gives all of its cases, whatever their verdict.",
            *_the_run(submission),
        ]
    )


def _case(case: CaseResult) -> Iterator[str]:
    yield f"## {markdown(wording.label(case))}: {markdown(case.title)}"
    yield markdown(case.summary, _LONG)
    yield f"Verdict: **{case.verdict}**, after {duration(case.seconds)}."
    yield f"It passed only on try {len(case.earlier_tries) + 1}." if case.flaky else ""
    yield _list(filter(None, wording.explanation(case).split("\n")))
    steps = (
        (markdown(step.name), "yes" if step.ok else "**no**", duration(step.seconds)) for step in case.steps
    )
    yield _table(("Step", "Held", "Time"), steps)
    measured = ((markdown(each.label), markdown(each.value)) for each in wording.readings(case))
    yield _table(("Observed", "Value"), measured)
    yield _list(f"Not checked: {entry.check}: {entry.reason}" for entry in case.not_checked)
    yield _list(f"Warning: {warning}" for warning in case.warnings)
    events = ((duration(e.at), markdown(e.lane), markdown(e.text)) for e in case.events[:_MOST_EVENTS])
    yield _table(("At", "Of", "What happened"), events)
    if (more := len(case.events) - _MOST_EVENTS) > 0:
        yield f"The run's report has {more} more events."


def _vendor(answer: RequirementAnswer) -> Iterator[str]:
    if answer.vendor.notes or answer.vendor.evidence:
        yield "## From the vendor"
        yield "mlconform did not check what follows."
        yield markdown(answer.vendor.notes, _LONG)
        links = (
            (each.text, f"../{each.copy}" if each.copy else each.text) for each in answer.vendor.evidence
        )
        yield "\n".join(f"- [{markdown(text)}]({quote(to, safe=':/?#&=%')})" for text, to in links)


def render_evidence(submission: Submission, answer: RequirementAnswer) -> str:
    item, shown = answer.item, answer.shown
    scope = [f"The cases look at: {shown.tested}", f"They leave open: {shown.not_tested}"] if shown else []
    return _text(
        [
            f"# {markdown(item.id)} ({item.level})",
            "**DRAFT: [the index](../README.md) says why.**" if submission.objections else "",
            f"> {markdown(item.description, _LONG)}" if item.description else "",
            f"Status: **{answer.status or 'open'}**. {markdown(answer.finding, _LONG)}",
            _list(scope) if shown and shown.tested else "",
            *(block for case in answer.cases for block in _case(case)),
            *_vendor(answer),
            *_the_run(submission),
        ]
    )
