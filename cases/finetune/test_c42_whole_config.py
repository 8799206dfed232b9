from harness.core import case, record, step
from harness.core.support.nested import leaves
from harness.finetune import Finetune
from harness.finetune.settings import expect_whole


@case("C42", title="The whole TOML arrives", seconds=3, required_in=["hosted", "acceptance"])
def test_whole_config_arrives(finetune: Finetune) -> None:
    """No setting is dropped on the way to the trainer, not even in the tables that take any key."""
    with (
        step("A config with nested, unknown and list-of-table keys is accepted"),
        finetune.must_not_object_to("mlconform"),
    ):
        run = finetune.dispatch(finetune.recipes.unusual)

    with step("The run's record holds every setting, unchanged"):
        expect_whole(run.config.settings, run.reported_settings(), "the run's record")
        record("settings_compared", len(list(leaves(run.config.settings))))

    if backing := run.on_cluster("The run's pods are given the unknown settings"):
        with step("Its pods are given the unknown settings"):
            values = [str(value) for _, value in leaves(finetune.recipes.unknown_keys)]
            backing.expect_given([value for value in values if value.startswith("mlconform-")])
