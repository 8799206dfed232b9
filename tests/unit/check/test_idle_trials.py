import pytest

from harness.queues.plane.idle import IdleTrial

ONLY_THE_LAST = 'Flavor "second" does not support TopologyAwareScheduling'


@pytest.mark.parametrize(
    ("choices", "doomed", "certain"), [(2, False, False), (2, True, True), (1, False, True)]
)
def test_a_refusal_may_hide_a_flavor_that_another_trial_took(choices, doomed, certain):
    trial = IdleTrial(
        lane=1, wants=(), namespace="", spec={}, choices=choices, doomed=doomed, refusal=ONLY_THE_LAST
    )
    assert trial.is_certain() is certain
