"""Setups of every kind of work, each with one field set to a value of any type."""

import random

from harness.core.errors import UsageError
from harness.core.support.nested import leaves
from tests.check.production import production
from tests.check.setups import QUEUE, SOUND, written
from tests.unit.check.mistakes import MISTAKES

VALUES = [None, "", "x", 0, -1, 1.5, True, [], {}, ["x"], [{}], {"x": "y"}, 10**30]


def drawn(draw):
    """The objects, and those of them that may be changed."""
    if draw.random() < 0.3:
        return (objects := draw.choice(list(SOUND.values()))()), objects
    setup, sound = production(), production()
    draw.choice(list(MISTAKES.values())).make(setup)
    changed = [name for name in setup if setup[name] != sound.get(name)][:3]
    work = [name for name in setup if QUEUE in str(setup[name])]
    few = {*changed, *draw.sample(work, min(len(work), 2)), "a100-0", "h100-0"}
    objects = [
        one for name, one in setup.items() if name in few or not (name in work or one["kind"] == "Node")
    ]
    return objects, [setup[name] for name in sorted(few)] if draw.random() < 0.7 else objects


def with_any_value(draw):
    objects, holder = drawn(draw)
    key = draw.choice([key for key, _ in leaves(holder)])
    *above, last = key[: draw.randint(2, len(key))]
    for part in above:
        holder = holder[part]
    holder[last] = draw.choice(VALUES)
    return objects


def test_any_value_in_any_field_gives_a_verdict_or_a_usage_error(static, tmp_path):
    draw, verdicts = random.Random(15), 0
    for _ in range(150):
        try:
            verdicts += static(written(tmp_path, with_any_value(draw)))["exit_code"] in (0, 1, 3)
        except UsageError as error:
            assert "setup.yaml" in str(error)
    assert verdicts > 25
