"""The rules of `--static` against the real programs, on random setups."""

import random
from collections import Counter
from contextlib import closing
from itertools import cycle, islice

import pytest

from harness.cli.platforms.plane_folder import private_plane
from harness.queues.check.answers import Questioning
from harness.queues.plane.programs import launch_for
from harness.queues.plane.server import Server
from harness.queues.reading.from_files import read_setup
from harness.queues.rules.judgement import by_the_rules
from harness.queues.rules.outcomes import Outcome, outcomes_of
from tests.check.draws import KINDS, Draw, common
from tests.check.setups import written


def drawn(seed, draws):
    source, kinds = random.Random(seed), cycle(KINDS)
    each = (Draw(source, f"d{number}").objects(list(islice(kinds, 2))) for number in range(draws))
    return [*common(), *(one for objects in each for one in objects)]


def contradicts(foretold, answer):
    if Outcome.UNSETTLED in (foretold, answer.outcome):
        return False
    untried = answer.outcome == Outcome.ADMITTED and not answer.placed
    return foretold != answer.outcome and not (untried and foretold == Outcome.UNSCHEDULABLE)


@pytest.mark.parametrize(
    ("seed", "draws"), [(1, 10), *(pytest.param(seed, 100, marks=pytest.mark.full) for seed in (2, 3, 4))]
)
def test_the_rules_never_contradict_the_real_programs(tmp_path, seed, draws):
    setup, assumed = read_setup([str(written(tmp_path, drawn(seed, draws)))])
    found = by_the_rules(setup, assumed).found
    foretold = outcomes_of(setup, found)
    with private_plane(setup.release.minor, print) as plane, closing(Server(plane, print)) as server:
        launch_for(setup, plane)
        questioning = Questioning(setup, server, found)
        assert questioning.start() == (True, [])
        answers = questioning.ask()

    contradictions = [
        f"{one.title}: the rules say {foretold[one]}, and it is {answer.outcome}. {answer.problem} {answer.words}"
        for one, answer in answers.items()
        if contradicts(foretold[one], answer)
    ]
    open_ = [
        f"{one.title}: {it.problem} {it.words}"
        for one, it in answers.items()
        if it.outcome == Outcome.UNSETTLED
    ]
    seen = Counter(answer.outcome for answer in answers.values())
    unsettled = {one.namespace for one, outcome in foretold.items() if outcome == Outcome.UNSETTLED}
    print(
        *contradictions,
        *open_,
        f"{len(answers)} of {len(foretold)} jobs: {seen}",
        f"Unsettled: {unsettled}",
        sep="\n",
    )
    assert not contradictions
    assert len(unsettled) <= draws / 10
    assert len(answers) - seen[Outcome.UNSETTLED] >= 0.95 * len(foretold)
    assert min(seen[Outcome.ADMITTED], seen[Outcome.NEVER]) >= len(answers) / 6
    assert seen[Outcome.UNSCHEDULABLE] >= len(answers) // 20
