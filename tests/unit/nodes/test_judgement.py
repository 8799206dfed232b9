"""The judgement of nodes and pairs, on simulated clusters."""

from itertools import combinations

import pytest

from harness.nodes.judgement.outliers import Measurement, Yardstick, judge_nodes
from harness.nodes.judgement.rounds import every_link
from harness.nodes.judgement.search import PairSearch, PairTrial
from tests.nodes.simulated import blame, names, search


@pytest.mark.parametrize("count", range(3, 10))
@pytest.mark.parametrize("speed", [0, 0.5])
def test_one_bad_node_or_link_is_named_wherever_it_sits(count, speed):
    nodes = names(count)
    for node in nodes:
        for all_links in (False, True):
            assert blame(search(nodes, {node: speed}, all_links=all_links)) == ({node}, set(), set())
    for link in combinations(nodes, 2):
        assert blame(search(nodes, links={link: speed}, all_links=True)) == (set(), {link}, set())


@pytest.mark.parametrize("count", range(2, 12))
def test_a_round_robin_covers_each_link_once(count):
    rounds = list(every_link(names(count)))
    assert sorted(pair for pairs in rounds for pair in pairs) == list(combinations(names(count), 2))
    assert len(rounds) == count - 1 + count % 2


@pytest.mark.parametrize(("count", "rounds"), [(8, 1), (9, 2)])
def test_a_sound_cluster_takes_one_round_and_an_odd_node_gets_its_turn(count, rounds):
    found = search(names(count))
    assert blame(found) == (set(), set(), set())
    assert found.rounds == rounds


@pytest.mark.parametrize("count", [2, 5, 64])
def test_with_no_good_pair_nobody_is_named(count):
    found = search(names(count), limit=500)
    assert blame(found) == (set(), set(), set(names(count)))
    assert found.rounds <= 7


def test_a_lost_node_is_not_blamed_and_its_partner_finds_another():
    found = search(names(6), {"n0000": 0.5}, lost={"n0003"})
    assert blame(found) == ({"n0000"}, set(), {"n0003"})
    assert found.lost == {"n0003": "cordoned"}


def test_a_link_that_an_earlier_run_blamed_is_tested_again():
    link = ("n0000", "n0005")
    assert blame(search(names(8), links={link: 0.5}, also=[link])) == (set(), {link}, set())


@pytest.mark.parametrize(
    ("first", "links"), [(PairTrial(100), 0), (PairTrial(400, "wrong sum", corrupt=True), 1)]
)
def test_a_pair_is_forgiven_one_slow_run_but_no_wrong_sum(first, links):
    once, found = {("n0000", "n0001"): first}, PairSearch(names(8), 0.1)
    found.run(lambda pairs: {pair: once.pop(pair, PairTrial(400)) for pair in pairs})
    assert [len(part) for part in blame(found)] == [0, links, 0]


def rates(kind="H100", **nodes):
    return {node: Measurement(kind, {"rate": values}) for node, values in nodes.items()}


def judged(first, second=None, **yardstick):
    found = judge_nodes(
        first, lambda nodes: {n: (second or first)[n] for n in nodes}, Yardstick(0.1, **yardstick)
    )
    return {node: figures["rate"] for node, figures in found.items()}


def test_a_node_is_blamed_only_if_the_same_device_is_slow_twice():
    first = rates(a=[100, 100], b=[100, 100], c=[100, 50], d=[100, 50])
    found = judged(first, rates(c=[60, 100], d=[100, 55]))
    assert [found[node].too_low for node in "cd"] == [False, True]
    assert [found[node].value for node in "cd"] == [100, 55]
    assert [found[node].first for node in "cd"] == [50, 50]
    assert found["d"].device == 1


def test_nodes_are_compared_only_with_enough_of_their_own_kind():
    found = judged(rates(a=[100], b=[100], c=[100]) | rates("L4", d=[10], e=[5]))
    assert [found[node].floor for node in "abcde"] == [90, 90, 90, None, None]


def test_a_limit_decides_in_the_place_of_the_peers():
    first = rates(a=[100], b=[100], c=[80])
    assert [one.too_low for one in judged(first, limit=lambda *_: (200, "limits")).values()] == [True] * 3
    lenient = judged(first, limit=lambda *_: (50, "limits"))["c"]
    assert not lenient.too_low
    assert lenient.outlier


def test_a_rerun_of_only_the_slow_nodes_is_held_to_the_earlier_peers():
    found = judged(rates(a=[50], b=[50], c=[50]), earlier={("H100", "rate"): 100})
    assert [one.too_low for one in found.values()] == [True] * 3
