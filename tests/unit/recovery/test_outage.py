"""Whether a rank that kept its container has resumed, by the steps that it logged."""

from types import SimpleNamespace

import pytest

from harness.kube.recovery.attempts import Attempt, NodeClock, Sample
from harness.kube.recovery.interruptions import Interruption
from harness.kube.recovery.outage import Outage, TimeLost
from harness.kube.recovery.ranks import Member

CLOCK = SimpleNamespace(at=lambda stamp: stamp)


def attempt(*stretches, began=0, over_at=None):
    """Each stretch has its first step, its last step, and the second of the first. A step takes a second."""
    samples = [
        Sample(step, "", at + step - first, CLOCK)
        for first, last, at in stretches
        for step in range(first, last + 1)
    ]
    return Attempt(None, CLOCK, began, over_at, samples=samples)


def outage_with(survivor, killed_after, resumes_at_step):
    """The victim trains again at second 60."""
    victim = [
        attempt((1, killed_after, 1), over_at=killed_after + 1),
        attempt((resumes_at_step, 70, 60), began=55),
    ]
    members = [Member(True, "rank 0", attempts=[survivor]), Member(True, "rank 1", attempts=victim)]
    ranks = SimpleNamespace(members=members, ranks=members, member_of=lambda pod: members[1])
    return Outage(ranks, Interruption("kill", None, killed_after + 0.5))


@pytest.mark.parametrize(("reached", "lost"), [(24, 4), (20, 0)])
def test_an_elastic_launchers_restart_shows_in_the_steps(reached, lost):
    outage = outage_with(attempt((1, reached, 1), (21, 70, 60)), reached, 21)
    assert outage.behind() == []
    assert outage.first_steps() == {"rank 0": 21, "rank 1": 21}
    assert outage.time_lost(20) == TimeLost(59.5 - reached, 59.5 - reached, lost)


def test_a_rank_that_trained_on_alone_has_not_resumed_though_the_victim_caught_up():
    outage = outage_with(attempt((1, 70, 1)), 24, 61)
    assert outage.noticed_at() is None
    assert [member.name for member in outage.behind()] == ["rank 0"]


def test_a_nodes_wrong_clock_and_a_late_log_move_no_step(monkeypatch):
    clock, an_hour_ahead = NodeClock(), 3600
    for printed, arrived in ((10, 15), (16, 16.01), (17, 19)):
        monkeypatch.setattr("time.monotonic", lambda arrived=arrived: arrived)
        clock.saw(printed + an_hour_ahead)
    assert clock.at(10 + an_hour_ahead) == pytest.approx(10.01)
