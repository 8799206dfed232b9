"""C29 in a lab of its own, whose Kueue it moves from the previous stack to the current one."""

import pytest

from harness.lab import Lab
from harness.lab.stacks.build import versions


@pytest.mark.full
def test_work_lives_through_the_move_to_the_current_kueue(mlconform, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")).use(["cluster"], stack="previous") as target:
        ran = mlconform("run", "C29", "--target", target)
    assert (ran.verdicts, ran.report["leftovers"]) == ({"C29": "pass"}, []), ran.output
    assert (
        ran.case("C29")["metrics"]["upgraded"]
        == f"kueue {versions('previous')['kueue']} to {versions('current')['kueue']}"
    )
