"""Sections that an area or a plugin adds to the page, the Markdown summary and the terminal.

Each is a function from a `Report` to a `ReportSection`, or to None when the report holds nothing for it,
in the entry-point group `mlconform.report_sections`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from harness.core import registry
from harness.report.model import Report
from harness.report.sections.blocks import Branch, Cell, Paragraph, ReportSection, Table, Tree, View

__all__ = ["Branch", "Cell", "Paragraph", "ReportSection", "Table", "Tree"]


def _built(name: str, report: Report) -> ReportSection | None:
    try:
        section: ReportSection | None = registry.load(registry.REPORT_SECTIONS, name)(report)
    except Exception as error:  # a case's `data` may come from any release, and the verdicts must still show
        return ReportSection(name, name, [Paragraph(f"This section could not be drawn: {error!r}", "error")])
    return section


def time_lost(report: Report) -> ReportSection | None:
    """Only a report that has such figures imports what draws them."""
    if not any("time_lost" in case.data for case in report.cases):
        return None
    from harness.report.sections import recovery

    return recovery.section(report)


def sections_of(report: Report) -> list[ReportSection]:
    return [section for name in registry.names(registry.REPORT_SECTIONS) if (section := _built(name, report))]


def shown_in(view: View, sections: Sequence[ReportSection]) -> list[ReportSection]:
    """Those that have something for this view, with only that in them."""
    return [
        replace(section, blocks=blocks)
        for section in sections
        if (blocks := [block for block in section.blocks if view in block.views])
    ]


def files_of(sections: Sequence[ReportSection]) -> dict[str, str]:
    return {PurePath(name).name: text for section in sections for name, text in section.files.items()}
