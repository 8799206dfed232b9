"""The search for bad nodes and links, on a simulated cluster."""

import random

from harness.nodes.judgement.rounds import pair_of
from harness.nodes.judgement.search import PairSearch, PairTrial


def names(count):
    return [f"n{number:04}" for number in range(count)]


def search(nodes, speeds=(), links=(), lost=(), seed=0, limit=None, **options):
    """A pair is as fast as its slower node or its link, with 2% noise. A speed of 0 hangs."""
    speeds, links, chance = dict(speeds), dict(links), random.Random(seed)

    def trial(pair):
        if gone := {node: "cordoned" for node in pair if node in lost}:
            return PairTrial(lost=gone)
        speed = min(links.get(pair, 1), *(speeds.get(node, 1) for node in pair))
        return PairTrial(400 * speed * chance.gauss(1, 0.02)) if speed else PairTrial(trouble="it hung")

    def run_round(pairs):
        assert len({node for pair in pairs for node in pair}) == 2 * len(pairs)
        return {pair: trial(pair) for pair in pairs}

    found = PairSearch(nodes, 0.1, limit)
    found.run(run_round, **options)
    return found


def blame(found):
    """Bad nodes, bad links, and the nodes that were neither blamed nor cleared."""
    bad = {node for node in found.nodes if found.is_bad(node)}
    links = {pair_of(node, other) for node in found.nodes for other in found.bad_links(node)}
    return bad, links, {node for node in found.nodes if not found.is_sound(node)} - bad
