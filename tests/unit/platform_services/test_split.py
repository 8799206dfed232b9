"""C60's bound, against gateways that pick at random."""

from math import comb

import numpy
import pytest

from harness.kube.operators.gateway.routes import host_for
from harness.kube.operators.gateway.split import SAMPLE, bounds, fits

WEIGHTS = {"stable": 80, "canary": 20}
PASSING = [count for count in range(SAMPLE + 1) if fits({"stable": count, "canary": SAMPLE - count}, WEIGHTS)]


def chance_to_pass(percent):
    ways = sum(comb(SAMPLE, n) * percent**n * (100 - percent) ** (SAMPLE - n) for n in PASSING)
    return ways / 100**SAMPLE


def test_the_bound_is_the_stated_one():
    assert list(range(740, 861)) == PASSING
    assert bounds(WEIGHTS) == "740 to 860 x stable and 140 to 260 x canary"
    assert fits({"stable": 800, "canary": 200}, {"stable": 4, "canary": 1})


def test_the_exact_chances_are_the_stated_ones():
    assert 1e-6 < 1 - chance_to_pass(80) < 3e-6
    assert chance_to_pass(50) < 1e-50
    assert chance_to_pass(70) < 0.01


@pytest.mark.parametrize(("share", "least", "most"), [(0.8, 0, 99), (0.5, 10**6, 10**6)])
def test_failures_in_a_million_seeded_runs(share, least, most):
    to_stable = numpy.random.default_rng(60).binomial(SAMPLE, share, 10**6)
    assert least <= numpy.isin(to_stable, PASSING, invert=True).sum() <= most


@pytest.mark.parametrize(
    ("listener", "host"),
    [
        ({}, "r.mlconform.invalid"),
        ({"hostname": "*.acme.test"}, "r.acme.test"),
        ({"hostname": "acme.test"}, "acme.test"),
    ],
)
def test_a_route_takes_a_host_of_its_own_where_the_listener_allows(listener, host):
    assert host_for(listener, "r") == host
