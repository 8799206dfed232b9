from harness.core import case, expect, step
from harness.finetune import Finetune


@case(
    "C40",
    title="A full fine-tune is dispatched, runs, and is deleted with all it holds",
    seconds=6,
    required_in=["hosted", "acceptance"],
)
def test_dispatch_and_delete(finetune: Finetune) -> None:
    """Deleting a run really frees its GPUs: the record, the namespace and the Helm release all go."""
    with step("A full fine-tune is accepted with no cluster id"), finetune.must_not_object_to("cluster"):
        run = finetune.dispatch(finetune.recipes.long)

    with step("It has the kind of a dedicated full fine-tune"):
        expect("The run's kind", run.read().kind, finetune.vendor.full_kind)

    with step("It runs", metric="start"):
        run.wait_running()

    backing = run.on_cluster("The run's namespace and Helm release are gone after the delete")
    if backing:
        with step("Its namespace and Helm release are present while it is live"):
            backing.wait_present()
            run.wait_running()

    with step("After a delete it reads as gone", metric="delete"):
        run.delete()
        run.wait_gone()

    if backing:
        with step("Its namespace and Helm release are gone too"):
            backing.wait_gone()
