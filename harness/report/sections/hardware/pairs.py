"""The matrix of pairs, and how many of the links it covers."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.core.hardware import PairFigure
from harness.core.support.units import number
from harness.report.outcome import counted
from harness.report.sections import Cell, Paragraph, Table
from harness.report.sections.blocks import PAGE_ONLY, Block
from harness.report.sections.hardware.nodes import OnNode, csv_text, in_order

_WIDEST = 32


def _tested(results: Sequence[OnNode]) -> dict[tuple[str, str], PairFigure]:
    """Of a pair's repeats, one that failed."""
    found: dict[tuple[str, str], PairFigure] = {}
    for one in results:
        for pair in one.finding.pairs:
            key = (min(one.node, pair.partner), max(one.node, pair.partner))
            if key not in found or not pair.ok:
                found[key] = pair
    return found


def _cell(pair: PairFigure | None) -> Cell:
    if pair is None:
        return Cell("")
    text = "none" if pair.value is None else number(pair.value)
    return Cell(text, "pass") if pair.ok else Cell(f"{text} (bad)", "fail")


def blocks(results: Sequence[OnNode]) -> Iterator[Block]:
    if not (tested := _tested(results)):
        return
    kinds = {pair.partner: one.finding.kind for one in results for pair in one.finding.pairs}
    kinds |= {one.node: one.finding.kind for one in results if one.finding.rounds}
    links = sum(count * (count - 1) // 2 for count in Counter(kinds.values()).values())
    rounds = counted(max(one.finding.rounds for one in results), "round")
    rest = " cluster.nodes.every_link tests them all." if len(tested) < links else ""
    yield Paragraph(
        f"{len(tested):,} of the {links:,} links among {len(kinds):,} nodes were tested, in {rounds}.{rest}"
    )
    shown, title = sorted(kinds, key=in_order), "Bus bandwidth of each pair, in GB/s"
    if len(shown) > _WIDEST:
        failures = Counter(node for ends, pair in tested.items() if not pair.ok for node in ends)
        shown = sorted((node for node, _ in failures.most_common(_WIDEST)), key=in_order)
        title += ": only nodes of bad pairs, and all in node-pairs.csv"
    rows: list[Sequence[str | Cell]] = [
        [f"{place}. {node}", *(_cell(tested.get((min(node, other), max(node, other)))) for other in shown)]
        for place, node in enumerate(shown, 1)
    ]
    if rows:
        yield Table(["Node", *(str(place) for place in range(1, len(rows) + 1))], rows, title, PAGE_ONLY)


def files(results: Sequence[OnNode]) -> dict[str, str]:
    rows = [
        [*ends, pair.value and f"{pair.value:.4g}", "yes" if pair.ok else "no"]
        for ends, pair in _tested(results).items()
    ]
    return {"node-pairs.csv": csv_text("node,partner,busbw_gb_s,ok", rows)} if rows else {}
