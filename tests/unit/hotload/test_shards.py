from harness.core.target import Target
from harness.plugin.chosen_target import ChosenTarget
from harness.plugin.request import Request, choose


def test_cases_that_swap_a_lent_deployments_weights_share_one_shard():
    def shards(**section):
        chosen = ChosenTarget(Target.model_validate({"hotload": section}))
        parts = [choose(Request(["C30-C34"], shard=f"{k}/2"), chosen)[0] for k in (1, 2)]
        return [[spec.id for spec in part] for part in parts]

    lent = {"deployment": {"id": "theirs", "disposable": True}}
    assert shards(**lent) == [["C32", "C33", "C34"], ["C30", "C31"]]
    assert shards(also={"staging": lent}) == shards(**lent)
    assert shards() != shards(**lent)
