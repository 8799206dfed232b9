from harness.core import case, step
from harness.kube import Program, Queues, TrainingJobs
from harness.kube.objects import differing_fields, missing_fields


@case(
    "C5",
    title="What is previewed is what is submitted and stored",
    seconds=3,
    required_in=["cluster", "acceptance"],
)
def test_preview(queues: Queues, jobs: TrainingJobs) -> None:
    """A dry run creates nothing, answers with what is then stored, and admission only adds to what was sent."""
    with step("A preview creates nothing"):
        draft = jobs.draft(Program(), queue=queues.any(), args=["--epochs", "1"], env={"MLCONFORM_A": "b"})
        previewed = draft.dry_run()
        assert not draft.exists(), "The dry run stored the job"

    with step(
        "The server stores what its dry run showed",
        formerly="The submitted body equals the preview byte for byte",
    ):
        job = draft.submit()
        differences = differing_fields(previewed, job.obj)
        assert not differences, f"The real request ended otherwise than its dry run: {'; '.join(differences)}"

    with step("The stored object keeps every previewed field"):
        # A queue's documented changes, `suspend` and a patch of its own, are additions.
        changed = missing_fields(draft.manifest, job.obj)
        assert not changed, f"Admission changed the job: {'; '.join(changed)}"
