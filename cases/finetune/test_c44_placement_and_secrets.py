from harness.core import case, not_checked, record, step
from harness.finetune import Finetune


@case(
    "C44",
    title="A run avoids cordoned clusters and keeps its secrets",
    seconds=5,
    required_in=["hosted", "acceptance"],
)
def test_placement_and_secrets(finetune: Finetune) -> None:
    """A cluster under maintenance gets no work, and nobody who can read a pod or a log learns a token."""
    with step("A run with secrets starts"):
        run = finetune.dispatch(finetune.recipes.with_secrets())
        run.wait_started()

    if cordoned := finetune.section.cordoned_clusters:
        with step("It lands on an uncordoned cluster"):
            cluster = record("cluster", run.reported_cluster())
            assert cluster not in cordoned, f"It was placed on {cluster}, which is cordoned"
    else:
        not_checked("A run lands on an uncordoned cluster", "The target has no finetune.cordoned_clusters")

    if team := finetune.section.cordoned_team:
        with step("With no uncordoned cluster a run is refused"):
            finetune.expect_refused(finetune.recipes.short, team)
    else:
        not_checked("With no uncordoned cluster a run is refused", "The target has no finetune.cordoned_team")

    if backing := run.on_cluster("Secrets reach the pod by Secret reference"):
        with step("Secrets and the per-run token reach the pod by Secret reference"):
            backing.expect_by_reference(run.secrets())

    with step("The run comes to its end, so that its log is whole"):
        run.wait_ended()

    with step("Secrets appear in no listing or log"):
        run.expect_secrets_hidden()
