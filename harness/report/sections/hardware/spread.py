"""Each figure across the nodes of a kind, with the outliers marked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from harness.core.hardware import NodeFigure
from harness.core.support.units import amount, guessed_label, number
from harness.report.sections import Cell, Table
from harness.report.sections.blocks import Block, Drawing
from harness.report.sections.hardware.nodes import OnNode, csv_text

_MOST_NAMED = 10
Figures = list[tuple[OnNode, NodeFigure]]


def _is_marked(figure: NodeFigure) -> bool:
    return figure.outlier or figure.too_low


def _strip(title: str, unit: str, figures: Figures) -> dict[str, Any]:
    """Places are percentages of an axis that is at least a quarter of the top figure wide."""
    values, floor = [figure.value for _, figure in figures], figures[0][1].floor
    high = max(*values, floor or 0) or 1
    low = min(*values, floor or high, 0.75 * high)

    def place(value: float) -> float:
        return round(2 + 96 * (value - low) / (high - low), 1)

    dots = {
        # Sound nodes that would be drawn on top of each other share a dot.
        (place(figure.value), one.node if _is_marked(figure) else str(index % 5)): {
            "x": place(figure.value),
            "y": 8 + index % 5 * 4,
            "marked": _is_marked(figure),
            "hint": f"{one.node}: {amount(figure.value, unit)}",
        }
        for index, (one, figure) in enumerate(figures)
    }
    return {
        "title": title,
        "low": amount(low, unit),
        "high": amount(high, unit),
        "floor": floor and place(floor),
        "floor_text": floor and amount(floor, unit),
        "dots": list(dots.values()),
    }


def _marked_nodes(figures: Figures) -> str | Cell:
    if marked := list(dict.fromkeys(one.node for one, figure in figures if _is_marked(figure))):
        more = f" and {len(marked) - _MOST_NAMED} more" if len(marked) > _MOST_NAMED else ""
        return Cell(", ".join(marked[:_MOST_NAMED]) + more, "fail")
    return "none" if any(figure.floor is not None for _, figure in figures) else "not judged"


def blocks(results: Sequence[OnNode]) -> Iterator[Block]:
    groups: dict[tuple[str, str, str], Figures] = defaultdict(list)
    for one in results:
        for name, figure in one.finding.figures.items():
            groups[one.result.case_id, name, one.finding.kind].append((one, figure))
    rows: list[Sequence[str | Cell]] = []
    strips = []
    for (case, name, kind), figures in sorted(groups.items()):
        label = figures[0][0].result.labels.get(name) or guessed_label(name)
        values, peak = [figure.value for _, figure in figures], figures[0][1].peak
        # A kind is worth its words only where there is more than one.
        several = sum(key[:2] == (case, name) for key in groups) > 1
        title = f"{case} {label.label}" + (f" ({kind})" if several else "")
        spread = [number(min(values)), amount(median(values), label.unit), number(max(values))]
        share = f"{median(values) / peak:.0%} of {number(peak)}" if peak else ""
        rows.append([Cell(title, hint=kind), *spread, share, _marked_nodes(figures)])
        strips.append(_strip(title, label.unit, figures))
    if rows:
        heads = ["Figure", "Lowest", "Median", "Highest", "Of the published peak", "Too low, or outliers"]
        yield Table(heads, rows, "Spread of each figure")
        yield Drawing("spread.html", {"strips": strips})


def _csv_row(one: OnNode, name: str, figure: NodeFigure) -> list[object]:
    values = [value and f"{value:.4g}" for value in (figure.value, figure.first, figure.floor, figure.median)]
    share, marked = figure.peak and round(figure.value / figure.peak, 3), _is_marked(figure)
    return [one.node, one.result.case_id, name, *values, share, "yes" if marked else "no", one.finding.kind]


def as_csv(results: Sequence[OnNode]) -> str:
    rows = (_csv_row(one, name, figure) for one in results for name, figure in one.finding.figures.items())
    return csv_text("node,case,figure,value,first,floor,median,share_of_peak,too_low,kind", rows)
