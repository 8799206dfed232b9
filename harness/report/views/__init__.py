"""Writes every view of a report beside it."""

from pathlib import Path

from harness.core.files import write_atomically
from harness.report.model import Report
from harness.report.sections import files_of
from harness.report.views.junit import render_junit
from harness.report.views.page import render_page
from harness.report.views.summary import render_summary


def write_views(report: Report, folder: Path) -> None:
    write_atomically(folder / "junit.xml", render_junit(report))
    write_atomically(folder / "summary.md", render_summary(report))
    write_atomically(folder / "report.html", render_page(report, folder))
    for name, text in files_of(report).items():
        write_atomically(folder / name, text)
