"""Holds each node's figures to the target's limit, or else to the other nodes of its kind."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from harness.core.hardware import NodeFigure

FEWEST_PEERS = 3
Medians = Mapping[tuple[str, str], float]  # by kind and figure


@dataclass(frozen=True)
class Measurement:
    kind: str
    figures: Mapping[str, Sequence[float]]  # each with one value for each device


@dataclass(frozen=True)
class Yardstick:
    tolerance: float
    # A floor that is fixed for a node's figure, and where it comes from.
    limit: Callable[[str, str], tuple[float, str] | None] = lambda node, figure: None
    # From the run that this one goes on from. They win, since a rerun has only the suspects.
    earlier: Medians = field(default_factory=dict)
    # Where there is no limit, a floor that holds however slow the peers are.
    known: Callable[[str, str], tuple[float, str] | None] = lambda node, figure: None

    def hold(self, node: str, name: str, values: Sequence[float], usual: float | None) -> NodeFigure:
        value = min(values)
        among_peers = None if usual is None else usual * (1 - self.tolerance)
        by_peers = (among_peers, f"its peers' figure less {self.tolerance:.0%} (cluster.nodes.tolerance)")
        limit, known = self.limit(node, name), self.known(node, name)
        floor, basis = limit or (known if known and known[0] > (among_peers or 0) else by_peers)
        return NodeFigure(
            value=value,
            device=values.index(value),
            floor=floor,
            basis="" if floor is None else basis,
            median=usual,
            by_peers_alone=floor is not None and not (limit or known),
            outlier=among_peers is not None and value < among_peers,
        )


def medians_of(measurements: Mapping[str, Measurement]) -> Medians:
    groups = defaultdict(list)
    for measured in measurements.values():
        for name, values in measured.figures.items():
            groups[measured.kind, name].append(median(values))
    return {key: median(values) for key, values in groups.items() if len(values) >= FEWEST_PEERS}


def judge_nodes(
    first: Mapping[str, Measurement],
    measure_again: Callable[[list[str]], Mapping[str, Measurement]],
    yardstick: Yardstick,
) -> dict[str, dict[str, NodeFigure]]:
    """Each node's figures. A slow node is measured again, and each of its devices keeps its better value."""
    medians = {**medians_of(first), **yardstick.earlier}

    def held(node: str, figures: Mapping[str, Sequence[float]]) -> dict[str, NodeFigure]:
        kind = first[node].kind
        return {
            name: yardstick.hold(node, name, values, medians.get((kind, name)))
            for name, values in figures.items()
        }

    judged = {node: held(node, measured.figures) for node, measured in first.items()}
    suspects = [node for node, figures in judged.items() if any(one.too_low for one in figures.values())]
    for node, second in (measure_again(suspects) if suspects else {}).items():
        before, figures = judged[node], first[node].figures
        better = {name: list(map(max, figures[name], second.figures[name])) for name in figures}
        judged[node] = held(node, better)
        for name, figure in judged[node].items():
            figure.first = before[name].value
    return judged
