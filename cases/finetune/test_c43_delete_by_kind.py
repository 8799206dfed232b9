from harness.core import Need, case, expect, step
from harness.finetune import Finetune


@case(
    "C43",
    title="Hosted delete leaves a LoRA run to the LoRA route",
    needs=[Need.FINETUNE_LORA],
    seconds=1,
    optional_in=["hosted", "acceptance"],
)
def test_delete_by_kind(finetune: Finetune) -> None:
    """A client that tries the hosted route first is told, by a 404, when it must try the other."""
    with step("A LoRA run is accepted"):
        run = finetune.dispatch_lora()
        assert run.read().kind != finetune.vendor.full_kind, "The LoRA route made a full fine-tune"

    with step("Hosted delete answers 404"):
        expect("The answer to a hosted delete", run.hosted_delete_status(), "404")

    with step("The run is left as it was"):
        assert run.read().status != "STOPPED", "The hosted delete stopped it"

    with step("The LoRA route deletes it"):
        expect("The answer to a LoRA delete", run.lora_delete_status(), "a success")
        run.wait_gone()
