from harness.core import Need, case, expect, record, step
from harness.hotload.errors import Code, expect_refusal
from harness.hotload.session import Hotload


@case(
    "C35",
    title="Bad snapshots are refused or fail, and a good one recovers",
    needs=[Need.HOTLOAD, Need.HOTLOAD_STORAGE, Need.HOTLOAD_CHECKPOINTS, Need.HOTLOAD_DEPLOYMENT],
    creates=["gateway", "deployment", "snapshot"],
    seconds=2,
    required_in=["hosted", "acceptance"],
)
def test_bad_snapshots(hotload: Hotload) -> None:
    """A broken upload is never reported as loaded, and the deployment can always be put right."""
    a, b = hotload.weights

    with step("A deployment serves A"):
        deployment = hotload.deployment()
        good = hotload.publish.full(a)
        loaded = deployment.load(good)
        first = deployment.prove(a)

    with step("A snapshot without its index is refused"):
        unfinished = hotload.publish.full(b, unfinished=True)
        expect_refusal("Its hot-load", lambda: deployment.request_load(unfinished), Code.FAILED_PRECONDITION)

    with step("The refusal changed nothing"):
        expect("The newest hot-load", [load.id for load in deployment.history()[:1]], [loaded.id])
        deployment.prove(a, like=first)

    with step("A corrupt snapshot ends failed", metric="fail"):
        record("corrupt", deployment.load_unsound(hotload.publish.delta(b, on=good, corrupt=True)))
        record("served_in_between", deployment.observe())

    with step("A good snapshot recovers every replica", metric="recover"):
        deployment.load(hotload.publish.full(b))
        deployment.prove(b)
