"""The hardware section: what a buyer sends to the vendor. `section` is its entry point."""

from harness.report.model import Report
from harness.report.sections import ReportSection
from harness.report.sections.blocks import Block
from harness.report.sections.hardware import delivery, pairs, spread
from harness.report.sections.hardware.nodes import node_results


def section(report: Report) -> ReportSection | None:
    if not (results := node_results(report)):
        return None
    blocks: list[Block] = [
        delivery.headline(results),
        *delivery.to_return(results),
        *delivery.ordered_against_found(results),
        *spread.blocks(results),
        *pairs.blocks(results),
        delivery.grid(results),
    ]
    files = {"return-or-retest.csv": delivery.as_csv(results), "node-figures.csv": spread.as_csv(results)}
    return ReportSection("hardware", "Hardware", blocks, files=files | pairs.files(results))
