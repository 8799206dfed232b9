"""C21's patterns, and how it compares states."""

import pytest
from pydantic import ValidationError

from harness.core.errors import Failure, Inconclusive
from harness.kube.operators.trainer.keys import OwnRuntime
from harness.kube.operators.trainer.own_job import require_same_state, states_in


@pytest.mark.parametrize(
    ("key", "pattern"),
    [
        ("resumed_pattern", "resumed"),
        ("checkpoint_pattern", r"ckpt-\d+"),
        ("state_pattern", "loss"),
        ("checkpoint_pattern", "("),
    ],
)
def test_a_pattern_that_cannot_work_is_refused_before_anything_runs(key, pattern):
    with pytest.raises(ValidationError, match=key):
        OwnRuntime(name="mine", checkpoint_dir="/ckpt", **{key: pattern})


@pytest.mark.parametrize("pattern", [r"step=(\d+) loss=(\S+)", r"loss=(\S+)"])
def test_states_come_from_whole_lines(pattern):
    assert states_in("step=1 loss=0.5\nnoise\nstep=2 loss=0.25\nstep=3 loss=0.1", pattern) == {
        1: "0.5",
        2: "0.25",
    }


def test_states_are_compared_within_the_tolerance_and_only_if_runs_agree_at_all():
    reference = {1: "2.0", 5: "1.0"}
    assert require_same_state({1: "2.01"}, {5: "1.005"}, reference, 0.01) == 5
    with pytest.raises(Failure, match="At step 5"):
        require_same_state({1: "2.0"}, {5: "1.005"}, reference, 0)
    with pytest.raises(Inconclusive, match="no preemption"):
        require_same_state({1: "2.5"}, {5: "1.5"}, reference, 0.01)
