"""C21's patterns, and how it compares states."""

import pytest
from pydantic import ValidationError

from harness.core.errors import Failure, Inconclusive
from harness.kube.operators.trainer.keys import OwnRuntime
from harness.kube.own.states import by_step, require_same_state, state_in
from harness.kube.recovery.attempts import Sample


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
def test_a_state_comes_with_its_step(pattern):
    assert state_in(pattern, "step=2 loss=0.25") == (2, "0.25")
    assert state_in(pattern, "noise") is None


def test_a_step_has_the_states_of_all_of_a_pods_processes_in_one_order():
    logged = [(1, "a"), (1, "b"), (2, "d"), (2, "c"), (3, "e")]
    assert by_step(Sample(step, state, 0, None) for step, state in logged) == {1: "a | b", 2: "c | d"}


def test_states_are_compared_within_the_tolerance_and_only_if_runs_agree_at_all():
    reference = {1: "2.0", 5: "1.0"}
    assert require_same_state({1: "2.01"}, {5: "1.005"}, reference, 0.01) == 5
    with pytest.raises(Failure, match="At step 5"):
        require_same_state({1: "2.0"}, {5: "1.005"}, reference, 0)
    with pytest.raises(Inconclusive, match="no preemption"):
        require_same_state({1: "2.5"}, {5: "1.5"}, reference, 0.01)
