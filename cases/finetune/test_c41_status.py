from harness.core import Need, case, record, step
from harness.finetune.service import Finetune


@case(
    "C41",
    title="A run's status mirrors its workload",
    needs=[Need.FINETUNE],
    creates=["training run"],
    seconds=8,
    required_in=["hosted", "acceptance"],
)
def test_status_mirrors_the_workload(finetune: Finetune) -> None:
    """Whoever waits on a run can trust its status: finished is completed, and crashed is failed."""
    with step("A finished run reads as completed"):
        sound = finetune.dispatch(finetune.recipes.short)
        sound.wait_started()
        sound.expect_end("COMPLETED", within="finish")

    with step("The workload of a broken run crashes"):
        broken = finetune.dispatch(finetune.recipes.crashing)
        broken.wait_crashed()

    with step("The crashed run reads as failed", metric="mirror_crash"):
        broken.expect_end("FAILED", within="mirror")

    with step("Each status only moved forward"):
        for name, run in (("finished", sound), ("crashed", broken)):
            run.expect_only_forward()
            record(f"statuses_{name}", " > ".join(run.statuses))
