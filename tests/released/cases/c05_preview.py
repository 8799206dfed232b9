from harness.core import Need, case, expect, step
from harness.kube import Cluster, Program, Queues, Trainer
from harness.kube.objects import missing_fields


@case(
    "C5",
    title="What is previewed is what is submitted and stored",
    needs=[Need.TRAINER],
    creates=["ResourceFlavor", "ClusterQueue", "LocalQueue", "ConfigMap", "TrainingRuntime", "TrainJob"],
    seconds=3,
)
def test_preview(cluster: Cluster, queues: Queues, trainer: Trainer) -> None:
    """A dry run creates nothing, the real request has the same bytes, and admission only adds to it."""
    with step("A preview creates nothing"):
        draft = trainer.draft(Program(), queue=queues.any(), args=["--epochs", "1"], env={"MLCONFORM_A": "b"})
        previewed = draft.preview()
        assert not draft.exists(), "The dry run stored the TrainJob"

    with step("The submitted body equals the preview byte for byte"):
        job = draft.submit()
        expect("The submitted body", cluster.last_sent, previewed)

    with step("The stored object keeps every previewed field"):
        # Kueue's documented changes, `suspend` and a patch of its own, are additions.
        changed = missing_fields(draft.manifest, job.obj)
        assert not changed, f"Admission changed the TrainJob: {'; '.join(changed)}"
