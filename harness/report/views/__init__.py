"""The views of one report: the page, the summary, JUnit, Allure, Prometheus and the terminal."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness.core.support.files import write_atomically
from harness.report.model import Report

VIEW_FILES = ("junit.xml", "summary.md", "metrics.prom", "report.html")


def warm_up() -> None:
    """Imports and compiles what `write_views` needs, for a caller that has time to spare before then."""
    from harness.report.views import junit, page, prometheus, summary  # noqa: F401

    for name in ("page.html", "case.html", "sections.html", "head.html", "page.css"):
        page.template_environment().get_template(name)


def _views(report: Report, folder: Path) -> dict[str, Callable[[], str]]:
    # A run imports this package at its start, and needs these only at its end.
    from harness.report.sections import files_of, sections_of
    from harness.report.views.junit import render_junit
    from harness.report.views.page import render_page
    from harness.report.views.prometheus import render_prometheus
    from harness.report.views.summary import render_summary

    sections = sections_of(report)
    views: tuple[Callable[[], str], ...] = (
        lambda: render_junit(report),
        lambda: render_summary(report, sections),
        lambda: render_prometheus(report),
        lambda: render_page(report, folder, sections),
    )
    files = {name: partial(str, text) for name, text in files_of(sections).items()}
    return {**dict(zip(VIEW_FILES, views, strict=True)), **files}


def write_views(report: Report, folder: Path) -> None:
    def write(name: str, view: Callable[[], str]) -> None:
        write_atomically(folder / name, view())

    # One view that breaks must not cost the others.
    with ExitStack() as writes:
        for name, view in _views(report, folder).items():
            writes.callback(write, name, view)


def are_current(report: Report, folder: Path) -> bool:
    """Whether drawing the views again would change no file."""
    return all(
        (folder / name).is_file() and (folder / name).read_bytes() == view().encode(errors="backslashreplace")
        for name, view in _views(report, folder).items()
    )
