from harness.core import Need, case, expect, step
from harness.hotload import Code, HostedHotload, expect_refusal
from harness.hotload.deployment import BUSY


@case(
    "C36",
    title="A second hot-load during the first is refused",
    needs=[Need.HOTLOAD_CONTROL_PLANE],
    seconds=2,
    required_in=["hosted", "acceptance"],
)
def test_one_at_a_time(hotload: HostedHotload) -> None:
    """Two trainers cannot mix their weights in one deployment: the second is told to wait."""
    a, b = hotload.weights

    with step("A deployment is ready, and two snapshots are published"):
        deployment = hotload.deployment()
        first, second = hotload.publish.full(b), hotload.publish.full(a)

    with step("A second hot-load is refused as already in progress"):
        running, refusal = deployment.collide(first, second)
        expect("The refusal's code", refusal.kind, Code.FAILED_PRECONDITION)
        assert BUSY in refusal.words, f"It was refused for another reason: {refusal.words}"

    with step("The first completes, and every answer is its"):
        deployment.expect_on_every_replica(deployment.wait_completed(running), first)
        deployment.prove(b)

    with step("Repeating its id starts nothing new"):
        expect_refusal(
            "The repeat", lambda: deployment.request_load(first, id=running.id), Code.ALREADY_EXISTS
        )
        expect("The newest hot-load", [load.id for load in deployment.history()[:1]], [running.id])
