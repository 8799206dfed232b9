"""The views of one report: the page, the summary, JUnit, Allure, Prometheus and the terminal."""

from pathlib import Path

from harness.core.support.files import write_atomically
from harness.report.model import Report

VIEW_FILES = ("junit.xml", "summary.md", "metrics.prom", "report.html")


def warm_up() -> None:
    """Imports and compiles what `write_views` needs, for a caller that has time to spare before then."""
    from harness.report.views import junit, page, prometheus, summary  # noqa: F401

    for name in ("page.html", "case.html", "sections.html", "head.html", "page.css"):
        page.template_environment().get_template(name)


def write_views(report: Report, folder: Path) -> None:
    # A run imports this package at its start, and needs these only at its end.
    from harness.report.sections import files_of, sections_of
    from harness.report.views.junit import render_junit
    from harness.report.views.page import render_page
    from harness.report.views.prometheus import render_prometheus
    from harness.report.views.summary import render_summary

    sections = sections_of(report)
    texts = (
        render_junit(report),
        render_summary(report, sections),
        render_prometheus(report),
        render_page(report, folder, sections),
    )
    for name, text in (dict(zip(VIEW_FILES, texts, strict=True)) | files_of(sections)).items():
        write_atomically(folder / name, text)
