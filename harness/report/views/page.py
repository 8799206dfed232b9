"""`report.html`: one file with no script, which loads nothing."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.core.results import CaseResult, Verdict
from harness.report import outcome, text, wording
from harness.report.evidence import excerpts
from harness.report.in_short import in_short
from harness.report.left_out import left_out
from harness.report.model import Report
from harness.report.sections import ReportSection, shown_in
from harness.report.views import picture


def _as_text(value: object) -> object:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _banner(report: Report) -> tuple[str, str]:
    """The page's colour and first words. Only a run that tested everything selected is green."""
    verdicts = {case.verdict for case in report.cases}
    if report.interrupted:
        return "error", "Interrupted"
    if report.exit_code == 1 or Verdict.FAIL in verdicts:
        return "fail", "Failed"
    if report.exit_code or Verdict.ERROR in verdicts:
        return "error", "Inconclusive"
    if verdicts <= {Verdict.SKIP}:
        return "skip", "Nothing was tested"
    if any(map(outcome.is_untested, report.cases)) or any(p.verdict != "success" for p in report.profiles):
        return "skip", "Partly passed"
    return "pass", "Passed"


def render_template(name: str, **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=text.duration, label=wording.label, brief=text.one_line)
    return environment.get_template(name).render(values)


def _target_as_yaml(report: Report) -> str:
    settings = report.contract.target if report.contract else None
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=1000) if settings else ""


def _by_name(report: Report) -> dict[str, CaseResult]:
    """The result that each id leads to: its own before a variant's, and of repeats the worst."""
    own = {name: outcome.worst(repeats) for name, repeats in outcome.by_id(report).items()}
    return {name: case for case in reversed(own.values()) for name in case.names} | own


def render_page(report: Report, folder: Path, sections: Sequence[ReportSection] = ()) -> str:
    numbers = {id(case): number for number, case in enumerate(report.cases, 1)}
    crowds = wording.crowds(report.cases)
    for first, *others in crowds.values():
        numbers |= {id(case): numbers[id(first)] for case in others}
    cards = [case for _, case in wording.folded(report.cases)]
    return render_template(
        "page.html",
        anchor=lambda case: f"case-{numbers[id(case)]}",
        excerpts=excerpts(cards, folder),
        results=_by_name(report),
        crowd_of=lambda case: (
            group if (group := crowds.get(text.shared_id(case))) and group[0] is case else []
        ),
        wording=wording,
        today=report.started.date(),
        lost_steps=picture.lost_steps,
        timeline_picture=picture.timeline_picture,
        report=report,
        cards=cards,
        banner=_banner(report),
        headline=outcome.headline(report),
        in_short=list(in_short(report)),
        counts=Counter(case.verdict for case in report.cases),
        notices=list(wording.notices(report)),
        versions=wording.versions(report),
        left_out=left_out(report),
        sections=shown_in("page", sections),
        target_as_yaml=_target_as_yaml(report),
    )
