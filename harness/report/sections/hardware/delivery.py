"""Ordered against found, every node by every check, and the nodes to return or retest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.core.hardware import WHOLE_ORDER
from harness.core.results import CaseResult, Verdict
from harness.report.outcome import counted
from harness.report.sections import Cell, Paragraph, Table
from harness.report.sections.blocks import PAGE_ONLY
from harness.report.sections.hardware.nodes import OnNode, csv_text

_ACTIONS = {  # the gravest first
    "return": "to return",
    "check the link": "on a bad link",
    "change a setting": "with a setting to change",
    "retest": "to retest",
    "untested": "untested",
}
_WORST_FIRST = (Verdict.FAIL, Verdict.ERROR, Verdict.KNOWN, Verdict.SKIP, Verdict.PASS)
_CHECKS = {
    "C70": "Order",
    "C71": "Speed",
    "C72": "Load",
    "C73": "Health",
    "C74": "Inside",
    "C75": "Across",
    "C76": "Storage",
}
_REQUIRED = ("C70", "C71", "C72", "C73")
_MOST_NAMED = 3


def _action(one: OnNode) -> str | None:
    if one.node == WHOLE_ORDER:
        return None
    if one.result.verdict is Verdict.SKIP and one.result.case_id in _REQUIRED:
        return "untested"
    return {Verdict.FAIL: one.finding.advice, Verdict.ERROR: "untested"}.get(one.result.verdict)


def _troubles(results: Sequence[OnNode]) -> list[tuple[str, str, list[OnNode]]]:
    """Each troubled node, with the gravest action that it calls for, and the results behind that."""
    by_node = defaultdict(list)
    for action in _ACTIONS:
        for one in results:
            if _action(one) == action:
                by_node[one.node].append(one)
    return [(node, str(_action(behind[0])), behind) for node, behind in by_node.items()]


def _nodes(results: Sequence[OnNode]) -> list[str]:
    return list(dict.fromkeys(one.node for one in results if one.node != WHOLE_ORDER))


def headline(results: Sequence[OnNode]) -> Paragraph:
    actions = [action for _, action, _ in _troubles(results)]
    parts = [f"{actions.count(action)} {words}" for action, words in _ACTIONS.items() if action in actions]
    tested = any(one.result.verdict is Verdict.PASS for one in results)
    said = ", ".join(parts) or ("none to return or retest" if tested else "none was tested")
    return Paragraph(f"{counted(len(_nodes(results)), 'node')}: {said}.")


def _why(result: CaseResult) -> str:
    return result.reason.partition("\n")[0]


def to_return(results: Sequence[OnNode]) -> Iterator[Table]:
    rows: list[Sequence[str | Cell]] = []
    for node, action, behind in _troubles(results):
        first = behind[0].result
        cases = ", ".join(dict.fromkeys(one.result.case_id for one in behind))
        rows.append([Cell(node, case=first.id), Cell(action, first.verdict), cases, _why(first)])
    if rows:
        yield Table(["Node", "Action", "Cases", "Why"], rows, "Nodes to return or retest")


def as_csv(results: Sequence[OnNode]) -> str:
    serials = {one.node: " ".join(one.finding.devices) for one in results if one.finding.devices}
    rows = []
    for node, _, behind in _troubles(results):
        for one in behind:
            failure = (one.result.failed_step, one.result.expected, one.result.observed, _why(one.result))
            rows.append([node, _action(one), one.result.case_id, *failure, serials.get(node)])
    return csv_text("node,action,case,check,expected,observed,reason,devices", rows)


def _on(nodes: Sequence[str]) -> str:
    if list(nodes) == [WHOLE_ORDER]:
        return ""
    return f" on {', '.join(nodes) if len(nodes) <= _MOST_NAMED else counted(len(nodes), 'node')}"


def ordered_against_found(results: Sequence[OnNode]) -> Iterator[Table]:
    seen: dict[tuple[str, str, str, bool], dict[str, None]] = defaultdict(dict)
    for one in results:
        for line in one.finding.order:
            seen[line.item, line.ordered, line.found, line.met][one.node] = None
    items = list(dict.fromkeys(item for item, *_ in seen))
    rows: list[Sequence[str | Cell]] = [
        [item, ordered, found + _on(list(nodes)), Cell("yes", "pass") if met else Cell("no", "fail")]
        for (item, ordered, found, met), nodes in sorted(seen.items(), key=lambda row: items.index(row[0][0]))
    ]
    if rows:
        yield Table(["Item", "Ordered", "Found", "As ordered"], rows, "Ordered against found")


def _cell(result: CaseResult | None) -> Cell:
    if result is None:
        return Cell("")
    if result.verdict is Verdict.PASS and result.not_checked:
        return Cell("partly", "skip", result.id, "; ".join(gap.check for gap in result.not_checked))
    text = "untested" if result.verdict is Verdict.ERROR else result.verdict
    return Cell(text, result.verdict, result.id, _why(result))


def grid(results: Sequence[OnNode]) -> Table:
    """Troubled nodes first. Of a check's repeats it shows the worst."""
    worst: dict[tuple[str, str], CaseResult] = {}
    for one in sorted(results, key=lambda one: _WORST_FIRST.index(one.result.verdict)):
        worst.setdefault((one.node, one.result.case_id), one.result)
    cases = sorted({case for _, case in worst})
    nodes = dict.fromkeys([*(node for node, _, _ in _troubles(results)), *_nodes(results)])
    rows: list[Sequence[str | Cell]] = [
        [node, *(_cell(worst.get((node, case))) for case in cases)] for node in nodes
    ]
    heads = ["Node", *(f"{case} {_CHECKS.get(case, '')}".strip() for case in cases)]
    return Table(heads, rows, "Every node by every check", PAGE_ONLY)
