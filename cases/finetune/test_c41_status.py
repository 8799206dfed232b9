from harness.core import case, record, step
from harness.finetune import Finetune


@case(
    "C41",
    title="A run's status mirrors its workload, and its checkpoint can be read",
    seconds=8,
    required_in=["hosted", "acceptance"],
)
def test_status_mirrors_the_workload(finetune: Finetune) -> None:
    """Whoever waits on a run can trust its status, and gets the weights that they paid for."""
    with step("A finished run reads as completed"):
        sound = finetune.dispatch(finetune.recipes.saving)
        sound.wait_started()
        sound.expect_end("COMPLETED", within="finish")

    if broken := finetune.dispatch_crashing("A crashed run reads as failed"):
        with step("The workload of a broken run crashes"):
            broken.wait_crashed()

        with step("The crashed run reads as failed", metric="mirror_crash"):
            broken.expect_end("FAILED", within="mirror")

    with step("Each status only moved forward"):
        for name, run in (("finished", sound), ("crashed", broken)):
            if run:
                run.expect_only_forward()
                record(f"statuses_{name}", " > ".join(run.statuses))

    if finetune.lists_checkpoint(sound, "The finished run's checkpoint is listed and readable"):
        with step("The finished run's last checkpoint is listed as ready"):
            checkpoint = sound.wait_checkpoint()
            record("checkpoint_step", checkpoint.step)

        if finetune.can_download("The finished run's checkpoint is readable"):
            with step("The checkpoint can be read back", metric="checkpoint_download"):
                record("checkpoint_bytes", finetune.read_back(sound, checkpoint))
