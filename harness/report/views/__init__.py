"""The views of one report: the page, the summary, JUnit, Allure, Prometheus and the terminal."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness.core.support.files import write_atomically
from harness.report.model import Report
from harness.report.sections import files_of, sections_of
from harness.report.views import junit, page, prometheus, summary

VIEW_FILES = ("junit.xml", "summary.md", "metrics.prom", "report.html")


def _views(report: Report, folder: Path) -> dict[str, Callable[[], str]]:
    sections = sections_of(report)
    return {
        "junit.xml": lambda: junit.render_junit(report),
        "summary.md": lambda: summary.render_summary(report, sections),
        "metrics.prom": lambda: prometheus.render_prometheus(report),
        "report.html": lambda: page.render_page(report, folder, sections),
        **{name: partial(str, text) for name, text in files_of(sections).items()},
    }


def write_views(report: Report, folder: Path) -> None:
    # One view that breaks must not cost the others.
    with ExitStack() as writes:
        for name, view in _views(report, folder).items():
            writes.callback(lambda file, render: write_atomically(file, render()), folder / name, view)


def are_current(report: Report, folder: Path) -> bool:
    """Whether drawing the views again would change no file."""
    return all(
        (folder / name).is_file() and (folder / name).read_bytes() == view().encode(errors="backslashreplace")
        for name, view in _views(report, folder).items()
    )
