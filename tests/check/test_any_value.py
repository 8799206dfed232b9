"""Sound setups, each with one field set to a value of any type."""

import random

from harness.core.errors import UsageError
from harness.core.support.nested import leaves
from tests.check.setups import SOUND, written


def test_any_value_in_any_field_gives_a_verdict_or_a_usage_error(static, tmp_path):
    draw, verdicts = random.Random(15), 0
    for _ in range(250):
        objects = draw.choice(list(SOUND.values()))()
        key = draw.choice([key for key, _ in leaves(objects)])
        *above, last = key[: draw.randint(2, len(key))]
        holder = objects
        for part in above:
            holder = holder[part]
        holder[last] = draw.choice([None, "", "x", 0, -1, 1.5, True, [], {}, ["x"], [{}], {"x": "y"}, 10**30])
        try:
            verdicts += static(written(tmp_path, objects))["exit_code"] in (0, 1, 3)
        except UsageError as error:
            assert "setup.yaml" in str(error)
    assert verdicts > 25
