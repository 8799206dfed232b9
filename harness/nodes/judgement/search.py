"""Finds the nodes and links that spoil an all-reduce, in a few rounds of pairs whatever the cluster's size.

A node that has passed with anybody is proven. A suspect is paired with proven nodes until it passes, or has
failed with two of them. A pair that failed between two sound nodes is run again, and then is a bad link.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.nodes.judgement.outliers import FEWEST_PEERS
from harness.nodes.judgement.rounds import Pair, disjoint, every_link, neighbours, pair_of

_TO_BLAME = 2  # failures, of a link or of a node with proven partners
_MOST_FOLLOW_UPS = 6  # where few nodes are sound, the suspects could queue for them for days


@dataclass(frozen=True)
class PairTrial:
    bandwidth: float | None = None
    trouble: str = ""  # a hang, a crash or a wrong sum
    corrupt: bool = False  # a later success does not excuse a wrong sum
    lost: Mapping[str, str] = field(default_factory=dict)  # nodes that could not take part, and why


RunRound = Callable[[list[Pair]], Mapping[Pair, PairTrial]]


class PairSearch:
    """`usual` is the bandwidth of a sound pair, if an earlier run knows it."""

    def __init__(
        self, nodes: Sequence[str], tolerance: float, limit: float | None = None, usual: float | None = None
    ) -> None:
        self.nodes = list(nodes)
        self.usual = usual
        self.rounds = 0
        self.lost: dict[str, str] = {}
        self.trials: dict[Pair, list[PairTrial]] = {}
        self.partners: dict[str, list[str]] = {node: [] for node in nodes}
        self._tolerance, self._limit = tolerance, limit
        self._proven: set[str] = set()

    @property
    def floor(self) -> float | None:
        if self._limit is not None or self.usual is None:
            return self._limit
        return self.usual * (1 - self._tolerance)

    def run(self, run_round: RunRound, *, all_links: bool = False, also: Iterable[Pair] = ()) -> None:
        """`also` names links that must be among those tested."""
        # Three nodes make one pair a round, which alone has nothing to be compared with.
        whole = all_links or len(self.nodes) <= FEWEST_PEERS
        for pairs in every_link(self.nodes) if whole else [neighbours(self.nodes)]:
            self._play(run_round, pairs)
        wanted = list(also)
        while pairs := disjoint(pair for pair in wanted if pair not in self.trials and self._present(pair)):
            self._play(run_round, pairs)
        self._take_stock()
        for _ in range(_MOST_FOLLOW_UPS):
            self._play(run_round, disjoint(self._open_questions()))
            self._take_stock()

    def best(self, one: str, other: str) -> float | None:
        trials = self.trials[pair_of(one, other)]
        return max((trial.bandwidth for trial in trials if trial.bandwidth is not None), default=None)

    def passed(self, one: str, other: str) -> bool:
        trials, floor = self.trials[pair_of(one, other)], self.floor or 0
        return not any(trial.corrupt for trial in trials) and any(
            not trial.trouble and (trial.bandwidth or 0) >= floor for trial in trials
        )

    def is_bad(self, node: str) -> bool:
        passes = sum(self.passed(node, other) for other in self.partners[node])
        return len(self._failed_with_proven(node)) >= max(_TO_BLAME, passes + 1)

    def is_sound(self, node: str) -> bool:
        return node in self._proven and not self.is_bad(node)

    def bad_links(self, node: str) -> list[str]:
        """The other end of each."""
        doubtful = self._doubtful_links(node)
        return [other for other in doubtful if len(self.trials[pair_of(node, other)]) >= _TO_BLAME]

    def _present(self, pair: Pair) -> bool:
        return all(node in self.partners and node not in self.lost for node in pair)

    def _play(self, run_round: RunRound, pairs: list[Pair]) -> None:
        if not (pairs := [pair for pair in pairs if self._present(pair)]):
            return
        self.rounds += 1
        for (one, other), trial in run_round(pairs).items():
            self.lost |= trial.lost
            if not trial.lost:
                if (one, other) not in self.trials:
                    self.partners[one].append(other)
                    self.partners[other].append(one)
                self.trials.setdefault((one, other), []).append(trial)

    def _take_stock(self) -> None:
        figures = sorted(filter(None, (self.best(*pair) for pair in self.trials)))
        if self.usual is None and len(figures) > 1:
            # Not the median: one bad node spoils a pair, so a quarter of the nodes can spoil half of them.
            self.usual = figures[len(figures) * 3 // 4]
        self._proven = {node for pair in self.trials if self.passed(*pair) for node in pair}

    def _failed_with_proven(self, node: str) -> list[str]:
        return [
            other for other in self.partners[node] if other in self._proven and not self.passed(node, other)
        ]

    def _doubtful_links(self, node: str) -> list[str]:
        failed = self._failed_with_proven(node)
        return [other for other in failed if self.is_sound(other)] if failed and self.is_sound(node) else []

    def _open_questions(self) -> Iterator[Pair]:
        present = [node for node in self.nodes if node not in self.lost]
        suspects = [node for node in present if node not in self._proven and not self.is_bad(node)]
        spare = [node for node in present if self.is_sound(node)]
        if not spare:
            # Other partners may show a sound pair. After three failures each, the cause is common to all.
            fresh = [node for node in suspects if self._tries(node) <= _TO_BLAME]
            while len(fresh) > 1:
                node = fresh.pop(0)
                other = next((other for other in fresh if other not in self.partners[node]), fresh[0])
                fresh.remove(other)
                yield pair_of(node, other)
            return
        for node in suspects:
            if partner := next((other for other in spare if other not in self.partners[node]), None):
                spare.remove(partner)
                yield pair_of(node, partner)
        for pair in (pair_of(node, other) for node in present for other in self._doubtful_links(node)):
            if len(self.trials[pair]) < _TO_BLAME and self._present(pair):
                yield pair

    def _tries(self, node: str) -> int:
        return sum(len(self.trials[pair_of(node, other)]) for other in self.partners[node])
