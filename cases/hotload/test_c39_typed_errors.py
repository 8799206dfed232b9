from uuid import uuid4

from harness.core import Need, case, expect, not_checked, step
from harness.hotload import Code, HostedHotload, expect_refusal


@case(
    "C39",
    title="Errors are typed, and lists page without loss",
    needs=[Need.HOTLOAD_CONTROL_PLANE],
    seconds=2,
    required_in=["hosted", "acceptance"],
)
def test_typed_errors(hotload: HostedHotload) -> None:
    """A program can tell one mistake from another, and can read a long history in full."""
    a, _ = hotload.weights
    api, stranger = hotload.impatient(), hotload.impatient(wrong_token=True)

    with step("A bad token is unauthenticated"):
        expect_refusal("A listing with a bad token", stranger.deployments, Code.UNAUTHENTICATED)

    with step("An unknown id is not found"):
        expect_refusal("An unknown deployment", lambda: api.deployment(str(uuid4())), Code.NOT_FOUND)
        expect_refusal("An unknown hot-load", lambda: api.load(str(uuid4())), Code.NOT_FOUND)

    with step("A deployment has three hot-loads behind it"):
        deployment = hotload.deployment()
        snapshot = hotload.publish.full(a)
        loads = [deployment.load(snapshot) for _ in range(3)]

    with step("A malformed request is an invalid argument"):
        slashed = snapshot.claiming(identity=f"{snapshot.snapshot.identity}/x")
        expect_refusal(
            "An identity with a slash", lambda: deployment.request_load(slashed), Code.INVALID_ARGUMENT
        )
        expect_refusal("A negative page size", lambda: api.loads(deployment.id, -1), Code.INVALID_ARGUMENT)

    with step("A delta on a snapshot that was never loaded is refused"):
        deployment.expect_refused(snapshot.claiming(previous=f"{snapshot.snapshot.identity}-unknown"))

    with step("Lists page without loss, and history is newest first"):
        whole = [load.id for load in deployment.history()]
        expect("The newest hot-loads", whole[:3], [load.id for load in reversed(loads)])
        expect("The paged history", [load.id for load in deployment.history(len(whole) // 3)], whole)
        names = [replica.name for replica in deployment.replicas(loads[-1])]
        expect("The paged replicas", [replica.name for replica in deployment.replicas(loads[-1], 1)], names)

    if not hotload.can_create:
        not_checked("A hot-load on a deployment created without it", "Needs hotload.request and spending.")
        return
    with step("A deployment created without hot-load refuses one"):
        plain = hotload.handle(hotload.create(hot_load=False).id)
        # A snapshot of its own, since one that another deployment has loaded may be refused for that.
        plain.expect_refused(hotload.publish.full(a))
