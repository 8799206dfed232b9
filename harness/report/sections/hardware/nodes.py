"""The report's results by node, and tables of them as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.core.hardware import NodeFinding, finding_of
from harness.core.results import CaseResult
from harness.report.model import Report

_AREA = "nodes"


@dataclass(frozen=True)
class OnNode:
    node: str
    result: CaseResult
    finding: NodeFinding


def in_order(name: str) -> list[str | int]:
    """A sort key by which node-2 comes before node-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name))]


def node_results(report: Report) -> list[OnNode]:
    found = [
        OnNode(result.id.partition("[")[2].removesuffix("]"), result, finding_of(result) or NodeFinding())
        for result in report.cases
        if result.area == _AREA and "[" in result.id
    ]
    return sorted(found, key=lambda one: in_order(one.node))


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def csv_text(heads: str, rows: Iterable[Sequence[object]]) -> str:
    """`heads` is the file's first line."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return f"{heads}\n{text.getvalue()}"
