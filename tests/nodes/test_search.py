"""The judgement of nodes and pairs, on simulated clusters of 1,024."""

import random

import pytest

from harness.nodes.judgement.outliers import Measurement, Yardstick, judge_nodes
from tests.nodes.simulated import blame, names, search


def slow_nodes(chance, nodes):
    slow = chance.sample(nodes, chance.randint(0, 10))
    if len(slow) > 1 and chance.random() < 0.5:
        slow[:2] = nodes[6:8]  # they meet in the first round
    return {node: chance.choice([0.8, 0.8, chance.uniform(0.05, 0.8)]) for node in slow}


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 1000), marks=pytest.mark.full)])
def test_among_1024_nodes_exactly_the_slow_ones_are_named_in_four_rounds(seeds):
    nodes = names(1024)
    for seed in seeds:
        slow = slow_nodes(random.Random(seed), nodes)
        found = search(nodes, slow, seed=seed)
        assert blame(found) == (set(slow), set(), set()), seed
        assert found.rounds <= 4, seed


def test_among_1024_nodes_exactly_the_slow_ones_are_outliers():
    nodes = names(1024)
    for seed in range(5):
        chance = random.Random(seed)
        slow = slow_nodes(chance, nodes)

        def measure(some, chance=chance, slow=slow):
            return {
                node: Measurement(
                    "H100", {"rate": [slow.get(node, 1) * chance.gauss(1, 0.02) for _ in range(8)]}
                )
                for node in some
            }

        judged = judge_nodes(measure(nodes), measure, Yardstick(0.1))
        assert {node for node in nodes if judged[node]["rate"].too_low} == set(slow)
